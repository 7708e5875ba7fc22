"""The jobs that see the whole module."""

from itertools import takewhile
from pathlib import Path

from parpm.driver.jobs import Decide, Link, Merge, Open, Opened, Split
from parpm.driver.work.machine import finalise_machine_passes, generate_code
from parpm.driver.work.splitting import split
from parpm.driver.work.workshop import Workshop
from parpm.llvm.flags import Target, is_turned_off
from parpm.llvm.lasting_flags import counting, lasting
from parpm.llvm.module import open_module
from parpm.llvm.process_state import llvm_flags
from parpm.llvm.producer import is_bitcode
from parpm.llvm.reading import read_input
from parpm.llvm.symbols import find_all, rename_all
from parpm.llvm.target import can_link_shards, choose_target, retarget
from parpm.options import Aids, Options
from parpm.passes.carried import Carried, nothing_carried
from parpm.passes.own_passes import unoptimised_share
from parpm.passes.planner import KEEP_USE_ORDER, Plan, make_plan
from parpm.passes.runner import Runner
from parpm.plan.departures import Traits
from parpm.plan.description import as_text, describe
from parpm.plan.steps import Step, may_be_idle
from parpm.shards.boundary.assembly import reads_files
from parpm.shards.boundary.check import check_object
from parpm.shards.boundary.decision import Brief
from parpm.shards.boundary.instrumentation import has_unlowered_counters, missing_instrumentation
from parpm.shards.boundary.liveness import still_kept
from parpm.shards.boundary.obstacles import obstacle
from parpm.shards.elf import read_object
from parpm.shards.join.merge import is_untouched, merge
from parpm.shards.join.objects import join_objects
from parpm.shards.split import list_module
from parpm.shards.text.grammar import without_use_orders
from parpm.shards.text.instructions import all_assembly
from parpm.shards.text.listing import Listing
from parpm.shards.workspace import Workspace, load_base
from parpm.support.diagnostics import Diagnostic, OneCoreNotice
from parpm.support.errors import ParpmError
from parpm_workers import packing

# Instructions as a front end emits them. Below this, more workers cost more time than they save.
_SMALL_MODULE = 12_000
# Bytes. A new worker starts sooner than such a module is freed, and the allocator would keep the memory.
_LARGE_LISTING = 10 << 20
_TYPE_TESTS = (
    *(b"llvm.type.test", b"llvm.public.type.test", b"llvm.icall.branch.funnel"),
    *(b"llvm.type.checked.load", b"llvm.type.checked.load.relative"),
)


def open_input(job: Open, shop: Workshop) -> Opened:
    options, plugins, diagnostics = job.options, shop.plugins, shop.diagnostics
    with llvm_flags():
        inputs = ((name, Path(path)) for path, name in job.inputs.items())
        keep_names = options.keeps_names or plugins is not None
        module = read_input(inputs, diagnostics, keep_names=keep_names, verify=options.verify_input)
        if plugins and not options.keeps_names:
            # Python passes see the input's names, without the cost of those that LLVM's passes would add.
            plugins.discard_new_names(module)
        target = choose_target(module, options)
    with open(next(iter(job.inputs)), "rb") as first:
        from_bitcode = is_bitcode(first.read(4))
    with llvm_flags(target["flags"]):
        retarget(module, target, options)
        unoptimised = unoptimised_share(module) if "rust-lto" in (options.passes or "") else 0
        traits = Traits(target["triple"], module.has_debug_info, bool(find_all(module, _TYPE_TESTS)), unoptimised)
        plan = make_plan(options, traits, plugins, from_bitcode=from_bitcode)
    _announce(plan, options, diagnostics)
    target["flags"] += [*plan.llvm_flags, *options.llvm_args]
    with llvm_flags(target["flags"]):
        module.aim_at(target)
        small = job.whole or module.instruction_count() <= (options.shard_size or _SMALL_MODULE)
        if not small and (reason := _reason_for_one_piece(options, target)):
            diagnostics.append(OneCoreNotice.because(reason))
            small = True
        runner = shop.runner(module, options.keeps_names, Aids(**options.debugging))
        made = _finish(job, runner, plan.steps) if small else _advance(job, runner, plan.steps, shop)
    return Opened(target, plan.steps, made)


def _reason_for_one_piece(options: Options, target: Target) -> str | None:
    if options.emit == "obj" and not can_link_shards(target["triple"]):
        return f"only 64-bit ELF on x86-64 and AArch64 is split, not {target['triple']}"
    if flags := counting(options.llvm_args):
        return f"{flags[0]} counts through the whole compile"
    return None


def merge_shards(job: Merge, shop: Workshop) -> Split | None:
    previous, keep_names = Workspace(Path(job.previous)), job.options.keeps_names
    is_as_before = previous.bitcode.exists() and is_untouched(previous, job.stage)
    whole = previous.bitcode.read_bytes() if is_as_before else merge(previous, job.stage)
    with open_module(whole, job.target, shop.diagnostics, keep_names=keep_names or is_as_before) as module:
        if not is_as_before:
            rename_all(module, load_base(previous).decision["original_names"])
        elif shop.plugins and not keep_names:
            shop.plugins.discard_new_names(module)
        runner = shop.runner(module, keep_names, Aids(**job.options.debugging))
        runner.carried = job.carried
        return _advance(job, runner, job.steps, shop)


