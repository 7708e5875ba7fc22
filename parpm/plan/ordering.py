"""Orders the passes at an extension point by their constraints, and checks a whole pipeline against them."""

from collections.abc import Callable, Iterator, Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import NamedTuple

from parpm.plan.declarations import Capability, Needed, Pass
from parpm.plan.requirements import results_required_by
from parpm.support.errors import ParpmError

Describe = Callable[[str], type[Pass] | None]
"""Finds what a plugin declares about the pass with this name."""


class Demand(NamedTuple):
    """One entry in a pass's `before` or `after`."""

    owner: type[Pass]
    side: str
    target: str | Capability
    needed: bool

    def matches(self, name: str, describe: Describe) -> bool:
        if name == self.owner.name:
            return False
        if isinstance(self.target, str):
            return name == self.target
        other = describe(name)
        return other is not None and self.target in other.provides

    def explain(self, other: str = "") -> str:
        target = self.target
        if isinstance(target, Capability):
            target = f"{other}, which provides {target.name!r}" if other else f"a pass that provides {target.name!r}"
        reason = f" (because {self.owner.because})" if self.owner.because else ""
        return f"{self.owner.name} must run {self.side} {target}{reason}"


def demands(pass_class: type[Pass] | None) -> Iterator[Demand]:
    if pass_class is None:
        return
    for side, constraints in (("after", pass_class.after), ("before", pass_class.before)):
        for constraint in constraints:
            target = constraint.target if isinstance(constraint, Needed) else constraint
            name = target.name if isinstance(target, type) else target
            yield Demand(pass_class, side, name, isinstance(constraint, Needed))
    for source in results_required_by(pass_class):
        yield Demand(pass_class, "after", source.name, True)


def order(groups: Sequence[Sequence[str]], describe: Describe) -> list[int]:
    """The indices of these groups of passes in an order that meets their constraints. Ties keep their order."""
    reasons: dict[tuple[int, int], str] = {}
    members = [(index, name) for index, group in enumerate(groups) for name in group]
    for index, name in members:
        for demand in demands(describe(name)):
            for other, other_name in members:
                if other != index and demand.matches(other_name, describe):
                    edge = (other, index) if demand.side == "after" else (index, other)
                    reasons.setdefault(edge, demand.explain(other_name))
    sorter = TopologicalSorter({index: [a for a, b in reasons if b == index] for index in range(len(groups))})
    try:
        sorter.prepare()
    except CycleError as error:
        cycle = error.args[1]
        explained = "; ".join(reasons[edge] for edge in pairwise(cycle))
        raise ParpmError(f"no order satisfies these passes, whose constraints form a cycle: {explained}") from None
    ordered: list[int] = []
    ready: list[int] = []
    while sorter.is_active():
        ready = sorted([*ready, *sorter.get_ready()])
        ordered.append(ready.pop(0))
        sorter.done(ordered[-1])
    return ordered


def check_order(names: Sequence[str], describe: Describe) -> None:
    """Refuse a pipeline that breaks a constraint. Of a pass that runs often, one run on the right side will do."""
    for position, name in enumerate(names):
        for demand in demands(describe(name)):
            present = [other for other in dict.fromkeys(names) if demand.matches(other, describe)]
            if demand.needed and not present:
                raise ParpmError(f"{demand.explain()} and needs it, but the pipeline has no such pass")
            right_side = names[:position] if demand.side == "after" else names[position + 1 :]
            for other in present:
                if other not in right_side:
                    raise ParpmError(f"{demand.explain(other)}, but the pipeline has them the other way round")
