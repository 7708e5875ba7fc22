"""Takes a printed module to its shards: in its barrier's job if it is small, and in jobs of their own if not."""

from pathlib import Path
from typing import Any

from parpm import packing
from parpm.errors import Diagnostic
from parpm.shards.boundary.decision import Brief
from parpm.shards.boundary.summary import summarise
from parpm.shards.boundary.survey import count_parts, join_surveys, survey
from parpm.shards.partition.assignment import DEFAULT_SHARD_SIZE
from parpm.shards.split import Layout, lay_out
from parpm.shards.text.listing import Listing
from parpm.shards.workspace import Workspace, load_listing
from parpm_workers.job import Job


def start_split(
    workspace: Workspace, listing: Listing, brief: Brief, diagnostics: list[Diagnostic]
) -> dict[str, Any] | None:
    """The shards, or the number of parts to survey first. None if the module makes only one shard."""
    workspace.folder.mkdir(exist_ok=True)
    if parts := count_parts(listing, brief["shard_size"] or DEFAULT_SHARD_SIZE):
        listing.save(workspace.listing)
        packing.save(workspace.brief, brief)
        return {"parts": parts}
    layout = lay_out(listing, summarise(listing), brief, diagnostics)
    if len(layout["shards"]) == 1:
        return None
    listing.save(workspace.listing)
    return _publish(workspace, layout)


def survey_part(job: Job, diagnostics: list[Diagnostic]) -> dict[str, Any]:
    workspace, part = Workspace(Path(job.arguments["workspace"])), job.arguments["part"]
    workspace.file(part, "survey").write_bytes(survey(load_listing(workspace), part, job.arguments["parts"]))
    return {}


def finish_split(job: Job, diagnostics: list[Diagnostic]) -> dict[str, Any]:
    workspace = Workspace(Path(job.arguments["workspace"]))
    listing = load_listing(workspace)
    surveys = (workspace.file(part, "survey").read_bytes() for part in range(job.arguments["parts"]))
    layout = lay_out(listing, join_surveys(listing, surveys), packing.load(workspace.brief), diagnostics)
    return _publish(workspace, layout)


def _publish(workspace: Workspace, layout: Layout) -> dict[str, Any]:
    packing.save(workspace.layout, layout)
    return {"shards": [{key: shard[key] for key in ("waits_for", "cost", "largest")} for shard in layout["shards"]]}
