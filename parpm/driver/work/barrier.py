"""The jobs that see the whole module."""

from pathlib import Path

from parpm.driver.jobs import Decide, Link, Merge, Open, Resumption, Split
from parpm.driver.work import debug, splitting
from parpm.driver.work.context import JobContext
from parpm.driver.work.machine import finalise_machine_passes, generate_code
from parpm.llvm.flags import flag_value, is_turned_off
from parpm.llvm.module import open_module
from parpm.llvm.symbols import rename_all
from parpm.passes.planner import KEEP_USE_ORDER
from parpm.passes.runner import Runner
from parpm.plan.steps import Step, may_be_idle
from parpm.shards.boundary.assembly import reads_files
from parpm.shards.boundary.check import check_object
from parpm.shards.boundary.instrumentation import check_instrumentation
from parpm.shards.boundary.liveness import still_kept
from parpm.shards.boundary.uses import Uses
from parpm.shards.elf import read_object
from parpm.shards.ipa.final_attributes import attributes_to_add
from parpm.shards.join.merge import is_untouched, merge
from parpm.shards.join.objects import join_objects
from parpm.shards.text.grammar import without_use_orders
from parpm.shards.text.instructions import all_assembly
from parpm.shards.text.listing import Listing
from parpm.shards.workspace import Workspace, load_base
from parpm.support import typed_files
from parpm.support.diagnostics import OneCoreNotice
from parpm.support.errors import NeedsOnePiece


def merge_shards(job: Merge, context: JobContext) -> Split | None:
    previous, keep_names = Workspace(Path(job.previous)), job.options.keeps_names
    is_as_before = previous.bitcode.exists() and is_untouched(previous, job.stage)
    whole = previous.bitcode.read_bytes() if is_as_before else merge(previous, job.stage)
    with open_module(whole, job.target, context.diagnostics, keep_names=keep_names) as module:
        if not is_as_before:
            rename_all(module, load_base(previous).decision["original_names"])
        runner = context.runner(module, keep_names, job.options.debug_options)
        runner.plugin_state = job.plugin_state
        return advance(job, runner, job.steps, context)


def decide(job: Decide, context: JobContext) -> list[Resumption]:
    workspace = Workspace(Path(job.workspace))
    base = load_base(workspace)
    shards = [typed_files.load(workspace.file(index, "uses"), Uses) for index in range(len(base.layout["shards"]))]
    attributes = attributes_to_add(shards, base.boundary) if job.hands_on_attributes else [[] for _ in shards]
    return list(map(Resumption, still_kept(shards, base.boundary), attributes))


def link_shards(job: Link, context: JobContext) -> None:
    workspace = Workspace(Path(job.workspace))
    base = load_base(workspace)
    objects = [workspace.file(index, "o").read_bytes() for index in range(len(base.layout["shards"]))]
    flags = job.target["flags"]
    has_own_sections = any(flag_value(flags, f"{kind}-sections") is not None for kind in ("function", "data"))
    unique = has_own_sections and is_turned_off(flags, "unique-section-names")
    debug_info = debug.load_for_join(workspace, len(objects), flags) if base.listing.index["has_stubs"] else None
    joined = join_objects(objects, base.boundary, base.layout["lines"], debug_info, unique_sections=unique)
    del objects, debug_info
    check_object(read_object(joined), base.boundary)
    Path(job.output).write_bytes(joined)


def advance(job: Open | Merge, runner: Runner, steps: list[Step], context: JobContext) -> Split | None:
    """Run the barrier that `steps` starts with, and split the module for the stage after it."""
    if len(steps) == 1:
        return finish(job, runner, steps)
    runner.run_on_module(steps[0].groups)
    module, workspace = runner.module, Workspace(Path(job.workspace))
    plugin_state = splitting.plugin_state_for(steps[1:], runner)
    split_options = splitting.split_options_for(steps, runner, plugin_state, job.options)
    if len(steps) > 2 and may_be_idle(steps[1].groups):
        workspace.folder.mkdir(exist_ok=True)
        workspace.bitcode.write_bytes(module.bitcode())
    try:
        program = splitting.analyse_whole(module, split_options, workspace)
        split = splitting.shards_of(program, split_options, plugin_state, workspace, module, context)
        if len(split.shards) > 1:
            context.note_held(len(program.listing.data))
            return split
    except NeedsOnePiece as obstacle:
        module.diagnostics.append(OneCoreNotice.because(str(obstacle)))
    rename_all(module, split_options["original_names"])
    return finish(job, runner, steps[1:])


def finish(job: Open | Merge, runner: Runner, steps: list[Step]) -> Split | None:
    """Run all these steps here, on the module in one piece."""
    runner.plugin_state["unexported"] = []
    runner.run_on_module(groups := [group for step in steps for group in step.groups])
    module, options = runner.module, job.options
    if options.emit == "obj":
        runner.cacheable &= not reads_files(all_assembly(text := module.text()))
        check_instrumentation(Listing.scan(text), module.diagnostics)
    emit = {"obj": module.object_code, "bc": module.bitcode, "ll": module.text}[options.emit]
    output = generate_code(runner, groups, emit)
    finalise_machine_passes(runner, groups)
    if options.emit == "ll" and KEEP_USE_ORDER in module.target["flags"] and KEEP_USE_ORDER not in options.llvm_args:
        output = without_use_orders(output)
    Path(job.output).write_bytes(output)
    return None
