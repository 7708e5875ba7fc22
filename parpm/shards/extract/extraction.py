"""Writes one shard as a module of its own: its members, and a stand-in for all else that they name."""

from parpm.shards.boundary import stand_ins
from parpm.shards.boundary.debug_units import trimmed_unit
from parpm.shards.boundary.vocabulary import MODULE_FLAGS, NAMED_METADATA, Rule
from parpm.shards.extract.recipe import Recipe
from parpm.shards.extract.supply import StandIn, Supply
from parpm.shards.text.composer import Composer, Origins, Source
from parpm.shards.text.grammar import KEEP_LIST, USED_LISTS, with_unnamed_address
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


def extract(supply: Supply, index: int, recipe: Recipe) -> tuple[bytes, Origins]:
    return _Extraction(supply, index).run(recipe)


class _Extraction:
    def __init__(self, supply: Supply, index: int) -> None:
        self.supply, self.base, self.index = supply, supply.base, index
        self.is_home = index == self.base.layout["home"]
        self.composer = Composer(self.base.listing, for_shard=True, is_donor=index in supply.exporters)
        self.composer.renumbers_types = not self.base.decision["keeps_type_names"]
        self.composer.types_are_named_by_content = self.base.decision["naming"].types
        self.sources: dict[int | None, Source] = {None: self.composer.base}

    def run(self, recipe: Recipe) -> tuple[bytes, Origins]:
        listing, composer, is_home = self.base.listing, self.composer, self.is_home
        described, own = self.base.decision["described"][self.index], self.base.layout["shards"][self.index]["members"]
        composer.edit_unit = lambda unit, line: trimmed_unit(line, described.get(unit), is_home=is_home)
        if self.base.positions:
            composer.edit_nodes, composer.edit_structure = self.base.positions.hidden, self._structure
        unnamed = (self.supply.names[position] for position in self.base.layout["unused_addresses"][self.index])
        first_lines = {name: with_unnamed_address(listing.first_line(name)) for name in unnamed}
        members = [composer.base.join(listing.piece(name, first_lines.get(name))) for name in own]
        members += map(composer.base.translate, self._used_lists())
        others = list(map(self._stand_in, recipe.stand_ins))

        supplied = {*own, *USED_LISTS, *(each.name for each in recipe.stand_ins)}
        composer.is_deleted = lambda name: name not in supplied and name not in listing.symbols
        composer.base.translate(b" ".join(compile_units(listing) if is_home else described))
        metadata = {name: composer.base.translate(nodes) for name, nodes in _named_metadata(listing, is_home).items()}
        composer.close()
        # Only now is it known what numbered metadata names. That keeps nothing alive, so it is merely declared.
        while unforeseen := dict.fromkeys(name for name in composer.named if name not in supplied):
            supplied.update(unforeseen)
            others += (self._stand_in(StandIn(name, None, False)) for name in unforeseen)
            composer.close()

        comdats = (b"%s = %s" % (group, listing.comdats[group]) for group in self.base.layout["comdats"][self.index])
        preamble = [*(listing.assembly if is_home else ()), *comdats]
        return composer.finish(preamble, [*others, *members], metadata), composer.origins

    def _stand_in(self, stand_in: StandIn) -> bytes:
        if (exporter := stand_in.exporter) not in self.sources and exporter is not None:
            self.sources[exporter] = self.composer.source(*self.supply.output_of(exporter))
        return self.sources[exporter].join(self.supply.piece(stand_in))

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
            lists.append(
                stand_ins.used_list(name, {member: self.base.listing.first_line(member) for member in members})
            )
        return lists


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
