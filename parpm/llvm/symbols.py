"""The changes that sharding makes to a parsed module's functions, variables and aliases."""

import ctypes
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from itertools import filterfalse

import msgspec

from parpm.llvm.capi import FUNCTION_INDEX, Pointer, llvm, take_message
from parpm.llvm.module import Module

_EXTERNAL, _AVAILABLE_EXTERNALLY, _LINK_ONCE, _LINK_ONCE_ODR, _INTERNAL, _PRIVATE = 0, 1, 2, 3, 8, 9
_KINDS = ("Global", "Function", "GlobalAlias", "GlobalIFunc")


class Symbol(msgspec.Struct, frozen=True):
    """A global value of a module that is still open."""

    module: Module
    pointer: Pointer

    @property
    def name(self) -> bytes:
        size = ctypes.c_size_t()
        return ctypes.string_at(llvm.GetValueName2(self.pointer, ctypes.byref(size)), size.value)

    @property
    def is_local(self) -> bool:
        return llvm.GetLinkage(self.pointer) in (_INTERNAL, _PRIVATE)

    @property
    def is_private(self) -> bool:
        return bool(llvm.GetLinkage(self.pointer) == _PRIVATE)

    @property
    def is_available_externally(self) -> bool:
        return bool(llvm.GetLinkage(self.pointer) == _AVAILABLE_EXTERNALLY)

    @property
    def is_discardable(self) -> bool:
        return llvm.GetLinkage(self.pointer) in (_AVAILABLE_EXTERNALLY, _LINK_ONCE, _LINK_ONCE_ODR, _INTERNAL, _PRIVATE)

    @property
    def is_exact(self) -> bool:
        """Whether the symbol's linkage rules out another version of it."""
        return llvm.GetLinkage(self.pointer) in (_EXTERNAL, _INTERNAL, _PRIVATE)

    @property
    def comdat(self) -> bytes | None:
        """The name of the symbol's comdat. An alias has none of its own."""
        if not (group := llvm.IsAGlobalObject(self.pointer) and llvm.GetComdat(self.pointer)):
            return None
        name = llvm.ComdatName(group)
        return ctypes.string_at(name.data, name.size)

    @property
    def instruction_count(self) -> int:
        return int(llvm.CountFunctionInstructions(self.pointer))

    @property
    def attributes_key(self) -> bytes:
        """A key that is equal for the functions of one module that have equal attributes."""
        attributes = (ctypes.c_void_p * llvm.GetAttributeCountAtIndex(self.pointer, FUNCTION_INDEX))()
        llvm.GetAttributesAtIndex(self.pointer, FUNCTION_INDEX, attributes)
        return bytes(attributes)

    @property
    def is_declaration(self) -> bool:
        return bool(llvm.IsDeclaration(self.pointer))

    @property
    def is_function(self) -> bool:
        return bool(llvm.IsAFunction(self.pointer))

    @property
    def is_intrinsic(self) -> bool:
        return bool(llvm.GetIntrinsicID(self.pointer))

    @property
    def has_one_use(self) -> bool:
        use = llvm.GetFirstUse(self.pointer)
        return bool(use) and not llvm.GetNextUse(use)

    def renumber_blocks(self) -> None:
        llvm.RenumberBlocks(self.pointer)

    def initialiser_text(self) -> bytes:
        value = llvm.IsAGlobalVariable(self.pointer) and llvm.GetInitializer(self.pointer)
        # For a symbol, LLVM would number the module and print the whole definition.
        return take_message(llvm.PrintValueToString(value)) if value and not llvm.IsAGlobalValue(value) else b""

    def rename(self, name: bytes) -> None:
        llvm.SetValueName2(self.pointer, name, len(name))

    def make_internal(self) -> None:
        llvm.SetLinkage(self.pointer, _INTERNAL)

    def has_attribute(self, name: bytes) -> bool:
        return bool(llvm.GetEnumAttributeAtIndex(self.pointer, FUNCTION_INDEX, attribute_kind(name)))

    def attribute_value(self, name: bytes) -> int | None:
        attribute = llvm.GetEnumAttributeAtIndex(self.pointer, FUNCTION_INDEX, attribute_kind(name))
        return int(llvm.GetEnumAttributeValue(attribute)) if attribute else None

    def add_attribute(self, name: bytes, value: int = 0) -> None:
        attribute = llvm.CreateEnumAttribute(self.module.context, attribute_kind(name), value)
        llvm.AddAttributeAtIndex(self.pointer, FUNCTION_INDEX, attribute)

    def remove_attribute(self, name: bytes) -> None:
        llvm.RemoveEnumAttributeAtIndex(self.pointer, FUNCTION_INDEX, attribute_kind(name))

    def setting(self, key: bytes) -> bytes:
        """The value of a string attribute, empty if the function lacks it."""
        attribute = llvm.GetStringAttributeAtIndex(self.pointer, FUNCTION_INDEX, key, len(key))
        if not attribute:
            return b""
        size = ctypes.c_uint()
        return ctypes.string_at(llvm.GetStringAttributeValue(attribute, ctypes.byref(size)), size.value)

    def set_setting(self, key: bytes, value: bytes) -> None:
        llvm.AddTargetDependentFunctionAttr(self.pointer, key, value)

    def remove_setting(self, key: bytes) -> None:
        llvm.RemoveStringAttributeAtIndex(self.pointer, FUNCTION_INDEX, key, len(key))


