"""The jobs that see one shard."""

from pathlib import Path
from typing import Any

from parpm import packing
from parpm.errors import Diagnostic
from parpm.llvm.module import open_module
from parpm.llvm.symbols import find_functions, hollow_out
from parpm.shards.assembly import reads_files
from parpm.shards.emit import Boundary, emit_shard
from parpm.shards.extract import extract
from parpm.shards.grammar import unescape
from parpm.shards.listing import Listing
from parpm.shards.liveness import find_uses, remaining_size
from parpm.shards.resume import resume
from parpm.shards.workspace import Workspace, load_base
from parpm_workers.job import Job
from parpm_workers.jobs.runners import plugins_of, runner_for


def extract_shard(job: Job, diagnostics: list[Diagnostic]) -> dict[str, Any]:
    workspace, index = Workspace(Path(job.arguments["workspace"])), job.arguments["shard"]
    extracted = extract(workspace, index, job.arguments["stage"])
    Path(job.writes["text"]).write_bytes(extracted.text)
    packing.save(workspace.file(index, "origins"), extracted.origins)
    shared = load_base(workspace).layout["shards"][index]["shared"]
    return {
        "imports": extracted.imports,
        "acyclic_imports": extracted.acyclic_imports,
        "boundary": _boundary(workspace, shared, extracted.foreign),
        "user_names": _user_names(job, workspace, extracted.foreign),
    }


def resume_shard(job: Job, diagnostics: list[Diagnostic]) -> dict[str, Any]:
    workspace, shared = Workspace(Path(job.arguments["workspace"])), job.arguments["shared"]
    resumed = resume(workspace, job.arguments["shard"], job.arguments["stage"], shared)
    Path(job.writes["text"]).write_bytes(resumed.text)
    return {
        "imports": [],
        "acyclic_imports": [],
        "boundary": _boundary(workspace, shared, resumed.foreign),
        "user_names": _user_names(job, workspace, resumed.foreign),
    }


def optimise_shard(job: Job, diagnostics: list[Diagnostic]) -> dict[str, Any]:
    """Run a stage's passes, then write either the object or the listing that later jobs read."""
    arguments, text = job.arguments, Path(job.reads["text"]).read_bytes()
    with open_module(text, arguments["target"], diagnostics, keep_names=arguments["keep_names"]) as module:
        runner = runner_for(job, module, plugins_of(job), arguments["keep_names"], arguments["debugging"])
        imports, acyclic = (list(map(unescape, arguments[key])) for key in ("imports", "acyclic_imports"))
        runner.run_on_shard(arguments["segments"], imports, acyclic)
        if "object" in job.writes:
            # A plugin's pass may have added the assembly.
            runner.cacheable &= not reads_files(runner.module.text() if runner.plugins else text)
        module, outcome = runner.module, {**runner.outcome(), "reports": runner.carried["reports"]}
        if "object" in job.writes:
            code, promoted = emit_shard(module, arguments["boundary"])
            Path(job.writes["object"]).write_bytes(code)
            return {"promoted": promoted, **outcome}
        # Nothing reads these copies again, and they can outweigh the shard's own code.
        hollow_out(module, find_functions(module, imports))
        listing = Listing.scan(module.text())
    listing.save(Path(job.writes["listing"]))
    if "uses" in job.writes:
        packing.save(Path(job.writes["uses"]), find_uses(listing))
    return {"size": remaining_size(listing), **outcome}


def _user_names(job: Job, workspace: Workspace, foreign: list[bytes]) -> dict[bytes, bytes]:
    if not job.arguments["user_names"]:
        return {}
    layout = load_base(workspace).layout
    originals, members = layout["original_names"], layout["shards"][job.arguments["shard"]]["members"]
    return {name: originals[name] for name in (*members, *foreign) if name in originals}


def _boundary(workspace: Workspace, shared: list[bytes], foreign: list[bytes]) -> Boundary:
    bound_locally = load_base(workspace).bound_locally
    return {"shared": shared, "aliased": [name for name in (*shared, *foreign) if name in bound_locally]}
