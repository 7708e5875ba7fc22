"""Chooses all that goes into a shard's text, with a stand-in for all that its members name. It reads no IR."""

from collections.abc import Collection
from typing import NamedTuple

from parpm.shards.boundary import imports
from parpm.shards.boundary.views import FORCED_VIEWS
from parpm.shards.extract.supply import StandIn, Supply
from parpm.shards.text.grammar import KEEP_LIST, USED_LISTS, definitions, with_no_source_name
from parpm.support.graph import postorder


class Surroundings(NamedTuple):
    """All of a shard's text that is no symbol."""

    settings: list[bytes]
    assembly: list[bytes]
    comdats: list[bytes]
    used: dict[bytes, list[bytes]]
    """The members of `llvm.used` and `llvm.compiler.used`."""
    metadata: dict[bytes, bytes]


class Recipe(NamedTuple):
    surroundings: Surroundings
    members: list[bytes]
    unused_addresses: set[bytes]
    stand_ins: list[StandIn]
    imports: list[bytes]
    """Functions that arrive optimised."""
    acyclic_imports: list[bytes]
    """The imports that are sure to be in no cycle of calls with another function."""


def recipe_for(supply: Supply, index: int) -> Recipe:
    return _Chooser(supply, index).run()


class _Chooser:
    def __init__(self, supply: Supply, index: int) -> None:
        self.supply, self.base, self.index = supply, supply.base, index
        self.finished = supply.finished_before[index]
        self.supplied = {*self.base.layout["shards"][index]["members"], *USED_LISTS}
        self.stand_ins: list[StandIn] = []
        self.imports: list[bytes] = []
        self.named_by: dict[bytes, Collection[bytes]] = {}
        """For each stand-in that is a definition, the other symbols that it names."""
        self.only_declared: list[tuple[bytes, int | None]] = []

    def run(self) -> Recipe:
        base, index = self.base, self.index
        named, in_metadata = (map(self.supply.names.__getitem__, each) for each in base.layout["named_by_shard"][index])
        ring: list[tuple[bytes, int | None]] = [(name, None) for name in named]
        depth = 1
        while ring:
            ring, depth = self._supply(ring, depth), depth + 1
        used = (name for used_list in USED_LISTS for name in base.boundary.used_by(index, used_list))
        # Metadata keeps nothing alive, so what only it names is merely declared.
        for name in (*used, *base.decision["kept"][index], *base.decision["declared_everywhere"], *in_metadata):
            self.only_declared.append((name, None))
        for name, named_in in self.only_declared:
            if name not in self.supplied:
                self.supplied.add(name)
                self.stand_ins.append(StandIn(name, self._exporter(name, named_in), False))
        members, unused = base.layout["shards"][index]["members"], base.layout["unused_addresses"][index]
        unnamed = {self.supply.names[position] for position in unused}
        return Recipe(self._surroundings(), members, unnamed, self.stand_ins, self.imports, self._acyclic_imports())

    def _surroundings(self) -> Surroundings:
        base, listing, index = self.base, self.base.listing, self.index
        comdats = definitions((group, listing.comdats[group]) for group in base.layout["comdats"][index])
        used = {name: base.boundary.used_by(index, name) for name in USED_LISTS}
        # LLVM leaves alone what is in this list, so what a shard must keep needs no other linkage.
        used[KEEP_LIST] = [*used[KEEP_LIST], *base.decision["kept"][index]]
        if index == base.boundary.home:
            return Surroundings(listing.settings, listing.assembly, comdats, used, self.supply.metadata_of_home)
        settings = with_no_source_name(listing.settings) if base.decision["hides_source_name"] else listing.settings
        return Surroundings(settings, [], comdats, used, self.supply.metadata_of_others)

    def _supply(self, ring: list[tuple[bytes, int | None]], depth: int) -> list[tuple[bytes, int | None]]:
        """Each name comes with the exporter of the text that has it. Returns those one reference further away."""
        base, supplied = self.base, self.supplied
        further: list[tuple[bytes, int | None]] = []
        for name, named_in in ring:
            if name in supplied:
                continue
            supplied.add(name)
            exporter = self._exporter(name, named_in)
            reach, names, in_metadata, is_optimised_function = self.supply.definition(name, exporter)
            self.stand_ins.append(StandIn(name, exporter, depth <= reach))
            if depth > reach:
                continue
            if is_optimised_function:
                self.imports.append(name)
            self.named_by[name] = names
            self.only_declared += ((other, exporter) for other in in_metadata)
            # A function that must be inlined becomes part of its caller, so what it names is no further away.
            (ring if base.boundary.view(name) in FORCED_VIEWS else further).extend((other, exporter) for other in names)
        return further

    def _exporter(self, name: bytes, named_in: int | None) -> int | None:
        """The symbol's owner, if that offers it and is sure to be finished whatever the timing."""
        base = self.base
        if (owner := base.owner.get(name)) is None:
            return None if name in base.listing.symbols else named_in
        if not self.finished >> owner & 1 or name not in self.supply.exports(owner).offers:
            return None
        return owner if base.boundary.view(name) not in imports.AS_SPLIT else None

    def _acyclic_imports(self) -> list[bytes]:
        """All that they name, however indirectly, leads neither back to them nor to the shard's own symbols."""
        owner, named_by = self.base.owner, self.named_by
        ends: set[bytes] = set()
        for name in postorder(named_by, lambda name: named_by.get(name, ())):
            if owner.get(name) != self.index and ends.issuperset(named_by.get(name, ())):
                ends.add(name)
        return [name for name in self.imports if name in ends]
