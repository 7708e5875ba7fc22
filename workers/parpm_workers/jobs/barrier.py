"""The jobs that see the whole module."""

from pathlib import Path
from typing import Any

from parpm import packing
from parpm.errors import Diagnostic
from parpm.llvm.module import Module, open_module
from parpm.llvm.process_state import llvm_flags
from parpm.llvm.reading import read_input
from parpm.llvm.symbols import rename_all
from parpm.llvm.target import can_link_shards, choose_target, retarget
from parpm.options import Options
from parpm.passes.planner import make_plan
from parpm.passes.runner import run_on_module
from parpm.pipeline.plan import Step
from parpm.shards.grammar import USED_LISTS
from parpm.shards.link import link
from parpm.shards.liveness import still_shared
from parpm.shards.merge import merge
from parpm.shards.partition import DEFAULT_SHARD_SIZE
from parpm.shards.split import Whole, split
from parpm.shards.summary import used_names
from parpm.shards.workspace import Workspace, load_base
from parpm_workers.job import Job

# Instructions as a front end emits them. Below this, more workers cost more time than they save.
_SMALL_MODULE = 12_000


def open_input(job: Job, diagnostics: list[Diagnostic]) -> dict[str, Any]:
    """Read the input, make its plan, and run the first barrier."""
    options = Options.from_data(job.arguments["options"])
    with llvm_flags():
        inputs = zip(job.arguments["names"], map(Path, job.reads.values()), strict=True)
        module = read_input(inputs, diagnostics, keep_names=options.keeps_names)
        target = choose_target(module, options)
    with llvm_flags(target["flags"]):
        retarget(module, target, options)
        plan = make_plan(options, target["triple"], module.has_debug_info)
    target["flags"] += [*plan.llvm_flags, *options.llvm_args]
    with llvm_flags(target["flags"]):
        module.aim_at(target)
        small = module.instruction_count() <= (options.shard_size or _SMALL_MODULE)
        if not small and options.emit == "obj" and not can_link_shards(target["triple"]):
            diagnostics.append(_serial_notice(f"only ELF on x86-64 and AArch64 is split, not {target['triple']}"))
            small = True
        progress = _finish(job, module, plan.steps, options) if small else _advance(job, module, plan.steps, options)
    return {"target": target, "steps": plan.steps, **progress}


def merge_shards(job: Job, diagnostics: list[Diagnostic]) -> dict[str, Any]:
    """Join the last stage's outputs and run the barrier that follows it."""
    options = Options.from_data(job.arguments["options"])
    previous = Workspace(Path(job.arguments["previous"]))
    text = merge(previous, job.arguments["stage"])
    with open_module(text, job.arguments["target"], diagnostics, keep_names=options.keeps_names) as module:
        rename_all(module, load_base(previous).layout["original_names"])
        return _advance(job, module, job.arguments["steps"], options)


def decide(job: Job, diagnostics: list[Diagnostic]) -> dict[str, Any]:
    workspace = Workspace(Path(job.arguments["workspace"]))
    base = load_base(workspace)
    uses = [packing.load(workspace.file(index, "uses")) for index in range(len(base.layout["shards"]))]
    used = [name for used_list in USED_LISTS for name in used_names(base.listing, used_list)]
    return {"shared": still_shared(uses, base.owner, used)}


def link_shards(job: Job, diagnostics: list[Diagnostic]) -> dict[str, Any]:
    workspace = Workspace(Path(job.arguments["workspace"]))
    layout = load_base(workspace).layout
    objects = [workspace.file(index, "o") for index in range(len(layout["shards"]))]
    link(objects, job.arguments["promoted"], layout["linker_names"], Path(job.writes["output"]))
    return {}


def _advance(job: Job, module: Module, steps: list[Step], options: Options) -> dict[str, Any]:
    """Run the barrier that `steps` starts with, and split the module for the stage after it."""
    if len(steps) == 1:
        return _finish(job, module, steps, options)
    run_on_module(module, steps[0]["segments"])
    workspace = Workspace(Path(job.arguments["workspace"]))
    workspace.folder.mkdir(exist_ok=True)
    size, inlines = options.shard_size or DEFAULT_SHARD_SIZE, steps[1]["kind"] == "inliner"
    shards = split(module, size, inlines=inlines, listing_path=workspace.listing, layout_path=workspace.layout)
    if not isinstance(shards, Whole):
        return {"shards": [{key: shard[key] for key in ("waits_for", "cost", "largest")} for shard in shards]}
    if shards.reason:
        module.diagnostics.append(_serial_notice(shards.reason))
    return _finish(job, module, steps[1:], options)


def _finish(job: Job, module: Module, steps: list[Step], options: Options) -> dict[str, Any]:
    """Run all these steps here, on the module in one piece."""
    run_on_module(module, [segment for step in steps for segment in step["segments"]])
    write = {"obj": module.object_code, "bc": module.bitcode, "ll": module.text}[options.emit]
    Path(job.writes["output"]).write_bytes(write())
    return {"shards": []}


def _serial_notice(reason: str) -> Diagnostic:
    return Diagnostic("note", f"compiling on one core: {reason}")
