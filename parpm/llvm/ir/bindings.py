"""LLVM's numberings, and the calls, behind the IR objects."""

import ctypes
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import cast

from parpm.llvm.capi import Pointer, llvm
from parpm.llvm.toolchains.in_use import version_in_use
from parpm.support.ir_strings import raw_text


def _numbered(names: str, first: int = 0) -> dict[int, str]:
    return dict(enumerate(names.split(), first))


OPCODES = _numbered(
    """- ret br switch indirectbr invoke - unreachable add fadd sub fsub mul fmul udiv sdiv fdiv urem srem frem
    shl lshr ashr and or xor alloca load store getelementptr trunc zext sext fptoui fptosi uitofp sitofp fptrunc
    fpext ptrtoint inttoptr bitcast icmp fcmp phi call select - - va_arg extractelement insertelement
    shufflevector extractvalue insertvalue fence cmpxchg atomicrmw resume landingpad addrspacecast cleanupret
    catchret catchpad cleanuppad catchswitch fneg callbr freeze ptrtoaddr"""
)
OPCODE_NUMBERS = {name: number for number, name in OPCODES.items()}
TYPE_KINDS = {
    **dict.fromkeys((1, 2, 3, 4, 5, 6, 18), "float"),
    **{0: "void", 7: "label", 8: "integer", 9: "function", 10: "struct", 11: "array", 12: "pointer"},
    **{13: "vector", 14: "metadata", 16: "token", 17: "vector"},
}
LINKAGES = {
    **{"external": 0, "available_externally": 1, "linkonce": 2, "linkonce_odr": 3, "weak": 5, "weak_odr": 6},
    **{"appending": 7, "internal": 8, "private": 9, "extern_weak": 12, "common": 14},
}
LINKAGE_NAMES = {number: name for name, number in LINKAGES.items()}
# From LLVMValueKind.
DATA_ARRAY_KIND, INTEGER_KIND, FLOAT_KIND, INSTRUCTION_KIND = 16, 18, 19, 24
INTEGER_PREDICATES = _numbered("eq ne ugt uge ult ule sgt sge slt sle", 32)
FLOAT_PREDICATES = _numbered("false oeq ogt oge olt ole one ord uno ueq ugt uge ult ule une true")
ORDERINGS = _numbered("- unordered monotonic - acquire release acq_rel seq_cst")
ATOMIC_OPERATIONS = _numbered(
    "xchg add sub and nand or xor max min umax umin fadd fsub fmax fmin uinc_wrap udec_wrap usub_cond usub_sat"
    " fmaximum fminimum"
)
VISIBILITIES = ("default", "hidden", "protected")
THREAD_LOCAL_MODELS = (None, "generaldynamic", "localdynamic", "initialexec", "localexec")
COMDAT_KINDS = ("any", "exactmatch", "largest", "nodeduplicate", "samesize")
# From the lowest bit up.
FAST_MATH_FLAGS = ("reassoc", "nnan", "ninf", "nsz", "arcp", "contract", "afn")
ADDRESS_FLAGS = ("inbounds", "nusw", "nuw")


def opcode_of(instruction: Pointer) -> str:
    number = llvm.GetInstructionOpcode(instruction)
    return OPCODES.get(number) or version_in_use().opcodes[number]


def kind_of(value: Pointer) -> int:
    kind: int = llvm.GetValueKind(value)
    return version_in_use().value_kinds.get(kind, kind)


@cache
def attribute_name(kind: int) -> str:
    name = llvm.AttributeName(kind)
    return ctypes.string_at(name.data, name.size).decode()


def function_attributes(function: Pointer, index: int) -> list[Pointer]:
    found = pointer_array([0] * llvm.GetAttributeCountAtIndex(function, index))
    llvm.GetAttributesAtIndex(function, index, found)
    return list(found)


def chain(first: Pointer | None, following: Callable[[Pointer], Pointer | None]) -> Iterator[Pointer]:
    while first:
        yield first
        first = following(first)


def successors_of(block: Pointer) -> list[Pointer]:
    last = llvm.GetBasicBlockTerminator(block)
    return [llvm.GetSuccessor(last, index) for index in range(llvm.GetNumSuccessors(last) if last else 0)]


def pointer_array(pointers: Sequence[Pointer]) -> Sequence[Pointer]:
    return cast(Sequence[Pointer], (ctypes.c_void_p * len(pointers))(*pointers))


def sized_string(getter: Callable[..., Pointer | None], subject: Pointer) -> bytes:
    """Call a getter that returns a string and writes its length, as `unsigned` or `size_t`."""
    size = ctypes.c_size_t()
    data = getter(subject, ctypes.byref(size))
    return ctypes.string_at(data, size.value) if data else b""


def checked_name(name: object, what: str) -> bytes:
    """Return the name as bytes. It must hold no NUL, at which C would end it."""
    if not isinstance(name, str) or "\0" in name:
        raise ValueError(f"{name!r} cannot be {what}")
    return raw_text(name)
