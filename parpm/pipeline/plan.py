"""Cuts a pipeline into the barriers and stages that the coordinator walks."""

from collections.abc import Sequence
from itertools import takewhile
from typing import Literal, NotRequired, TypedDict

from parpm.pipeline.syntax import Element, show

# The module passes that are sound on a shard, by where they may stand. Any other is a barrier.
BEFORE_INLINER = frozenset({"always-inline", "require<globals-aa>", "require<profile-summary>"})
LATE_IPA = frozenset(
    {
        *("deadargelim", "coro-cleanup", "globalopt", "globaldce", "elim-avail-extern"),
        *("rpo-function-attrs", "recompute-globalsaa"),
    }
)
BEFORE_CODEGEN = frozenset({"alloc-token", "globaldce", "constmerge", "cg-profile", "rel-lookup-table-converter"})

# Marks every function as finished, then unmarks those in which `dce` finds a planted instruction.
_SKIP_IMPORTS = "function(require<should-not-run-function-passes>,dce)"


class Segment(TypedDict):
    """Passes that LLVM runs in one call, so that they share analyses."""

    text: str
    shard_text: NotRequired[str]
    inlines: NotRequired[bool]


class Step(TypedDict):
    """A barrier works on the whole module and the other kinds on shards.

    An `inliner` stage imports callees from the shards before it. A `late` stage follows it on the
    same shards, once the barrier between them has decided which symbols live.
    """

    kind: Literal["barrier", "stage", "inliner", "late"]
    name: str
    segments: list[Segment]


def cut(pipeline: Sequence[Element], *, generates_code: bool, exact: bool) -> list[Step]:
    """The steps, starting with a barrier. The last is a stage if it generates code, else a barrier."""
    inliner = None if exact else next((i for i, element in enumerate(pipeline) if _is_inliner(element)), None)
    if inliner is None:
        steps = [_step("barrier", "module passes", pipeline)]
    else:
        steps = _around_inliner(pipeline[:inliner], pipeline[inliner], pipeline[inliner + 1 :])
    if generates_code and steps[-1]["kind"] == "barrier":
        steps.append(_step("stage", "code generation", []))
    elif generates_code:
        steps[-1]["name"] += " and code generation"
    elif steps[-1]["kind"] != "barrier":
        steps.append(_step("barrier", "merge", []))
    return steps


def _around_inliner(before: Sequence[Element], inliner: Element, after: Sequence[Element]) -> list[Step]:
    # The function passes before the last module pass stay in the barrier: they are so quick that
    # splitting and merging again would cost more than running them side by side saves.
    early = len(before) - len(list(takewhile(lambda e: _is_function(e) or e.head in BEFORE_INLINER, before[::-1])))
    simplify = list(takewhile(_is_function, before[early:]))
    setup = before[early + len(simplify) :]
    inlining = _step("inliner", "inliner", simplify)
    on_shard = show([*setup, Element(_SKIP_IMPORTS), inliner])
    inlining["segments"].append({"text": show([*setup, inliner]), "shard_text": on_shard, "inlines": True})

    late = list(takewhile(lambda e: _is_function(e) or e.head in LATE_IPA | BEFORE_CODEGEN, after))
    finishing = _step("late", "late passes", late)
    for segment in finishing["segments"]:
        # A shard has dropped its imported functions by now, and still folds its imported constants.
        segment["shard_text"] = show(element for element in late if element.head != "elim-avail-extern")
    steps = [_step("barrier", "early IPA", before[:early]), inlining, finishing]
    return steps + ([_step("barrier", "module passes", after[len(late) :])] if after[len(late) :] else [])


def _step(kind: Literal["barrier", "stage", "inliner", "late"], name: str, passes: Sequence[Element]) -> Step:
    return {"kind": kind, "name": name, "segments": [{"text": show(passes)}] if passes else []}


def _is_function(element: Element) -> bool:
    return element.name == "function"


def _is_inliner(element: Element) -> bool:
    return element.name == "cgscc" and element.contains("inline")
