"""All that is on offer to the shards of one split module, from the module itself and from finished shards."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

from parpm.shards.boundary import imports
from parpm.shards.extract.offers import Exports, original_declaration, original_definition
from parpm.shards.text.composer import tokens_in_base
from parpm.shards.text.listing import Listing
from parpm.shards.text.tokens import Piece
from parpm.shards.workspace import Workspace, kept_while_in_use, load_base
from parpm.support import typed_files
from parpm_workers import packing

_EXPORTERS_KEPT = 256


class StandIn(NamedTuple):
    name: bytes
    exporter: int | None
    """The shard whose output it comes from. None for the module as it was split."""
    is_definition: bool


class OnOffer(NamedTuple):
    reach: int = 0
    """A shard takes the definition if it is at most this many references away."""
    names: Sequence[bytes] = ()
    in_metadata: Sequence[bytes] = ()
    is_optimised_function: bool = False


_ONLY_DECLARED = OnOffer()


class Supply:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self.base = workspace, load_base(workspace)
        self.names = list(self.base.listing.symbols)
        self.exports = lru_cache(_EXPORTERS_KEPT)(lambda shard: typed_files.load(workspace.exports(shard), Exports))
        self._on_offer: dict[tuple[bytes, int | None], OnOffer] = {}
        self._originals: dict[StandIn, Piece] = {}

    @cached_property
    def exporters(self) -> set[int]:
        return {other for shard in self.base.layout["shards"] for other in shard["waits_for"]}

    @cached_property
    def finished_before(self) -> list[int]:
        """For each shard, as a bit set, the shards that it waits for directly or not."""
        masks: list[int] = []
        for shard in self.base.layout["shards"]:
            mask = 0
            for other in shard["waits_for"]:
                mask |= masks[other] | 1 << other
            masks.append(mask)
        return masks

    def definition(self, name: bytes, exporter: int | None) -> OnOffer:
        if (known := self._on_offer.get((name, exporter))) is None:
            found = self._original(name) if exporter is None else self._optimised(name, exporter)
            known = self._on_offer[name, exporter] = found
        return known

    def piece(self, stand_in: StandIn) -> Piece:
        name, exporter, is_definition = stand_in
        if exporter is not None:
            offer = self.exports(exporter).offers[name]
            return offer.definition if is_definition else offer.declaration
        if (piece := self._originals.get(stand_in)) is None:
            form = original_definition if is_definition else original_declaration
            piece = self._originals[stand_in] = form(self.base.boundary, name)
        return piece

    def output_of(self, exporter: int) -> tuple[Listing, dict[bytes, bytes]]:
        """What the tokens of its offers stand for, and which of them the whole module has too."""
        listing = Listing(self.exports(exporter).nodes, self.exports(exporter).tokens)
        if self.base.decision["naming"].types:
            return listing, {}
        return listing, tokens_in_base(listing, packing.load(self._workspace.file(exporter, "origins")))

    def _original(self, name: bytes) -> OnOffer:
        if (known := self.base.layout["named_by_symbol"].get(name)) is None:
            return _ONLY_DECLARED
        reach, named = known
        names, in_metadata = ([self.names[position] for position in positions] for positions in named)
        return OnOffer(reach, [other for other in names if other != name], in_metadata)

    def _optimised(self, name: bytes, exporter: int) -> OnOffer:
        boundary, exports = self.base.boundary, self.exports(exporter)
        if (body := exports.offers[name].body) is None or imports.refusal(boundary, name, body, exports.defined):
            return _ONLY_DECLARED
        reach = imports.optimised_reach(body, boundary.view(name))
        return OnOffer(reach, body.names, body.in_metadata, body.weight is not None)


@kept_while_in_use
def load_supply(workspace: Workspace) -> Supply:
    return Supply(workspace)
