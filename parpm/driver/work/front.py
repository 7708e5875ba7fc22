"""The jobs that read the input: whole, or in parts that a barrier then decides on."""

from pathlib import Path

from parpm.driver.jobs import LayOut, Open, Opened, OpenedPart, OpenPart, Split
from parpm.driver.part_count import is_mostly_library
from parpm.driver.work import splitting
from parpm.driver.work.barrier import advance, finish
from parpm.driver.work.context import JobContext
from parpm.llvm.flags import Target, flag_value
from parpm.llvm.lasting_flags import counting
from parpm.llvm.module import Module, open_module
from parpm.llvm.process_state import llvm_flags
from parpm.llvm.producer import is_bitcode
from parpm.llvm.reading import read_input, read_part
from parpm.llvm.symbols import defined_functions, exports_static_by_alias, find_all
from parpm.llvm.target import can_link_shards, choose_target, retarget
from parpm.options import SMALL_MODULE, DebugOptions, Options
from parpm.passes.planner import Plan, make_plan
from parpm.plan.departures import Traits
from parpm.plan.description import as_text, describe
from parpm.shards.boundary.decision import SplitOptions
from parpm.shards.boundary.naming import wrongly_renamed
from parpm.shards.dwarf.format import unknown
from parpm.shards.parts import Part
from parpm.shards.workspace import Workspace
from parpm.support import few_shards, typed_files
from parpm.support.diagnostics import Diagnostic, OneCoreNotice
from parpm.support.errors import NeedsOnePart, readable

_WHOLE_IPA_FLAGS = (b"openmp", b"ProfileSummary")
_TYPE_TESTS = (
    *(b"llvm.type.test", b"llvm.public.type.test", b"llvm.icall.branch.funnel"),
    *(b"llvm.type.checked.load", b"llvm.type.checked.load.relative"),
)


def open_input(job: Open, context: JobContext) -> Opened:
    options, diagnostics = job.options, context.diagnostics
    with llvm_flags():
        inputs = ((name, Path(path)) for path, name in job.inputs.items())
        module = read_input(inputs, diagnostics, keep_names=_reads_names(options, context), verify=options.verify_input)
    small = job.whole or _is_small(module.instruction_count(), options)
    if small:
        largest = max(defined_functions(module), key=lambda function: function.instruction_count, default=None)
        context.few_shards = few_shards.small(readable(largest.name) if largest else None)
    with open(next(iter(job.inputs)), "rb") as first:
        target, plan = _plan_for(module, options, context, from_bitcode=is_bitcode(first.read(4)), is_whole=small)
    _announce(plan, options, diagnostics)
    with llvm_flags(target["flags"]):
        module.aim_at(target)
        if not small and (reason := _reason_for_one_piece(options, target, module)):
            diagnostics.append(OneCoreNotice.because(reason))
            small = True
        runner = context.runner(module, options.keeps_names, options.debug_options)
        made = finish(job, runner, plan.steps) if small else advance(job, runner, plan.steps, context)
    return Opened(target, plan.steps, made)


def open_part(job: OpenPart, context: JobContext) -> OpenedPart:
    options, workspace, is_first = job.options, Workspace(Path(job.workspace)), job.part == 0
    with llvm_flags():
        keep_names = _reads_names(options, context)
        path = Path(job.input)
        prunes = is_mostly_library(path.stat().st_size, options)
        part = read_part(path, job.part, job.parts, keep_names=keep_names, verify=options.verify_input, prunes=prunes)
    target, plan = _plan_for(module := part.module, options, context, from_bitcode=True)
    if module.has_stale_debug_info or _unknown_debug_info(module, target):
        raise NeedsOnePart("its debug information is not of the usual kind")
    if plan.steps[0].kind != "parts" or any(step.kind == "barrier" for step in plan.steps):
        raise NeedsOnePart("its passes need the whole module")
    with llvm_flags(target["flags"]):
        module.aim_at(target)
        runner = context.runner(module, options.keeps_names, DebugOptions())
        groups = plan.steps[0].groups
        runner.run_on_module([group for group in groups if not group.needs_bodies])
        part.drop_other_bodies()
        runner.run_on_module([group for group in groups if group.needs_bodies])
        if module.diagnostics:
            raise NeedsOnePart("the order of what its passes say would depend on the parts")
        plugin_state = splitting.plugin_state_for(plan.steps[1:], runner)
        split_options = splitting.split_options_for(plan.steps, runner, plugin_state, options)
        printed = splitting.print_part(module, split_options, workspace.file(job.part, "part"), part=part)
    context.note_held(printed.size)
    printed.positions = part.positions
    typed_files.save(workspace.file(job.part, "summary"), printed)
    if is_first:
        _announce(plan, options, context.diagnostics)
        typed_files.save(workspace.split_options, split_options)
    return OpenedPart(target, plan.steps, plugin_state, part.instructions)


