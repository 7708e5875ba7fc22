"""Writes one shard as a module of its own: its members, and a stand-in for all else that they name."""

from collections.abc import Collection
from typing import NamedTuple

from parpm.shards import stand_ins
from parpm.shards.composer import Composer, Origins, Source
from parpm.shards.debug_info import compile_units, trimmed_unit
from parpm.shards.grammar import USED_LISTS, escape
from parpm.shards.graph import postorder
from parpm.shards.offers import optimised_offer, original_offer
from parpm.shards.summary import used_names
from parpm.shards.workspace import Workspace, load_base, load_output

# The linker acts on these, so one copy is enough.
_HOME_METADATA = (b"!llvm.linker.options", b"!llvm.dependent-libraries", b"!llvm.commandline")


class Extracted(NamedTuple):
    text: bytes
    origins: Origins
    imports: list[bytes]
    """Functions that arrive optimised."""
    acyclic_imports: list[bytes]
    """Those that are sure to be in no cycle of calls with another function."""
    foreign: list[bytes]
    """All the symbols of other shards that the text names."""


def extract(workspace: Workspace, index: int, stage: str) -> Extracted:
    """`stage` names the outputs of the shards that this one has waited for."""
    return _Extraction(workspace, index, stage).run()


class _Extraction:
    def __init__(self, workspace: Workspace, index: int, stage: str) -> None:
        self.workspace, self.index, self.stage = workspace, index, stage
        self.base = load_base(workspace)
        self.shard = self.base.layout["shards"][index]
        self.is_home = index == self.base.layout["home"]
        self.composer = Composer(self.base.listing, for_shard=True, is_donor=index in self.base.donors)
        self.donors: dict[int, Source] = {}
        self.supplied = {*self.shard["members"], *USED_LISTS}
        self.stand_ins: list[bytes] = []
        self.imports: list[bytes] = []
        self.named_by: dict[bytes, Collection[bytes]] = {}
        """For each stand-in that is a definition, the other symbols that it names."""

    def run(self) -> Extracted:
        listing, layout, composer = self.base.listing, self.base.layout, self.composer
        described = layout["described"][self.index]
        is_home = self.is_home
        composer.edit_unit = lambda unit, line: trimmed_unit(line, described.get(unit, {}), is_home=is_home)
        members = composer.base.translate(b"\n".join([*map(listing.text, self.shard["members"]), *self._used_lists()]))
        self._supply_names(depth=1)

        composer.named.extend((composer.base, name) for name in layout["declared_everywhere"])
        composer.base.translate(b" ".join(compile_units(listing) if self.is_home else described))
        metadata = {
            name: composer.base.translate(nodes)
            for name, nodes in listing.named_metadata.items()
            if name != b"!llvm.dbg.cu" and (self.is_home or name not in _HOME_METADATA)
        }
        composer.close()
        while composer.named:
            # Metadata keeps nothing alive, so what only it names is merely declared.
            self._supply_names(depth=None)
            composer.close()

        shared_assembly = (b"module asm " + escape(b" " + statement) for statement in layout["shared_assembly"])
        comdats = (
            b"%s = %s" % (group, listing.read(listing.comdats[group])) for group in layout["comdats"][self.index]
        )
        preamble = [*(listing.assembly if self.is_home else shared_assembly), *comdats]
        text = composer.finish(preamble, [*self.stand_ins, members], metadata)
        foreign = sorted(name for name in self.supplied if self.base.owner.get(name, self.index) != self.index)
        return Extracted(text, composer.origins, self.imports, self._acyclic_imports(), foreign)

    def _used_lists(self) -> list[bytes]:
        """LLVM leaves alone what is in `llvm.compiler.used`, so a shared member needs no other linkage yet."""
        listing, owner, home = self.base.listing, self.base.owner, self.base.layout["home"]
        lists = []
        for name, extra in zip(USED_LISTS, ([], self.shard["shared"]), strict=True):
            own = [member for member in used_names(listing, name) if owner.get(member, home) == self.index]
            lists.append(stand_ins.used_list(name, {member: listing.text(member) for member in (*own, *extra)}))
        return lists

    def _supply_names(self, depth: int | None) -> None:
        """Supply every name so far and those that they bring, nearest first. With no depth, as declarations."""
        named = self.composer.named
        while named:
            ring = list(named)
            named.clear()
            for source, name in ring:
                if name in self.supplied:
                    continue
                self.supplied.add(name)
                already_named = len(named)
                self.stand_ins.append(self._stand_in(source, name, depth))
                if name in self.base.forced:
                    # It becomes part of its caller, so what it names is no further away than itself.
                    ring += named[already_named:]
                    del named[already_named:]
            depth = depth and depth + 1

    def _stand_in(self, source: Source, name: bytes, depth: int | None) -> bytes:
        if name not in self.base.listing.symbols:
            # A declaration that a pass added is known only to the shard that it ran on.
            return source.translate(source.listing.text(name))
        donor = self._donor(name) if depth else None
        optimised = None if donor is None else optimised_offer(self.base, donor.listing, name)
        source = self.composer.base if donor is None or optimised is None else donor
        offer = optimised or original_offer(self.base, name)
        if depth is None or depth > offer.reach:
            return source.join(offer.declaration)
        if optimised:
            self.imports.append(name)
        self.named_by[name] = offer.names
        return source.join(offer.definition)

    def _acyclic_imports(self) -> list[bytes]:
        """All that they name, however indirectly, leads neither back to them nor to the shard's own symbols."""
        owner, named_by = self.base.owner, self.named_by
        ends: set[bytes] = set()
        for name in postorder(named_by, lambda name: named_by.get(name, ())):
            if owner.get(name) != self.index and ends.issuperset(named_by.get(name, ())):
                ends.add(name)
        return [name for name in self.imports if name in ends]

    def _donor(self, name: bytes) -> Source | None:
        """The output of the symbol's owner, if that is sure to be finished whatever the timing."""
        owner = self.base.owner.get(name)
        if owner is None or not self.base.finished_before[self.index] >> owner & 1:
            return None
        if owner not in self.donors:
            self.donors[owner] = self.composer.source(*load_output(self.workspace, owner, self.stage))
        return self.donors[owner]
