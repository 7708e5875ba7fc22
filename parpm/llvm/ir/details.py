"""What an instruction says besides its operands. LLVM does not check that an instruction is of the right kind."""

from collections.abc import Iterable
from typing import NamedTuple

from parpm.llvm.capi import llvm
from parpm.llvm.ir import bindings
from parpm.llvm.ir.bindings import ADDRESS_FLAGS, ATOMIC_OPERATIONS, FAST_MATH_FLAGS, ORDERINGS, chain, opcode_of
from parpm.llvm.ir.metadata import (
    Annotated,
    DebugVariable,
    Location,
    location_at,
    location_pointer,
    node_at,
)
from parpm.llvm.ir.placement import checked_alignment
from parpm.llvm.ir.session import IRError
from parpm.llvm.ir.types import Type, type_at
from parpm.llvm.ir.values import (
    Constant,
    Local,
    Value,
    operands_of,
    value_at,
)
from parpm.llvm.toolchains.in_use import version_in_use

ACCESSES = ("load", "store", "atomicrmw", "cmpxchg")
# Each flag, what the C API calls it, and the instructions that can have it.
_FLAGS = {
    "nsw": ("NSW", ("add", "sub", "mul", "shl", "trunc")),
    "nuw": ("NUW", ("add", "sub", "mul", "shl", "trunc")),
    "exact": ("Exact", ("udiv", "sdiv", "lshr", "ashr")),
    "nneg": ("NNeg", ("zext", "uitofp")),
    "disjoint": ("IsDisjoint", ("or",)),
    "samesign": ("ICmpSameSign", ("icmp",)),
}


_LABEL_RECORD, _VALUE_RECORD = 0, 2


class Offsets(NamedTuple):
    """What a `getelementptr` adds to its pointer, in bytes."""

    constant: int
    scaled: list[tuple[Value, int]]
    """Each index that is not a constant, with what it is multiplied by."""