def lay_out_parts(job: LayOut, context: JobContext) -> Split:
    workspace, numbers = Workspace(Path(job.workspace)), range(job.parts)
    if _is_small(job.instructions, job.options):
        raise NeedsOnePart("it is small")
    split_options = typed_files.load(workspace.split_options, SplitOptions)
    parts = [typed_files.load(workspace.file(number, "summary"), Part) for number in numbers]
    with open_module(b"", job.target, context.diagnostics, keep_names=False) as host:
        program = splitting.analyse(parts, [workspace.file(number, "part") for number in numbers], split_options, host)
        if wrongly_renamed(program.summary, split_options["original_names"], program.spelled_out):
            raise NeedsOnePart("its assembly names a symbol that the parts have renamed")
        split = splitting.shards_of(program, split_options, job.plugin_state, workspace, host, context)
    if len(split.shards) == 1:
        raise NeedsOnePart("it makes one shard")
    context.note_held(len(program.listing.data))
    return split


def _reads_names(options: Options, context: JobContext) -> bool:
    return options.keeps_names or context.plugins is not None


def _plan_for(
    module: Module, options: Options, context: JobContext, *, from_bitcode: bool, is_whole: bool = False
) -> tuple[Target, Plan]:
    """Choose the module's target and plan, and make the module agree with that target."""
    with llvm_flags():
        if context.plugins and not options.keeps_names:
            # Python passes see the input's names, without the cost of those that LLVM's passes would add.
            context.plugins.discard_new_names(module)
        target = choose_target(module, options)
    with llvm_flags(target["flags"]):
        retarget(module, target, options)
        traits = Traits(
            triple=target["triple"],
            has_debug_info=module.has_debug_info,
            tests_types=bool(find_all(module, _TYPE_TESTS)),
            needs_whole_ipa=is_whole or any(map(module.has_flag, _WHOLE_IPA_FLAGS)) or exports_static_by_alias(module),
        )
        plan = make_plan(options, traits, context.plugins, from_bitcode=from_bitcode)
    target["flags"] += [*plan.llvm_flags, *options.llvm_args]
    return target, plan


def _is_small(instructions: int, options: Options) -> bool:
    return instructions <= (options.shard_size or SMALL_MODULE)


def _reason_for_one_piece(options: Options, target: Target, module: Module) -> str | None:
    if options.emit == "obj" and not can_link_shards(target["triple"]):
        return f"only 64-bit ELF on x86-64 and AArch64 is split, not {target['triple']}"
    if flags := counting(options.llvm_args):
        return f"{flags[0]} counts through the whole compile"
    if options.emit == "obj" and (form := _unknown_debug_info(module, target)):
        return str(unknown(form))
    return None


def _unknown_debug_info(module: Module, target: Target) -> str | None:
    """The forms that need no compile to find out."""
    if not module.has_debug_info:
        return None
    if flag_value(target["flags"], "generate-type-units") is not None:
        return "type units"
    return (
        "64-bit offsets"
        if module.integer_flag(b"DWARF64")
        else "CodeView"
        if module.integer_flag(b"CodeView")
        else None
    )


def _announce(plan: Plan, options: Options, diagnostics: list[Diagnostic]) -> None:
    diagnostics += [Diagnostic("note", note) for note in plan.notes]
    diagnostics += [Diagnostic("warning", warning) for warning in plan.warnings]
    if options.debug_pass:
        diagnostics.append(Diagnostic("output", f"Pass arguments: {plan.arguments}\n"))
    if options.debug_pass not in (None, "arguments"):
        diagnostics.append(Diagnostic("output", as_text(describe(plan.steps, plan.arguments, plan.registry))))