def decide(job: Decide, shop: Workshop) -> list[list[bytes]]:
    workspace = Workspace(Path(job.workspace))
    base = load_base(workspace)
    uses = [packing.load(workspace.file(index, "uses")) for index in range(len(base.layout["shards"]))]
    return still_kept(uses, base.boundary)


def link_shards(job: Link, shop: Workshop) -> None:
    workspace = Workspace(Path(job.workspace))
    base = load_base(workspace)
    objects = [workspace.file(index, "o").read_bytes() for index in range(len(base.layout["shards"]))]
    unique = is_turned_off(job.target["flags"], "unique-section-names")
    joined = join_objects(objects, base.boundary, unique_sections=unique)
    del objects
    check_object(read_object(joined), base.boundary)
    Path(job.output).write_bytes(joined)


def _advance(job: Open | Merge, runner: Runner, steps: list[Step], shop: Workshop) -> Split | None:
    """Run the barrier that `steps` starts with, and split the module for the stage after it."""
    if len(steps) == 1:
        return _finish(job, runner, steps)
    runner.run_on_module(steps[0]["segments"])
    module, workspace = runner.module, Workspace(Path(job.workspace))
    carried = _carried_into(steps[1:], runner)
    if len(steps) > 2 and may_be_idle(steps[1]["segments"]):
        workspace.folder.mkdir(exist_ok=True)
        workspace.bitcode.write_bytes(module.bitcode())
    listing, original_names, assembly = list_module(module)
    if "types" in carried:
        carried["types"] = b"\n".join(b"%s = %s" % (name, listing.read(span)) for name, span in listing.types.items())
    generates_code = all(step["kind"] != "barrier" for step in steps[1:])
    if reason := obstacle(listing, assembly):
        module.diagnostics.append(OneCoreNotice.because(reason))
    else:
        brief = Brief(
            original_names=original_names,
            assembly=assembly,
            shard_size=job.options.shard_size,
            inlines=steps[1]["kind"] == "inliner",
            everywhere=[name for names in carried["shared"].values() for name in names],
            generates_code=generates_code,
            hides_positions=generates_code and _only_llvm_runs(steps[1:], job.options, module.target),
            is_pic="-relocation-model=pic" in module.target["flags"],
            keeps_type_names="types" in carried,
        )
        if made := split(workspace, listing, brief, carried, shop):
            if generates_code and not any("tsan" in each["text"] for step in steps[1:] for each in step["segments"]):
                _check_instrumentation(listing, shop.diagnostics)
            shop.is_spent = listing.symbols_end > _LARGE_LISTING
            return made
    rename_all(module, original_names)
    return _finish(job, runner, steps[1:])


def _finish(job: Open | Merge, runner: Runner, steps: list[Step]) -> Split | None:
    """Run all these steps here, on the module in one piece."""
    runner.carried["unexported"] = []
    runner.run_on_module(segments := [segment for step in steps for segment in step["segments"]])
    module, options = runner.module, job.options
    if options.emit == "obj":
        runner.cacheable &= not reads_files(all_assembly(text := module.text()))
        _check_instrumentation(Listing.scan(text), module.diagnostics)
    emit = {"obj": module.object_code, "bc": module.bitcode, "ll": module.text}[options.emit]
    output = generate_code(runner, segments, emit)
    finalise_machine_passes(runner, segments)
    if options.emit == "ll" and KEEP_USE_ORDER in module.target["flags"] and KEEP_USE_ORDER not in options.llvm_args:
        output = without_use_orders(output)
    Path(job.output).write_bytes(output)
    return None


def _check_instrumentation(listing: Listing, diagnostics: list[Diagnostic]) -> None:
    if has_unlowered_counters(listing):
        raise ParpmError("the input has profile counters. Compile it with `parpm cc`, or start --passes with instrprof")
    diagnostics += [Diagnostic("warning", message) for message in missing_instrumentation(listing)]


def _only_llvm_runs(steps: list[Step], options: Options, target: Target) -> bool:
    """And only to write the object, so that nothing shows what a shard has in place of lines and types."""
    plain = not any(segment.keys() & {"runner", "as_in_opt"} for step in steps for segment in step["segments"])
    return plain and not options.debugging and not lasting(flag for flag in target["flags"] if "pgo-test" not in flag)


def _carried_into(steps: list[Step], runner: Runner) -> Carried:
    """What the Python passes in the stages up to the next barrier need."""
    stages = takewhile(lambda step: step["kind"] != "barrier", steps)
    slots = [slot for stage in stages for segment in stage["segments"] for slot in segment.get("slots", ())]
    results = runner.carried.get("results", {})
    if not slots or not runner.plugins:
        return nothing_carried() | {"results": results}
    states, shared = runner.carried["states"], runner.carried["shared"]
    return Carried(
        states={slot: states[slot] for slot in slots if slot in states},
        shared={slot: shared[slot] for slot in slots if slot in shared},
        reports={},
        unexported=runner.plugins.unexported_names(runner.module),
        types=b"",
        results=results,
    )


def _announce(plan: Plan, options: Options, diagnostics: list[Diagnostic]) -> None:
    diagnostics += [Diagnostic("note", note) for note in plan.notes]
    diagnostics += [Diagnostic("warning", warning) for warning in plan.warnings]
    if options.debug_pass:
        diagnostics.append(Diagnostic("output", f"Pass arguments: {plan.arguments}\n"))
    if options.debug_pass not in (None, "arguments"):
        diagnostics.append(Diagnostic("output", as_text(describe(plan.steps, plan.arguments, plan.registry))))
