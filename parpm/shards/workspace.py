"""The files of one split module, in the folder that its jobs share."""

from collections.abc import Callable, Collection
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import NamedTuple, TypeVar

from parpm.shards.boundary.decision import Boundary
from parpm.shards.split import Layout
from parpm.shards.text.composer import Tokens, tokens_in_base
from parpm.shards.text.listing import Listing
from parpm.shards.text.positions import Positions
from parpm_workers import packing

Loaded = TypeVar("Loaded")

_MODULES_KEPT, _DONORS_KEPT = 16, 256


class Workspace(NamedTuple):
    """A file here is written once, so a worker may keep what it has read."""

    folder: Path

    @property
    def listing(self) -> Path:
        return self.folder / "module.listing"

    @property
    def layout(self) -> Path:
        return self.folder / "module.layout"

    @property
    def brief(self) -> Path:
        return self.folder / "module.brief"

    @property
    def bitcode(self) -> Path:
        """The module again, if its stage may leave it as it is."""
        return self.folder / "module.bc"

    def file(self, shard: int, suffix: str) -> Path:
        return self.folder / f"{shard}.{suffix}"


class Offer(NamedTuple):
    """A symbol's stand-ins."""

    declaration: Tokens
    definition: Tokens = ()
    reach: int = 0
    """A shard takes the definition if it is at most this many references away."""
    names: Collection[bytes] = ()
    """The other symbols that the definition names."""


class Base:
    """The module as it was split."""

    def __init__(self, workspace: Workspace) -> None:
        self.listing = load_listing(workspace)
        self.layout: Layout = packing.load(workspace.layout)
        self.decision = self.layout["decision"]
        members = [shard["members"] for shard in self.layout["shards"]]
        self.boundary = Boundary(self.listing, self.decision, members, self.layout["home"])
        self.owner = self.boundary.owner
        self.donors = {other for shard in self.layout["shards"] for other in shard["waits_for"]}
        self.original_offers: dict[bytes, Offer] = {}
        self.optimised_offers: dict[bytes, Offer | None] = {}
        self.donor_output = lru_cache(_DONORS_KEPT)(partial(load_output, workspace))

    def forget_offers(self) -> None:
        """Once every shard has been extracted. They grow to about the size of the module."""
        self.original_offers.clear()
        self.optimised_offers.clear()
        self.donor_output.cache_clear()

    @cached_property
    def positions(self) -> Positions | None:
        return Positions(self.listing, pieces) if (pieces := self.decision["pieces"]) else None

    @cached_property
    def finished_before(self) -> list[int]:
        """For each shard, as a bit set, the shards that it waits for directly or not."""
        masks: list[int] = []
        for shard in self.layout["shards"]:
            mask = 0
            for other in shard["waits_for"]:
                mask |= masks[other] | 1 << other
            masks.append(mask)
        return masks


def _kept_while_in_use(load: Callable[[Workspace], Loaded]) -> Callable[[Workspace], Loaded]:
    """Compiles take turns on a worker, so it keeps several modules, and lets go of those whose compile has ended."""
    kept: dict[Workspace, Loaded] = {}

    def recall(workspace: Workspace) -> Loaded:
        if (loaded := kept.get(workspace)) is None:
            for age, other in enumerate(reversed(list(kept)), 1):
                if age >= _MODULES_KEPT or not other.folder.exists():
                    kept.pop(other, None)
            loaded = kept[workspace] = load(workspace)
        return loaded

    return recall


@_kept_while_in_use
def load_listing(workspace: Workspace) -> Listing:
    return Listing.load(workspace.listing)


@_kept_while_in_use
def load_base(workspace: Workspace) -> Base:
    return Base(workspace)


def load_output_listing(workspace: Workspace, shard: int, stage: str) -> Listing:
    return Listing.load(workspace.file(shard, f"{stage}.listing"))


def load_output(workspace: Workspace, shard: int, stage: str) -> tuple[Listing, dict[bytes, bytes]]:
    """What a stage left of a shard, and which of its tokens stand for the whole module's."""
    listing = load_output_listing(workspace, shard, stage)
    return listing, {} if listing.is_empty else tokens_in_base(listing, packing.load(workspace.file(shard, "origins")))
