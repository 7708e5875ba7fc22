"""Puts each pass inside the adaptors that its kind needs, as LLVM does, and lifts Python passes out of them."""

from collections.abc import Callable, Collection, Sequence
from itertools import groupby

from parpm.plan.syntax import Element, leaves
from parpm.support.errors import ParpmError

LEVELS = ("module", "cgscc", "function", "loop")
SERIAL = "serial"
"""parpm's own adaptor: LLVM's passes inside it stay in a barrier."""
SHARD = "shard"
"""The module and call-graph passes inside `shard(...)` run on each shard."""
EARLY_INLINER = "early-inliner"
"""The inliner inside it has the thresholds of the one that precedes a profile's counters."""

# Each adaptor: the levels at which it may stand, and the level of what it holds.
ADAPTORS = {
    "module": (("module",), "module"),
    SERIAL: (("module",), "module"),
    SHARD: (("module",), "module"),
    EARLY_INLINER: (("module",), "module"),
    "coro-cond": (("module",), "module"),
    "cgscc": (("module", "cgscc"), "cgscc"),
    "devirt": (("cgscc",), "cgscc"),
    "function": (("module", "cgscc", "function"), "function"),
    "loop": (("function", "loop"), "loop"),
    "loop-mssa": (("function",), "loop"),
}
_NEED_MEMORY_SSA = ("licm", "lnicm")
_SPLITTABLE = ("module", SERIAL, SHARD, "function", "loop", "loop-mssa")

LevelsOf = Callable[[Element], Collection[str]]
"""The levels at which a pass of this name exists."""


def nest_top_level(elements: Sequence[Element], levels_of: LevelsOf) -> list[Element]:
    """LLVM takes the first pass's level for the whole list's. Where it would refuse the list, each takes its own."""
    if elements:
        first = _natural_level(elements[0], "module", levels_of)
        if first not in (None, "module") and all(_natural_level(e, str(first), levels_of) for e in elements):
            elements = [_wrapped(elements, str(first))]
    return nest(elements, "module", levels_of)


def nest(elements: Sequence[Element], level: str, levels_of: LevelsOf) -> list[Element]:
    nested: list[Element] = []
    for element in elements:
        own = _natural_level(element, level, levels_of)
        if own is None:
            kind = _natural_level(element, "module", levels_of)
            raise ParpmError(f"{element.head} is a {kind} pass, so it cannot stand among {level} passes")
        if own != level:
            inner = "function" if own == "loop" and level != "function" else own
            element = _wrapped([element], inner)
        if element.children is not None and element.name in ADAPTORS:
            children = nest(element.children, ADAPTORS[element.name][1], levels_of)
            nested += children if element.name == "module" else [Element(element.head, tuple(children))]
        else:
            nested.append(element)
    return nested


def lift(elements: Sequence[Element], is_lifted: Callable[[Element], bool]) -> list[Element]:
    """Bring the chosen passes to the top level, splitting the adaptors around them."""
    lifted: list[Element] = []
    for element in elements:
        chosen = [leaf for leaf in leaves(element.children or ()) if is_lifted(leaf)]
        if not chosen:
            lifted.append(element)
            continue
        if element.name not in _SPLITTABLE:
            raise ParpmError(
                f"{chosen[0].name} is {'a barrier' if chosen[0].name == 'barrier' else 'a Python pass'}, "
                f"so it cannot run inside {element.name}(...). "
                "Put it before or after, or attach it to an extension point"
            )
        for alone, group in groupby(lift(element.children or (), is_lifted), is_lifted):
            run = tuple(group)
            lifted += run if alone else [Element(element.head, run)]
    return lifted


def _natural_level(element: Element, level: str, levels_of: LevelsOf) -> str | None:
    """The outermost level, from `level` inwards, at which the element can stand."""
    is_adaptor = element.children is not None and element.name in ADAPTORS
    known = ADAPTORS[element.name][0] if is_adaptor else levels_of(element)
    return next((inner for inner in LEVELS[LEVELS.index(level) :] if inner in known), None)


def _wrapped(elements: Sequence[Element], level: str) -> Element:
    memory_ssa = level == "loop" and any(leaf.name in _NEED_MEMORY_SSA for leaf in leaves(elements))
    return Element("loop-mssa" if memory_ssa else level, tuple(elements))
