"""The jobs that see one shard."""

from pathlib import Path
from typing import Any

from parpm import packing
from parpm.errors import Diagnostic
from parpm.llvm.module import open_module
from parpm.llvm.symbols import find_functions, hollow_out
from parpm.shards.boundary.assembly import reads_files
from parpm.shards.boundary.liveness import find_uses, remaining_size
from parpm.shards.extract.extraction import extract
from parpm.shards.extract.resume import resume
from parpm.shards.join.emit import Emission, emit_shard
from parpm.shards.text.grammar import unescape
from parpm.shards.text.instructions import all_assembly
from parpm.shards.text.listing import Listing
from parpm.shards.workspace import Workspace, load_base
from parpm_workers.job import Job
from parpm_workers.jobs.runners import plugins_of, runner_for


def extract_shard(job: Job, diagnostics: list[Diagnostic]) -> dict[str, Any]:
    workspace, index = Workspace(Path(job.arguments["workspace"])), job.arguments["shard"]
    extracted = extract(workspace, index, job.arguments["stage"])
    Path(job.writes["text"]).write_bytes(extracted.text)
    packing.save(workspace.file(index, "origins"), extracted.origins)
    return {
        "imports": extracted.imports,
        "acyclic_imports": extracted.acyclic_imports,
        "emission": _emission(workspace, index, load_base(workspace).decision["kept"][index]),
        "user_names": _user_names(job, workspace, extracted.foreign),
    }


def resume_shard(job: Job, diagnostics: list[Diagnostic]) -> dict[str, Any]:
    workspace, index, kept = Workspace(Path(job.arguments["workspace"])), job.arguments["shard"], job.arguments["kept"]
    resumed = resume(workspace, index, job.arguments["stage"], kept)
    Path(job.writes["text"]).write_bytes(resumed.text)
    return {
        "imports": [],
        "acyclic_imports": [],
        "emission": _emission(workspace, index, kept),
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
            runner.cacheable &= not reads_files(all_assembly(runner.module.text() if runner.plugins else text))
        module, outcome = runner.module, {**runner.outcome(), "reports": runner.carried["reports"]}
        if "object" in job.writes:
            Path(job.writes["object"]).write_bytes(emit_shard(module, arguments["emission"]))
            return outcome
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
    base = load_base(workspace)
    originals, members = base.decision["original_names"], base.layout["shards"][job.arguments["shard"]]["members"]
    return {name: originals[name] for name in (*members, *foreign) if name in originals}


def _emission(workspace: Workspace, index: int, kept: list[bytes]) -> Emission:
    boundary = load_base(workspace).boundary
    return {"kept": kept, "questions": boundary.decision["redirected"] if index == boundary.home else []}
