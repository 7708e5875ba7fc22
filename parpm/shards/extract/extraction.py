"""Writes one shard as a module of its own: its members, and a stand-in for all else that they name."""

from collections.abc import Collection
from typing import NamedTuple

from parpm.shards.boundary import stand_ins
from parpm.shards.boundary.debug_units import trimmed_unit
from parpm.shards.boundary.decision import FORCED_VIEWS
from parpm.shards.boundary.vocabulary import MODULE_FLAGS, NAMED_METADATA, Rule
from parpm.shards.extract.offers import optimised_offer, original_offer
from parpm.shards.text.composer import Composer, Source
from parpm.shards.text.grammar import KEEP_LIST, USED_LISTS
from parpm.shards.text.listing import Listing
from parpm.shards.text.metadata import (
    FLAGS,
    UNITS,
    as_declaration,
    as_list,
    compile_units,
    module_flags,
    with_identifier,
    without_members,
)
from parpm.shards.workspace import Workspace, load_base
from parpm.support.graph import postorder
from parpm_workers import packing


class Extracted(NamedTuple):
    text: bytes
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
        self.composer.renumbers_types = not self.base.decision["keeps_type_names"]
        self.donors: dict[int, Source] = {}
        self.supplied = {*self.shard["members"], *USED_LISTS}
        self.stand_ins: list[bytes] = []
        self.imports: list[bytes] = []
        self.named_by: dict[bytes, Collection[bytes]] = {}
        """For each stand-in that is a definition, the other symbols that it names."""

    def run(self) -> Extracted:
        listing, decision, composer = self.base.listing, self.base.decision, self.composer
        described = decision["described"][self.index]
        is_home = self.is_home
        composer.edit_unit = lambda unit, line: trimmed_unit(line, described.get(unit), is_home=is_home)
        if self.base.positions:
            composer.edit_nodes, composer.edit_structure = self.base.positions.hidden, self._structure
        members = [composer.base.translate(listing.text(name)) for name in self.shard["members"]]
        self._supply_names(depth=1)

        members += map(composer.base.translate, self._used_lists())
        composer.named.extend((composer.base, name) for name in decision["declared_everywhere"])
        composer.base.translate(b" ".join(compile_units(listing) if is_home else described))
        metadata = {name: composer.base.translate(nodes) for name, nodes in _named_metadata(listing, is_home).items()}
        composer.close()
        while composer.named:
            # Metadata keeps nothing alive, so what only it names is merely declared.
            self._supply_names(depth=None)
            composer.close()

        groups = self.base.layout["comdats"][self.index]
        comdats = (b"%s = %s" % (group, listing.read(listing.comdats[group])) for group in groups)
        preamble = [*(listing.assembly if is_home else ()), *comdats]
        text = composer.finish(preamble, [*self.stand_ins, *members], metadata)
        foreign = sorted(name for name in self.supplied if self.base.owner.get(name, self.index) != self.index)
        packing.save(self.workspace.file(self.index, "origins"), composer.origins)
        return Extracted(text, self.imports, self._acyclic_imports(), foreign)

    def _structure(self, node: bytes, text: bytes) -> bytes:
        if (identifier := self.base.decision["types"]["identifiers"].get(node)) is None:
            return text
        if not self.is_home:
            text = without_members(text) if identifier else as_declaration(text)
        return with_identifier(text, identifier)

    def _used_lists(self) -> list[bytes]:
        """LLVM leaves alone what is in `llvm.compiler.used`, so what a shard must keep needs no other linkage."""
        lists, kept = [], self.base.decision["kept"][self.index]
        for name in USED_LISTS:
            members = [*self.base.boundary.used_by(self.index, name), *(kept if name == KEEP_LIST else ())]
            lists.append(stand_ins.used_list(name, {member: self.base.listing.text(member) for member in members}))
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
                if name in self.base.listing.symbols and self.base.boundary.view(name) in FORCED_VIEWS:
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
            self.donors[owner] = self.composer.source(*self.base.donor_output(owner, self.stage))
        return self.donors[owner]


def _named_metadata(listing: Listing, is_home: bool) -> dict[bytes, bytes]:
    """Without the compile units, which the composer lists itself."""
    metadata = {
        name: nodes
        for name, nodes in listing.named_metadata.items()
        if name != UNITS and (is_home or NAMED_METADATA.rule(name[1:]) is not Rule.HOME)
    }
    if FLAGS in metadata and not is_home:
        flags = module_flags(listing).items()
        metadata[FLAGS] = as_list([node for node, (name, _) in flags if MODULE_FLAGS.rule(name) is not Rule.HOME])
    return metadata
