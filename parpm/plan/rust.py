"""The pipelines for rustc's modules, made of LLVM's standard ones."""

from collections.abc import Callable

from parpm.plan.nesting import SHARD
from parpm.plan.standard import HOLD, MARK, MERGE_FUNCTIONS, RELEASE, UNMARK, whole_program_length
from parpm.plan.syntax import Element, parse

_MERGE = Element(MERGE_FUNCTIONS)


def rust_pipeline(
    pipeline: Element, standard: Callable[[Element], list[Element]], pre_link_level: str
) -> list[Element]:
    """`pre_link_level` is this LLVM's name for the pipeline's level."""
    level = pipeline.parameters
    if pipeline.name == "rust":
        return [*standard(Element(f"default<{level}>")), Element(SHARD, (_MERGE,))]
    link = standard(Element(f"lto<{level}>"))
    # rustc merges last. Functions that are equal after the inliner stay so, and here all of them are in sight.
    at = next((index for index, element in enumerate(link) if element.name == SHARD), whole_program_length(link))
    first_round = f"globaldce,{MARK},{HOLD},lto-pre-link<{pre_link_level}>,{RELEASE},{UNMARK},{_MERGE}"
    return [*parse(first_round), *link[:at], _MERGE, *link[at:]]
