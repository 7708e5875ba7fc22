"""The pipelines for rustc's modules, made of LLVM's standard ones."""

from collections.abc import Callable

from parpm.plan.nesting import SHARD
from parpm.plan.standard import HOLD, MARK, MERGE_FUNCTIONS, RELEASE, whole_program_length
from parpm.plan.syntax import Element, parse

# The final crate's own round is serial. Above this share, one round over everything is sooner done than rustc's two.
_LARGEST_SHARE_FOR_TWO_ROUNDS = 0.05
_MERGE = Element(MERGE_FUNCTIONS)

Expand = Callable[[Element], list[Element]]


def rust_pipeline(pipeline: Element, standard: Expand, unoptimised: float) -> list[Element]:
    """`unoptimised` is the share of a merged module that is the final crate's."""
    level = pipeline.parameters
    if pipeline.name == "rust":
        return _one_round(level, standard)
    if pipeline.name == "rust-lto" and unoptimised > _LARGEST_SHARE_FOR_TWO_ROUNDS:
        # No shard sees all that can be merged.
        return [*parse(f"globaldce,constmerge,{MARK},{_MERGE},constmerge"), *_one_round(level, standard)]
    link = standard(Element(f"lto<{level}>"))
    # rustc merges last. Functions that are equal after the inliner stay so, and here all of them are in sight.
    at = whole_program_length(link)
    return [*parse(f"globaldce,{MARK},{HOLD},lto-pre-link<{level}>,{RELEASE},{_MERGE}"), *link[:at], _MERGE, *link[at:]]


def _one_round(level: str, standard: Expand) -> list[Element]:
    return [*standard(Element(f"default<{level}>")), Element(SHARD, (_MERGE,))]