class Detailed(Local, Annotated):
    __slots__ = ()
    _is_instruction = True

    @property
    def opcode(self) -> str:
        """The opcode as IR spells it, such as `"load"` or `"getelementptr"`."""
        return opcode_of(self._pointer)

    @property
    def allocated_type(self) -> Type | None:
        """The type that an `alloca` allocates."""
        return type_at(self._session, llvm.GetAllocatedType(self._pointer)) if self.opcode == "alloca" else None

    @property
    def source_type(self) -> Type | None:
        """What a `getelementptr` steps through."""
        is_address = self.opcode == "getelementptr"
        return type_at(self._session, llvm.GetGEPSourceElementType(self._pointer)) if is_address else None

    @property
    def alignment(self) -> int | None:
        return int(llvm.GetAlignment(self._pointer)) if self.opcode in ("alloca", *ACCESSES) else None

    @alignment.setter
    def alignment(self, alignment: int) -> None:
        if self.alignment is None:
            raise IRError(f"{self!r} has no alignment")
        llvm.SetAlignment(self._changing("alignment"), checked_alignment(alignment))

    @property
    def ordering(self) -> str | None:
        """An atomic instruction's ordering. For a `cmpxchg`, it is that of success."""
        if self.opcode not in ("fence", *ACCESSES):
            return None
        number = (llvm.GetCmpXchgSuccessOrdering if self.opcode == "cmpxchg" else llvm.GetOrdering)(self._pointer)
        return ORDERINGS[number] if number else None

    @property
    def atomic_operation(self) -> str | None:
        return ATOMIC_OPERATIONS[llvm.GetAtomicRMWBinOp(self._pointer)] if self.opcode == "atomicrmw" else None

    @property
    def flags(self) -> frozenset[str]:
        """The instruction's flags, such as `nsw`, `exact`, `inbounds` and `nnan`."""
        names, accessor = self._flag_bits()
        bits = getattr(llvm, accessor.format("Get"))(self._pointer) if names else 0
        single = (flag for flag, name in self._single_flags().items() if getattr(llvm, f"Get{name}")(self._pointer))
        return frozenset({*single, *(name for bit, name in enumerate(names) if bits >> bit & 1)})

    @flags.setter
    def flags(self, flags: Iterable[str]) -> None:
        wanted, single, (names, accessor) = set(flags), self._single_flags(), self._flag_bits()
        if others := wanted - {*single, *names}:
            raise IRError(f"{self!r} cannot have the flag {min(others)!r}")
        pointer = self._changing("flags")
        for flag, name in single.items():
            getattr(llvm, f"Set{name}")(pointer, flag in wanted)
        if names:
            # The C API only adds fast-math flags.
            setter = llvm.ReplaceFastMathFlags if names is FAST_MATH_FLAGS else getattr(llvm, accessor.format("Set"))
            setter(pointer, sum(1 << bit for bit, name in enumerate(names) if name in wanted))

    @property
    def location(self) -> Location | None:
        return location_at(self._session, llvm.InstructionGetDebugLoc(self._pointer))

    @location.setter
    def location(self, location: Location | None) -> None:
        node = location_pointer(self._session, location)
        llvm.InstructionSetDebugLoc(self._changing("location"), node)

    @property
    def is_terminator(self) -> bool:
        return bool(llvm.IsATerminatorInst(self._pointer))

    @property
    def is_volatile(self) -> bool:
        return self.opcode in ACCESSES and bool(llvm.GetVolatile(self._pointer))

    @property
    def predicate(self) -> str | None:
        """What an `icmp` or `fcmp` tests."""
        if self.opcode == "icmp":
            return bindings.INTEGER_PREDICATES[llvm.GetICmpPredicate(self._pointer)]
        return bindings.FLOAT_PREDICATES[llvm.GetFCmpPredicate(self._pointer)] if self.opcode == "fcmp" else None

    @property
    def offsets(self) -> Offsets | None:
        """What a `getelementptr` of one pointer adds to it, or None for any other instruction."""
        if (inside := self.source_type) is None or self.type.kind != "pointer":
            return None
        constant, scaled = 0, []
        for depth, index in enumerate(operands_of(self)[1:]):
            known = index.value if isinstance(index, Constant) and isinstance(index.value, int) else None
            if depth and inside.kind == "struct":
                constant, inside = constant + inside.offsets[known or 0], inside.fields[known or 0]
                continue
            inside = inside.element if depth else inside
            constant += (known or 0) * inside.size
            if known is None:
                scaled.append((index, inside.size))
        return Offsets(constant, scaled)

    @property
    def debug_variables(self) -> list[DebugVariable]:
        """The debug records just before the instruction."""
        if not version_in_use().reads_debug_records:
            raise IRError("reading debug variables needs LLVM 22 or newer")
        session, found = self._session, []
        for record in chain(llvm.GetFirstDbgRecord(self._pointer), llvm.GetNextDbgRecord):
            if (kind := llvm.DbgRecordGetKind(record)) != _LABEL_RECORD:
                variable, value = (
                    node_at(session, llvm.DbgVariableRecordGetVariable(record)),
                    llvm.DebugRecordAddress(record),
                )
                name, held = variable.fields.get("name", ""), value_at(session, value) if value else None
                found.append(DebugVariable(name, variable, held, kind != _VALUE_RECORD))
        return found

    def _single_flags(self) -> dict[str, str]:
        opcode = self.opcode
        return {flag: name for flag, (name, opcodes) in _FLAGS.items() if opcode in opcodes}

    def _flag_bits(self) -> tuple[tuple[str, ...], str]:
        if self.opcode == "getelementptr":
            return ADDRESS_FLAGS, "GEP{}NoWrapFlags"
        return FAST_MATH_FLAGS if llvm.CanValueUseFastMathFlags(self._pointer) else (), "{}FastMathFlags"
