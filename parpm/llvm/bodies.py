"""Takes the bodies off functions that a shard no longer needs."""

import ctypes
from collections.abc import Iterable

from parpm.llvm.capi import Pointer, llvm
from parpm.llvm.module import Module
from parpm.llvm.symbols import Symbol, defined_functions

_EXTERNAL = 0
_NAME, _LINKAGE_NAME = 2, 3
_PROTOTYPED = 1 << 8


def declare_only(module: Module, functions: Iterable[Symbol]) -> None:
    """Delete the functions' bodies. Each keeps a declaration's debug information, which call-site entries need."""
    builder = None
    for function in functions:
        description = llvm.GetSubprogram(function.pointer)
        llvm.DeleteBody(function.pointer, True)
        llvm.SetLinkage(function.pointer, _EXTERNAL)
        if description:
            builder = builder or llvm.CreateDIBuilder(module.pointer)
            llvm.SetSubprogram(function.pointer, _declaration(module, builder, description))
    if builder:
        llvm.DisposeDIBuilder(builder)


def drop_imports(module: Module) -> None:
    """Delete the body of every function that is there only to be inlined."""
    declare_only(module, [function for function in defined_functions(module) if function.is_available_externally])


def hollow_out(module: Module, functions: Iterable[Symbol]) -> None:
    """Replace each body with `unreachable`, so that it prints as a definition."""
    builder = llvm.CreateBuilderInContext(module.context)
    for function in functions:
        description = llvm.GetSubprogram(function.pointer)
        llvm.DeleteBody(function.pointer, True)
        llvm.SetSubprogram(function.pointer, description)
        llvm.PositionBuilderAtEnd(builder, llvm.AppendBasicBlockInContext(module.context, function.pointer, b""))
        llvm.BuildUnreachable(builder)
    llvm.DisposeBuilder(builder)


def _declaration(module: Module, builder: Pointer, subprogram: Pointer) -> Pointer:
    node, names = llvm.MetadataAsValue(module.context, subprogram), list[bytes | int]()
    for operand in (llvm.GetOperand(node, index) for index in (_NAME, _LINKAGE_NAME)):
        size = ctypes.c_uint()
        text = ctypes.string_at(llvm.GetMDString(operand, ctypes.byref(size)), size.value) if operand else b""
        names += (text, len(text))
    type_ = llvm.DIBuilderCreateSubroutineType(builder, None, None, 0, 0)
    place = (llvm.DIScopeGetFile(subprogram), llvm.DISubprogramGetLine(subprogram))
    return int(llvm.DIBuilderCreateFunction(builder, None, *names, *place, type_, False, False, 0, _PROTOTYPED, True))
