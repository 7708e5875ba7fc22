"""Gathers constructors with all that they touch in the home shard, where globalopt can run them at compile time."""

from parpm.shards.boundary.naming import CONSTRUCTORS
from parpm.shards.boundary.summary import Summary
from parpm.shards.ipa.program import Program

_MOST_INSTRUCTIONS = 3000


def gather_constructors(program: Program) -> None:
    summary = program.summary
    if CONSTRUCTORS not in summary:
        return
    gathered = _reach(summary, follows_addresses=True)
    # With no order to keep, it does not matter if globalopt stops at a function that is elsewhere.
    if not gathered and len(summary[CONSTRUCTORS].references) == 1:
        gathered = _reach(summary, follows_addresses=False)
    program.with_constructors = gathered


def _reach(summary: Summary, *, follows_addresses: bool) -> list[bytes]:
    """The symbols that the constructors reach, or none if those are too large. Variables' addresses always count."""
    reached, size = {CONSTRUCTORS: None}, 0
    pending = [CONSTRUCTORS]
    while pending:
        each = summary[name := pending.pop()]
        if (size := size + each.size) > _MOST_INSTRUCTIONS:
            return []
        for other in each.references:
            is_wanted = follows_addresses or name == CONSTRUCTORS or other in each.calls
            if other in summary and other not in reached and (is_wanted or not summary[other].is_function):
                reached[other] = None
                pending.append(other)
    return list(reached)
