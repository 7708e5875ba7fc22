"""Removes the symbols that nothing can reach."""

from collections import defaultdict

from parpm.shards.ipa.program import Program
from parpm.shards.text.grammar import USED_LISTS


def remove_dead_symbols(program: Program) -> None:
    listing, summary = program.listing, program.summary
    groups: dict[bytes, list[bytes]] = defaultdict(list)
    for name, definition in summary.items():
        if group := definition.comdat:
            groups[group].append(name)
    live = {*USED_LISTS, *listing.all_used, *(name for name, each in summary.items() if not each.is_discardable)}
    pending = list(live)
    while pending:
        if reached := summary.get(pending.pop()):
            for name in (*reached.references, *reached.neighbours, *groups.pop(reached.comdat or b"", ())):
                if name not in live:
                    live.add(name)
                    pending.append(name)
    dead = [name for name in listing.symbols if name not in live]
    for name in dead:
        summary.pop(name, None)
    listing.drop(dead)
