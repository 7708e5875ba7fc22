"""Writes one shard as a module of its own: its members, and a stand-in for all else that they name."""

from typing import NamedTuple

from parpm.shards.extract.recipe import Recipe
from parpm.shards.extract.supply import StandIn, Supply
from parpm.shards.text import stand_ins
from parpm.shards.text.composer import Composer, Origins, Source
from parpm.shards.text.grammar import USED_LISTS, with_unnamed_address


class Extracted(NamedTuple):
    text: bytes
    origins: Origins
    follows_from_recipe: bool
    """False if it also depends on numbered tokens, or on whether the module has a symbol that metadata names."""


def extract(supply: Supply, index: int, recipe: Recipe) -> Extracted:
    return _Extraction(supply, index).run(recipe)


class _Extraction:
    def __init__(self, supply: Supply, index: int) -> None:
        self.supply, self.base = supply, supply.base
        self.composer = Composer(self.base.listing, for_shard=True, exports=index in supply.exporters)
        self.composer.renumbers_types = not self.base.decision["keeps_type_names"]
        self.composer.types_are_named_by_content = self.base.decision["naming"].types
        self.sources: dict[int | None, Source] = {None: self.composer.base}

    def run(self, recipe: Recipe) -> Extracted:
        listing, composer, around = self.base.listing, self.composer, recipe.surroundings
        first_lines = {name: with_unnamed_address(listing.first_line(name)) for name in recipe.unused_addresses}
        members = [composer.base.join(listing.piece(name, first_lines.get(name))) for name in recipe.members]
        for name, used in around.used.items():
            members.append(stand_ins.used_list(name, {member: listing.first_line(member) for member in used}))
        others = list(map(self._stand_in, recipe.stand_ins))

        supplied = {*recipe.members, *USED_LISTS, *(each.name for each in recipe.stand_ins)}
        composer.is_deleted = lambda name: name not in supplied and name not in listing.symbols
        metadata = {name: composer.base.translate(nodes) for name, nodes in around.metadata.items()}
        composer.close()
        # Only now is it known what numbered metadata names. That keeps nothing alive, so it is merely declared.
        while unforeseen := dict.fromkeys(name for name in composer.named if name not in supplied):
            supplied.update(unforeseen)
            others += (self._stand_in(StandIn(name, None, False)) for name in unforeseen)
            composer.close()

        text = composer.finish([*around.settings, *around.assembly, *around.comdats], [*others, *members], metadata)
        is_foreseen = len(others) == len(recipe.stand_ins) and not composer.has_lost_a_symbol
        return Extracted(text, composer.origins, is_foreseen and composer.types_are_named_by_content)

    def _stand_in(self, stand_in: StandIn) -> bytes:
        if (exporter := stand_in.exporter) not in self.sources and exporter is not None:
            self.sources[exporter] = self.composer.source(*self.supply.output_of(exporter))
        return self.sources[exporter].join(self.supply.piece(stand_in))
