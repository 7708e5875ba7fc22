"""LLVM's own analyses. Each result asks LLVM when it is asked, so it stays true while a pass changes the function."""

import ctypes
import re
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

from parpm.llvm.capi import Opaque, Pointer, llvm
from parpm.llvm.ir.details import ACCESSES
from parpm.llvm.ir.hierarchy import Block, Function, Instruction
from parpm.llvm.ir.session import IRError
from parpm.llvm.ir.values import Value, usable_in, wrapped
from parpm.llvm.pass_builder import written

Overlap = Literal["no", "may", "partial", "must"]

_OVERLAPS: tuple[Overlap, ...] = ("no", "may", "partial", "must")
_ANY_SIZE = 2**64 - 1
_EXACT, _SIGNED = 0, 1
_RECURRENCE = re.compile(r"\{(?:(-?\d+)|[^{}]*?|\{.*),\+,(?:(-?\d+)|[^,{}]*)\}(?:<\w+>)*<%[^<>]*>")


class Loop(Protocol):
    """A natural loop, which LLVM finds by its header."""

    header: Block


@dataclass(frozen=True)
class _Asking:
    _function: Function

    def _result(self, analysis: str) -> Pointer:
        session, pointer = self._function._session, self._function._pointer
        if session.queries.function != pointer:
            session.need_valid(self._function, "analyse")
        return session.queries.result(analysis, pointer)

    def _own(self, value: Value, expected: type[Value] = Block) -> Pointer:
        return self._function._session.pointer_of(usable_in(self._function, value), expected)


class PostDominatorTree(_Asking):
    def post_dominates(self, first: Block, second: Block) -> bool:
        """Whether every way out of the function from `second` passes through `first`."""
        return bool(llvm.PostDominates(self._result("PostDominatorTreeAnalysis"), self._own(first), self._own(second)))

    def parent(self, block: Block) -> Block | None:
        """Return the nearest other block that post-dominates this one."""
        node = llvm.PostDominatorNode(self._result("PostDominatorTreeAnalysis"), self._own(block))
        above = node and llvm.ParentNode(node)
        found = above and llvm.BlockOfNode(above)
        return wrapped(block._session, found, Block) if found else None


class Evolution(NamedTuple):
    text: str
    """The expression as LLVM prints it, such as `{0,+,4}<nuw><%loop>`."""
    start: int | None
    step: int | None
    """`start` and `step` are set if the value moves in even steps through a loop and that part is a constant."""
    bounds: tuple[int, int] | None
    """The least and the greatest signed value of an integer of up to 64 bits."""


class Evolutions(_Asking):
    def of(self, value: Value) -> Evolution:
        pointer = self._own(value, Value)
        if value.type.kind not in ("integer", "pointer"):
            raise IRError(f"only integers and pointers have an evolution, not {value!r}")
        engine = self._result("ScalarEvolutionAnalysis")
        text, bounds = _text(expression := llvm.EvolutionOf(engine, pointer)), None
        if value.type.kind == "integer" and (bits := value.type.bits) <= 64:
            span = llvm.RangeOfEvolution(engine, expression, _SIGNED, 0)
            least, most = (end(span).room[0] for end in (llvm.SignedMin, llvm.SignedMax))
            bounds = (least - (least >> bits - 1 << bits), most - (most >> bits - 1 << bits))
        found = _RECURRENCE.fullmatch(text) if text.count(",+,") == text.count("{") else None
        start, step = (int(part) if part else None for part in (found.groups() if found else (None, None)))
        return Evolution(text, start, step, bounds)

    def trip_count(self, loop: Loop) -> int | None:
        """How often the header runs, if that is a known constant."""
        return int(llvm.TripCount(*self._loop(loop))) or None

    def max_trip_count(self, loop: Loop) -> int | None:
        return int(llvm.MaxTripCount(*self._loop(loop), None)) or None

    def backedges_taken(self, loop: Loop) -> str | None:
        """One less than the trip count, as an expression, if LLVM has one."""
        text = _text(llvm.BackedgesTaken(*self._loop(loop), _EXACT))
        return None if "COULDNOTCOMPUTE" in text else text

    def _loop(self, loop: Loop) -> tuple[Pointer, Pointer]:
        if not (found := llvm.LoopOfBlock(self._result("LoopAnalysis"), self._own(loop.header))):
            raise IRError(f"{loop.header!r} is no longer in a loop")
        return self._result("ScalarEvolutionAnalysis"), found


class AliasOracle(_Asking):
    def accesses(self, first: Instruction, second: Instruction) -> Overlap:
        """Whether two loads, stores or atomic operations touch the same bytes. Their types' metadata counts."""
        pointers = [self._own(each, Instruction) for each in (first, second)]
        if not (first.opcode in ACCESSES and second.opcode in ACCESSES):
            raise IRError(f"{first!r} and {second!r} must both access memory")
        return self._alias(self._result("AAManager"), *map(llvm.AccessedMemory, pointers))

    def pointers(self, first: Value, second: Value, size: int | None = None) -> Overlap:
        """Whether `size` bytes at each overlap, or without a size any bytes that the two can reach."""
        places = [Opaque(), Opaque()]
        for place, value in zip(places, (first, second), strict=True):
            place.room[:2] = self._own(value, Value), _ANY_SIZE if size is None else size
            if value.type.kind != "pointer" or not 0 <= (size or 0) < 1 << 48:
                raise IRError(f"{value!r} is no pointer, or {size} no size")
        return self._alias(self._result("AAManager"), *places)

    @staticmethod
    def _alias(oracle: Pointer, first: Opaque, second: Opaque) -> Overlap:
        return _OVERLAPS[int(llvm.Alias(oracle, ctypes.byref(first), ctypes.byref(second))) & 0xFF]


class Frequencies(_Asking):
    def of(self, block: Block) -> float:
        """Return how often the block runs for each call, by the profile or else by LLVM's estimate."""
        known, blocks = self._result("BlockFrequencyAnalysis"), (block, self._function.entry)
        own, entry = (int(llvm.BlockFrequency(known, self._own(each))) for each in blocks)
        return own / entry


def _text(expression: Pointer) -> str:
    return written(lambda stream: llvm.PrintEvolution(expression, stream))
