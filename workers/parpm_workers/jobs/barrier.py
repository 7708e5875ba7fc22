"""The jobs that see the whole module."""

import re
from itertools import takewhile
from pathlib import Path
from typing import Any

from parpm import packing
from parpm.errors import Diagnostic, serial_notice
from parpm.llvm.flags import is_turned_off
from parpm.llvm.module import is_bitcode, open_module
from parpm.llvm.process_state import llvm_flags
from parpm.llvm.reading import read_input
from parpm.llvm.symbols import rename_all
from parpm.llvm.target import can_link_shards, choose_target, retarget
from parpm.options import Options
from parpm.passes.planner import KEEP_USE_ORDER, Plan, make_plan
from parpm.passes.run_state import Carried, nothing_carried
from parpm.passes.runner import Runner
from parpm.pipeline.plan import Step
from parpm.shards.boundary.assembly import reads_files
from parpm.shards.boundary.check import Mismatch, check_object
from parpm.shards.boundary.decision import Brief
from parpm.shards.boundary.liveness import still_kept
from parpm.shards.boundary.obstacles import obstacle
from parpm.shards.elf import UnknownFormat, read_object
from parpm.shards.join.merge import merge
from parpm.shards.join.objects import join_objects
from parpm.shards.split import list_module
from parpm.shards.text.instructions import all_assembly
from parpm.shards.workspace import Workspace, load_base
from parpm_workers.job import Job
from parpm_workers.jobs.runners import plugins_of, runner_for
from parpm_workers.jobs.splitting import start_split

# Instructions as a front end emits them. Below this, more workers cost more time than they save.
_SMALL_MODULE = 12_000
_USE_ORDER = re.compile(rb"\n\n?(?:; uselistorder directives| *uselistorder(?:_bb)? .*)")


def open_input(job: Job, diagnostics: list[Diagnostic]) -> dict[str, Any]:
    """Read the input, make its plan, and run the first barrier."""
    options = Options.from_data(job.arguments["options"])
    plugins = plugins_of(job)
    with llvm_flags():
        inputs = ((name, Path(job.reads[str(number)])) for number, name in enumerate(job.arguments["names"]))
        module = read_input(inputs, diagnostics, keep_names=options.keeps_names or plugins is not None)
        if plugins and not options.keeps_names:
            from parpm.llvm.ir.session import discard_new_names

            # Python passes see the input's names, without the cost of those that LLVM's passes would add.
            discard_new_names(module)
        target = choose_target(module, options)
    with open(job.reads["0"], "rb") as first:
        from_bitcode = is_bitcode(first.read(4))
    with llvm_flags(target["flags"]):
        retarget(module, target, options)
        plan = make_plan(options, target["triple"], module.has_debug_info, plugins, from_bitcode=from_bitcode)
    _announce(plan, options, diagnostics)
    target["flags"] += [*plan.llvm_flags, *options.llvm_args]
    with llvm_flags(target["flags"]):
        module.aim_at(target)
        small = job.arguments["whole"] or module.instruction_count() <= (options.shard_size or _SMALL_MODULE)
        if not small and options.emit == "obj" and not can_link_shards(target["triple"]):
            diagnostics.append(serial_notice(f"only 64-bit ELF on x86-64 and AArch64 is split, not {target['triple']}"))
            small = True
        runner = runner_for(job, module, plugins, options.keeps_names, options.debugging)
        progress = (_finish if small else _advance)(job, runner, plan.steps, options)
    return {"target": target, "steps": plan.steps, **progress}


def merge_shards(job: Job, diagnostics: list[Diagnostic]) -> dict[str, Any]:
    """Join the last stage's outputs and run the barrier that follows it."""
    options = Options.from_data(job.arguments["options"])
    previous = Workspace(Path(job.arguments["previous"]))
    text = merge(previous, job.arguments["stage"])
    with open_module(text, job.arguments["target"], diagnostics, keep_names=options.keeps_names) as module:
        rename_all(module, load_base(previous).decision["original_names"])
        runner = runner_for(job, module, plugins_of(job), options.keeps_names, options.debugging)
        return _advance(job, runner, job.arguments["steps"], options)


