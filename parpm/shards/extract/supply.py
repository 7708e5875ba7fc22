"""All that is on offer to the shards of one split module, from the module itself and from finished shards."""

from collections.abc import Sequence
from functools import cached_property, lru_cache, partial
from typing import NamedTuple

import msgspec

from parpm.shards.boundary import imports
from parpm.shards.extract.exported_text import SavedText
from parpm.shards.extract.offers import Exports, original_declaration, original_definition
from parpm.shards.text.composer import tokens_in_base
from parpm.shards.text.listing import Listing
from parpm.shards.text.metadata import FLAGS, UNITS, as_list, module_flags
from parpm.shards.text.tokens import Piece, digest_of
from parpm.shards.vocabulary import MODULE_FLAGS, NAMED_METADATA, Rule
from parpm.shards.workspace import Workspace, kept_while_in_use, load_base
from parpm.support import typed_files
from parpm_workers import packing

_EXPORTERS_KEPT = 256


class StandIn(msgspec.Struct, frozen=True, gc=False):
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
        self._text = lru_cache(_EXPORTERS_KEPT)(partial(_load_text, workspace, {}))
        self._digests: dict[StandIn, bytes] = {}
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

    @cached_property
    def metadata_of_home(self) -> dict[bytes, bytes]:
        """The home shard's named metadata, except the compile units, which the composer lists itself."""
        return {name: nodes for name, nodes in self.base.listing.named_metadata.items() if name != UNITS}

    @cached_property
    def metadata_of_others(self) -> dict[bytes, bytes]:
        named = self.metadata_of_home.items()
        metadata = {name: nodes for name, nodes in named if NAMED_METADATA.rule(name[1:]) is not Rule.HOME}
        if FLAGS in metadata:
            flags = module_flags(self.base.listing).items()
            metadata[FLAGS] = as_list([node for node, (name, _) in flags if MODULE_FLAGS.rule(name) is not Rule.HOME])
        return metadata

    def definition(self, name: bytes, exporter: int | None) -> OnOffer:
        if (known := self._on_offer.get((name, exporter))) is None:
            found = self._original(name) if exporter is None else self._optimised(name, exporter)
            known = self._on_offer[name, exporter] = found
        return known

    def piece(self, stand_in: StandIn) -> Piece:
        name, exporter, is_definition = stand_in.name, stand_in.exporter, stand_in.is_definition
        if exporter is not None:
            return self._text(exporter).piece(self.digest(stand_in))
        if (piece := self._originals.get(stand_in)) is None:
            form = original_definition if is_definition else original_declaration
            piece = self._originals[stand_in] = form(self.base.boundary, name)
        return piece

    def digest(self, stand_in: StandIn) -> bytes:
        """Equal digests mean equal pieces."""
        name, exporter, is_definition = stand_in.name, stand_in.exporter, stand_in.is_definition
        if exporter is not None:
            offer = self.exports(exporter).offers[name]
            return offer.definition if is_definition else offer.declaration
        if (digest := self._digests.get(stand_in)) is None:
            listing, view = self.base.listing, self.base.boundary.view(name)
            # A declaration must not change with the body or the value that it leaves out.
            made_of = listing.digest(name) + listing.edits(name) if is_definition else self.piece(stand_in).lexed
            digest = self._digests[stand_in] = digest_of((b"%d" % view if is_definition else b"-") + made_of)
        return digest

    def output_of(self, exporter: int) -> tuple[Listing, dict[bytes, bytes]]:
        """What the tokens of its offers stand for, and which of them the whole module has too."""
        listing = Listing(self._text(exporter).nodes, self._text(exporter).tokens)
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
        owner = imports.Exporter(
            exporter, exporter == boundary.home and boundary.decision["home_has_assembly"], exports.defined
        )
        body, view = exports.offers[name].body, boundary.view(name)
        if body is None or imports.refusal(body, view, owner, boundary.owner, boundary.confined):
            return _ONLY_DECLARED
        reach = imports.optimised_reach(body, view)
        return OnOffer(reach, body.names, body.in_metadata, body.weight is not None)


def _load_text(workspace: Workspace, all_nodes: dict[bytes, bytes], exporter: int) -> SavedText:
    """Nodes that are named by their content are the same in every exporter, so one table serves all."""
    text = SavedText(workspace.offered(exporter))
    all_nodes |= text.tokens["nodes"]
    text.tokens["nodes"] = all_nodes
    return text


@kept_while_in_use
def load_supply(workspace: Workspace) -> Supply:
    return Supply(workspace)
