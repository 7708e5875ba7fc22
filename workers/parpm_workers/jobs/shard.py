"""The jobs that see one shard."""

from pathlib import Path
from typing import Any

from parpm import packing
from parpm.errors import Diagnostic
from parpm.llvm.module import open_module
from parpm.passes.runner import run_on_shard
from parpm.shards.emit import Boundary, emit_shard
from parpm.shards.extract import extract
from parpm.shards.grammar import unescape
from parpm.shards.listing import Listing
from parpm.shards.liveness import find_uses, remaining_size
from parpm.shards.resume import resume
from parpm.shards.workspace import Workspace, load_base
from parpm_workers.job import Job


def extract_shard(job: Job, diagnostics: list[Diagnostic]) -> dict[str, Any]:
    workspace, index = Workspace(Path(job.arguments["workspace"])), job.arguments["shard"]
    extracted = extract(workspace, index, job.arguments["stage"])
    Path(job.writes["text"]).write_bytes(extracted.text)
    packing.save(workspace.file(index, "origins"), extracted.origins)
    shared = load_base(workspace).layout["shards"][index]["shared"]
    return {"imports": extracted.imports, "boundary": _boundary(workspace, shared, extracted.foreign)}


def resume_shard(job: Job, diagnostics: list[Diagnostic]) -> dict[str, Any]:
    workspace, shared = Workspace(Path(job.arguments["workspace"])), job.arguments["shared"]
    resumed = resume(workspace, job.arguments["shard"], job.arguments["stage"], shared)
    Path(job.writes["text"]).write_bytes(resumed.text)
    return {"imports": [], "boundary": _boundary(workspace, shared, resumed.foreign)}


def optimise_shard(job: Job, diagnostics: list[Diagnostic]) -> dict[str, Any]:
    """Run a stage's passes, then write either the object or the listing that later jobs read."""
    arguments, text = job.arguments, Path(job.reads["text"]).read_bytes()
    with open_module(text, arguments["target"], diagnostics, keep_names=arguments["keep_names"]) as module:
        run_on_shard(module, arguments["segments"], [unescape(name) for name in arguments["imports"]])
        if "object" in job.writes:
            code, promoted = emit_shard(module, arguments["boundary"])
            Path(job.writes["object"]).write_bytes(code)
            return {"promoted": promoted}
        listing = Listing.scan(module.text())
    listing.save(Path(job.writes["listing"]))
    if "uses" in job.writes:
        packing.save(Path(job.writes["uses"]), find_uses(listing))
    return {"size": remaining_size(listing)}


def _boundary(workspace: Workspace, shared: list[bytes], foreign: list[bytes]) -> Boundary:
    bound_locally = load_base(workspace).bound_locally
    return {"shared": shared, "aliased": [name for name in (*shared, *foreign) if name in bound_locally]}