def decide(job: Job, diagnostics: list[Diagnostic]) -> dict[str, Any]:
    workspace = Workspace(Path(job.arguments["workspace"]))
    base = load_base(workspace)
    uses = [packing.load(workspace.file(index, "uses")) for index in range(len(base.layout["shards"]))]
    return {"kept": still_kept(uses, base.boundary)}


def link_shards(job: Job, diagnostics: list[Diagnostic]) -> dict[str, Any]:
    """Write the object, or say why the module must be compiled in one piece after all."""
    workspace = Workspace(Path(job.arguments["workspace"]))
    base = load_base(workspace)
    objects = [workspace.file(index, "o").read_bytes() for index in range(len(base.layout["shards"]))]
    unique = is_turned_off(job.arguments["target"]["flags"], "unique-section-names")
    try:
        joined = join_objects(objects, base.boundary, unique_sections=unique)
        check_object(read_object(joined), base.boundary)
    except UnknownFormat as unknown:
        return {"obstacle": f"parpm cannot join {unknown}"}
    except Mismatch as mismatch:
        return {"mismatch": str(mismatch)}
    Path(job.writes["output"]).write_bytes(joined)
    return {}


def _advance(job: Job, runner: Runner, steps: list[Step], options: Options) -> dict[str, Any]:
    """Run the barrier that `steps` starts with, and split the module for the stage after it."""
    if len(steps) == 1:
        return _finish(job, runner, steps, options)
    runner.run_on_module(steps[0]["segments"])
    module, carried = runner.module, _carried_into(steps[1:], runner)
    listing, original_names, assembly = list_module(module)
    if reason := obstacle(listing, assembly):
        module.diagnostics.append(serial_notice(reason))
    else:
        brief = Brief(
            original_names=original_names,
            assembly=assembly,
            shard_size=options.shard_size,
            inlines=steps[1]["kind"] == "inliner",
            everywhere=[name for names in carried["shared"].values() for name in names],
            generates_code=all(step["kind"] != "barrier" for step in steps[1:]),
            is_pic="-relocation-model=pic" in module.target["flags"],
        )
        if split := start_split(Workspace(Path(job.arguments["workspace"])), listing, brief, module.diagnostics):
            return {**split, "carried": carried, **runner.outcome()}
    rename_all(module, original_names)
    return _finish(job, runner, steps[1:], options)


def _finish(job: Job, runner: Runner, steps: list[Step], options: Options) -> dict[str, Any]:
    """Run all these steps here, on the module in one piece."""
    runner.carried["unexported"] = []
    runner.run_on_module([segment for step in steps for segment in step["segments"]])
    module = runner.module
    if options.emit == "obj":
        runner.cacheable &= not reads_files(all_assembly(module.text()))
    output = {"obj": module.object_code, "bc": module.bitcode, "ll": module.text}[options.emit]()
    if options.emit == "ll" and KEEP_USE_ORDER in module.target["flags"] and KEEP_USE_ORDER not in options.llvm_args:
        output = _USE_ORDER.sub(b"", output)
    Path(job.writes["output"]).write_bytes(output)
    return {"shards": [], **runner.outcome()}


def _carried_into(steps: list[Step], runner: Runner) -> Carried:
    """What the Python passes in the stages up to the next barrier need."""
    stages = takewhile(lambda step: step["kind"] != "barrier", steps)
    slots = [slot for stage in stages for segment in stage["segments"] for slot in segment.get("slots", ())]
    if not slots:
        return nothing_carried()
    from parpm.llvm.ir.module import unexported_names

    states, shared = runner.carried["states"], runner.carried["shared"]
    return Carried(
        states={slot: states[slot] for slot in slots if slot in states},
        shared={slot: shared[slot] for slot in slots if slot in shared},
        reports={},
        unexported=unexported_names(runner.module),
    )


def _announce(plan: Plan, options: Options, diagnostics: list[Diagnostic]) -> None:
    diagnostics += [Diagnostic("note", note) for note in plan.notes]
    if options.debug_pass:
        diagnostics.append(Diagnostic("output", f"Pass arguments: {plan.arguments}\n"))
    if options.debug_pass not in (None, "arguments"):
        from parpm.pipeline.description import as_text, describe

        diagnostics.append(Diagnostic("output", as_text(describe(plan.steps, plan.arguments, plan.registry))))