def find(module: Module, name: bytes) -> Symbol | None:
    for lookup in ("FunctionWithLength", "GlobalWithLength", "GlobalAlias", "GlobalIFunc"):
        if pointer := getattr(llvm, f"GetNamed{lookup}")(module.pointer, name, len(name)):
            return Symbol(module, pointer)
    return None


def find_all(module: Module, names: Iterable[bytes]) -> list[Symbol]:
    return [symbol for name in names if (symbol := find(module, name))]


def find_functions(module: Module, names: Iterable[bytes]) -> list[Symbol]:
    lookup, within = llvm.GetNamedFunctionWithLength, module.pointer
    return [Symbol(module, pointer) for name in names if (pointer := lookup(within, name, len(name)))]


def symbols(module: Module, kinds: Iterable[str] = _KINDS) -> Iterator[Symbol]:
    return (Symbol(module, pointer) for kind in kinds for pointer in pointers(module, kind))


def local_symbols(module: Module) -> list[Symbol]:
    linkage, every = llvm.GetLinkage, (pointer for kind in _KINDS for pointer in pointers(module, kind))
    return [Symbol(module, pointer) for pointer in every if linkage(pointer) in (_INTERNAL, _PRIVATE)]


def pointers(module: Module, kind: str) -> Iterator[Pointer]:
    pointer, following = getattr(llvm, f"GetFirst{kind}")(module.pointer), getattr(llvm, f"GetNext{kind}")
    while pointer:
        yield pointer
        pointer = following(pointer)


def exports_static_by_alias(module: Module) -> bool:
    aliases = (alias for alias in symbols(module, ["GlobalAlias"]) if not alias.is_local)
    targets = (llvm.IsAGlobalValue(llvm.AliasGetAliasee(alias.pointer)) for alias in aliases)
    return any(target and Symbol(module, target).is_local for target in targets)


def defined_functions(module: Module) -> Iterator[Symbol]:
    return (Symbol(module, pointer) for pointer in filterfalse(llvm.IsDeclaration, pointers(module, "Function")))


def rename_all(module: Module, names: Mapping[bytes, bytes]) -> None:
    for old, new in names.items():
        if symbol := find(module, old):
            symbol.rename(new)


def keep(module: Module, names: Iterable[bytes]) -> None:
    """Add the named symbols to `llvm.compiler.used`."""
    if kept := [symbol.pointer for symbol in find_all(module, names)]:
        llvm.AppendToCompilerUsed(module.pointer, (ctypes.c_void_p * len(kept))(*kept), len(kept))


def keep_nothing(module: Module) -> None:
    if kept := find(module, b"llvm.compiler.used"):
        llvm.DeleteGlobal(kept.pointer)


@contextmanager
def skipped_by_passes(module: Module, names: Iterable[bytes]) -> Iterator[None]:
    """Mark the functions `optnone` without `noinline`, so LLVM inlines them into others and nothing into them.

    The verifier forbids that, so it must not see the module meanwhile.
    """
    marked, kind = [], attribute_kind(b"optnone")
    optnone = llvm.CreateEnumAttribute(module.context, kind, 0)
    for name in names:
        function = llvm.GetNamedFunctionWithLength(module.pointer, name, len(name))
        if function and not llvm.GetEnumAttributeAtIndex(function, FUNCTION_INDEX, kind):
            llvm.AddAttributeAtIndex(function, FUNCTION_INDEX, optnone)
            marked.append(name)
    yield
    # By name, since the inliner deletes a function that it has inlined everywhere.
    for function in find_functions(module, marked):
        function.remove_attribute(b"optnone")


def plant_dead_instructions(module: Module, functions: Iterable[Symbol]) -> None:
    """Give each function something for `dce` to remove, so that LLVM counts it as changed."""
    builder, byte = llvm.CreateBuilderInContext(module.context), llvm.Int8TypeInContext(module.context)
    for function in functions:
        if not function.has_attribute(b"optnone"):
            llvm.PositionBuilderBefore(builder, llvm.GetFirstInstruction(llvm.GetEntryBasicBlock(function.pointer)))
            llvm.BuildAlloca(builder, byte, b"")
    llvm.DisposeBuilder(builder)


@cache
def attribute_kind(name: bytes) -> int:
    return int(llvm.GetEnumAttributeKindForName(name, len(name)))
