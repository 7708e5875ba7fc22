"""Chooses the functions that must stay out of line so that their only callers keep to a growth limit."""

from collections import defaultdict
from collections.abc import Mapping
from typing import TypeVar

from parpm.support.graph import postorder

Function = TypeVar("Function")

# Instructions. A call with its arguments is as large, so keeping it would save the caller nothing.
_NO_LARGER_THAN_A_CALL = 8


def kept_out_of_line(
    only_caller: Mapping[Function, Function], size: Mapping[Function, int], limit: int
) -> list[Function]:
    """The functions with one call that would take their callers past the limit.

    A function counts with all that it has taken itself.
    """
    callees: dict[Function, list[Function]] = defaultdict(list)
    for callee, caller in only_caller.items():
        callees[caller].append(callee)
    grown, kept = {callee: size[callee] for callee in only_caller}, []
    for caller in postorder(callees, lambda function: callees.get(function, ())):
        growth = 0
        for callee in sorted(callees.get(caller, ()), key=grown.__getitem__):
            if grown[callee] <= _NO_LARGER_THAN_A_CALL:
                continue
            if growth + grown[callee] > limit:
                kept.append(callee)
            else:
                growth += grown[callee]
        grown[caller] = grown.get(caller, 0) + growth
    return kept
