"""Why a module made few shards, and what would make more, in the words of the notice, the statistics and the report."""

from typing import Literal, TypedDict

_LONGEST_NAME = 200
_LIMIT = "--growth-limit 2000 (growth_limit in parpm.toml and in Options)"


class FewShards(TypedDict):
    cause: Literal["small", "one-piece", "inlining", "large-function", "tied"]
    function: str | None
    """The one that bounds the compile."""
    reason: str
    remedy: str


def small(largest: str | None) -> FewShards:
    reason = "the module is small" + (f", and its largest function is {_shown(largest)}" if largest else "")
    remedy = "a lower --shard-size splits it further, which seldom saves time"
    return FewShards(cause="small", function=largest, reason=reason, remedy=remedy)


def one_piece(reason: str) -> FewShards:
    remedy = "compile what keeps it in one piece apart from the rest"
    return FewShards(cause="one-piece", function=None, reason=reason, remedy=remedy)


def inlining(function: str, share: float, *, is_limited: bool) -> FewShards:
    reason = f"{_shown(function)} and the single-caller functions that are inlined into it are {share:.0%} of the work"
    remedy = f"{'a lower growth limit' if is_limited else _LIMIT} keeps them apart, at some cost in run time"
    return FewShards(cause="inlining", function=function, reason=reason, remedy=remedy)


def large_function(function: str, share: float, *, may_have_grown: bool) -> FewShards:
    reason = f"{_shown(function)} is {share:.0%} of the work, and one function is never split"
    remedy = "split that function" + (f", or if inlining made it so large, use {_LIMIT}" if may_have_grown else "")
    return FewShards(cause="large-function", function=function, reason=reason, remedy=remedy)


def tied(function: str, share: float) -> FewShards:
    reason = f"{_shown(function)} and the functions that must share its shard are {share:.0%} of the work"
    remedy = "move the assembly, comdat group or table of labels that ties them to a file of its own"
    return FewShards(cause="tied", function=function, reason=reason, remedy=remedy)


def in_words(few: FewShards) -> str:
    return f"few shards: {few['reason']}; {few['remedy']}"


def _shown(function: str) -> str:
    return function if len(function) <= _LONGEST_NAME else f"{function[:_LONGEST_NAME]}..."
