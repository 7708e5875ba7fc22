"""The files of one split module, in the folder that its jobs share."""

from collections.abc import Callable
from itertools import count, takewhile
from pathlib import Path
from typing import NamedTuple, TypeVar

from parpm.shards.boundary.decision import Boundary
from parpm.shards.parts import STUBS_SUFFIX
from parpm.shards.split import Layout
from parpm.shards.text.composer import tokens_in_base
from parpm.shards.text.debug_stubs import StubbedPart
from parpm.shards.text.listing import Index, Listing
from parpm.support import typed_files
from parpm_workers import packing

Loaded = TypeVar("Loaded")

_MODULES_KEPT = 16


class Workspace(NamedTuple):
    """A file here is written once, so a worker may keep what it has read."""

    folder: Path

    @property
    def text(self) -> Path:
        """The first part's, and then all parts'."""
        return self.file(0, "part")

    @property
    def index_file(self) -> Path:
        return self.folder / "module.index"

    @property
    def layout(self) -> Path:
        return self.folder / "module.layout"

    @property
    def split_options(self) -> Path:
        return self.folder / "module.split_options"

    @property
    def bitcode(self) -> Path:
        """The module again, if its stage may leave it as it is."""
        return self.folder / "module.bc"

    @property
    def description(self) -> Path:
        """The debug information that no shard has, indexed."""
        return self.folder / "module.description"

    def stubbed_parts(self) -> list[StubbedPart]:
        paths = (self.folder / f"{part}{STUBS_SUFFIX}" for part in count())
        return [typed_files.load(path, StubbedPart) for path in takewhile(Path.exists, paths)]

    def exports(self, shard: int) -> Path:
        return self.file(shard, "exports")

    def offered(self, shard: int) -> Path:
        return self.file(shard, "offered")

    def file(self, shard: int, suffix: str) -> Path:
        return self.folder / f"{shard}.{suffix}"


class Base:
    """The module as it was split."""

    def __init__(self, workspace: Workspace) -> None:
        self.listing = Listing.load(workspace.text, typed_files.load(workspace.index_file, Index))
        self.layout = typed_files.load(workspace.layout, Layout)
        self.decision = self.layout["decision"]
        members = [shard["members"] for shard in self.layout["shards"]]
        self.boundary = Boundary(self.listing, self.decision, members, self.layout["home"])
        self.owner = self.boundary.owner


def kept_while_in_use(load: Callable[[Workspace], Loaded]) -> Callable[[Workspace], Loaded]:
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


@kept_while_in_use
def load_base(workspace: Workspace) -> Base:
    return Base(workspace)


def load_output_listing(workspace: Workspace, shard: int, stage: str) -> Listing:
    return Listing.load(workspace.file(shard, f"{stage}.listing"))


def load_output(workspace: Workspace, shard: int, stage: str) -> tuple[Listing, dict[bytes, bytes]]:
    """What a stage left of a shard, and which of its tokens stand for the whole module's."""
    listing = load_output_listing(workspace, shard, stage)
    return listing, {} if listing.is_empty else tokens_in_base(listing, packing.load(workspace.file(shard, "origins")))
