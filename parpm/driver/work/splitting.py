"""Takes a printed module to its shards: survey its parts, then lay them out."""

from collections.abc import Iterable
from pathlib import Path

from parpm.driver.jobs import LayOut, Outline, Split, Survey
from parpm.driver.work.workshop import Workshop
from parpm.passes.carried import Carried
from parpm.shards.boundary.decision import Brief
from parpm.shards.boundary.survey import Row, count_parts, join_surveys, survey
from parpm.shards.partition.assignment import DEFAULT_SHARD_SIZE
from parpm.shards.split import lay_out
from parpm.shards.text.listing import Listing
from parpm.shards.workspace import Workspace, load_listing
from parpm_workers import packing


def split(workspace: Workspace, listing: Listing, brief: Brief, carried: Carried, shop: Workshop) -> Split | None:
    """A small module is one part, and needs no more jobs. None if it makes only one shard."""
    workspace.folder.mkdir(exist_ok=True)
    listing.save(workspace.listing)
    if parts := count_parts(listing, brief["shard_size"] or DEFAULT_SHARD_SIZE):
        packing.save(workspace.brief, brief)
        return Split([], parts, carried)
    shards = _lay_out(workspace, listing, [survey(listing, 0, 1)], brief, shop)
    return Split(shards, 0, carried) if len(shards) > 1 else None


def survey_part(job: Survey, shop: Workshop) -> None:
    workspace = Workspace(Path(job.workspace))
    packing.save(workspace.file(job.part, "survey"), survey(load_listing(workspace), job.part, job.parts))


def lay_out_parts(job: LayOut, shop: Workshop) -> list[Outline]:
    workspace = Workspace(Path(job.workspace))
    surveys = (packing.load(workspace.file(part, "survey")) for part in range(job.parts))
    return _lay_out(workspace, load_listing(workspace), surveys, packing.load(workspace.brief), shop)


def _lay_out(
    workspace: Workspace, listing: Listing, surveys: Iterable[list[Row]], brief: Brief, shop: Workshop
) -> list[Outline]:
    layout = lay_out(listing, join_surveys(listing, surveys), brief, shop.diagnostics)
    packing.save(workspace.layout, layout)
    return [Outline(shard["waits_for"], shard["cost"], shard["largest"]) for shard in layout["shards"]]
