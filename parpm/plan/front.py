"""Does away with a standard pipeline's first barrier: its passes go to the parts, the summaries and the shards.

A compile, a link and a merged Rust program differ only in the lists that come out of here.
"""

from collections.abc import Callable, Sequence
from itertools import takewhile
from typing import NamedTuple

from parpm.plan.standard import (
    DROP_DEBUG_INFO,
    DROP_IMPORTS,
    HOLD,
    MARK,
    MERGE_FUNCTIONS,
    RELEASE,
    UNMARK,
    first_with,
    inliner_length,
)
from parpm.plan.syntax import Element, leaves, parse

# fmt: off
# They look at no body but the one that they change, so each part can run them alone. `openmp-opt` does nothing
# without OpenMP, nor `cross-dso-cfi` in a module that can be split.
IN_PARTS = frozenset({
    "memprof-remove-attributes", "annotation2metadata", "forceattrs", "inferattrs", "coro-early", "openmp-opt",
    "declare-to-assign", "ee-instrument", "lower-expect", "simplifycfg", "sroa", "early-cse", "cross-dso-cfi",
    DROP_DEBUG_INFO, MARK,
})
# A link's passes up to its inliner's clean-up that are sound on a shard.
LINK_ON_SHARDS = frozenset({
    "callsite-splitting", "function-attrs", "argpromotion", "sroa", "ipsccp", "rpo-function-attrs", "coro-early",
    "globalopt", "mem2reg", "constmerge", "deadargelim", "instcombine", "aggressive-instcombine", "inline", "globaldce",
    "coro-split", "coro-annotation-elide", MERGE_FUNCTIONS,
})
# These find nothing to do without a profile, type tests or OpenMP, or for these targets. The last takes a module for
# the whole program.
LINK_LEFT_OUT = frozenset({
    "pgo-icall-prom", "globalsplit", "wholeprogramdevirt", "openmp-opt", "expand-variadics", "called-value-propagation",
    "norecurse-lto-inference",
})
# fmt: on
EARLY_IPA = ("ipsccp", "globalopt")
# It asks whether a callee has a body, which depends on the part, but not on the shard.
_SPLITS_CALLS = Element("callsite-splitting")
_DEAD_SYMBOLS = "globaldce"
# Late IPA may leave a static with its last call.
_LATE_IPA_OF_LINK = "globaldce,cgscc(inline,argpromotion),deadargelim,globalopt,globaldce,rpo-function-attrs"

Expand = Callable[[Element], list[Element]]
"""A pipeline of LLVM's as it prints it."""


class Front(NamedTuple):
    parts: list[Element]
    inliner: list[Element]
    """The passes that start the inliner's stage."""
    late: list[Element]
    """The passes that start the late stage."""
    simplified: str = ""
    """Which functions another compile has optimised already: `all`, or those that are `marked`."""


def front_of_compile(barrier: Sequence[Element]) -> Front | None:
    """Share out a compile's first barrier, or return None if one of its passes needs the whole module."""
    early, ipa = barrier[: -len(EARLY_IPA)], list(barrier[-len(EARLY_IPA) :])
    if tuple(element.name for element in ipa) != EARLY_IPA:
        return None
    parts = []
    for element in early:
        if element.name == "function" and (passes := element.children or ())[-1:] == (_SPLITS_CALLS,):
            ipa.insert(0, Element(element.head, passes[-1:]))
            element = Element(element.head, passes[:-1])
        parts.append(element)
    return Front(parts, ipa, []) if all(map(_suits_parts, parts)) else None


def front_of_link(barrier: Sequence[Element], clean_up: Sequence[Element], expand: Expand) -> Front | None:
    """`clean_up` are the passes that follow the barrier and should precede late IPA."""
    parts = list(takewhile(lambda element: element.children is None and _is_outline(element), barrier))
    rest, simplification, simplified = list(barrier[len(parts) :]), list[Element](), "all"
    if [element.name for element in rest[:4]] == [HOLD, "lto-pre-link", RELEASE, UNMARK]:
        if (crate := _first_round(expand(rest[1]))) is None:
            return None
        parts += [rest[0], *crate.parts, rest[2]]
        rest, simplification, simplified = rest[4:], [rest[0], *crate.inliner, *rest[2:4]], "marked"
    rest = [element for element in rest if element.name not in LINK_LEFT_OUT and not _is_for_outlines(element)]
    if first_with("inline", rest) is None or not LINK_ON_SHARDS.issuperset(leaf.name for leaf in leaves(rest)):
        return None
    inliner = [*simplification, *rest, Element(DROP_IMPORTS), *clean_up]
    return Front([each for each in parts if each.name != _DEAD_SYMBOLS], inliner, parse(_LATE_IPA_OF_LINK), simplified)


def _first_round(pre_link: Sequence[Element]) -> Front | None:
    """The final crate's passes up to its inliner, as for ThinLTO. The link's own passes vectorise and unroll."""
    kept = [element for element in pre_link if element.name not in LINK_LEFT_OUT]
    start = (first_with(EARLY_IPA[-1], kept) or 0) + 1
    if (front := front_of_compile(kept[:start])) is None or not (length := inliner_length(kept[start:])):
        return None
    # In a cycle of calls, globals-aa would overlook what a function that is held reads and writes.
    inliner = (element for element in kept[start : start + length] if element.head != "require<globals-aa>")
    return front._replace(inliner=[*front.inliner, *inliner])


def _suits_parts(element: Element) -> bool:
    # With other parameters, simplifycfg may add tables to the module.
    passes = leaves([element])
    return all(leaf.name in IN_PARTS and "switch-to-lookup" not in leaf.parameters.split(";") for leaf in passes)


def _is_outline(element: Element) -> bool:
    return element.name == _DEAD_SYMBOLS or _suits_parts(element)


def _is_for_outlines(element: Element) -> bool:
    """The parts have run it."""
    return element.name in ("memprof-remove-attributes", "cross-dso-cfi", "inferattrs")
