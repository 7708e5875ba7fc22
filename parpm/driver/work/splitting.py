"""Takes a module whose passes have run to its shards: print and summarise it, decide on the summary, lay it out."""

from collections.abc import Container, Sequence
from itertools import takewhile
from pathlib import Path

from parpm.driver.jobs import Outline, Split
from parpm.driver.work.context import JobContext
from parpm.llvm.lazy import LazyPart
from parpm.llvm.module import Module
from parpm.llvm.symbols import rename_all
from parpm.options import Options
from parpm.passes.planner import KEEP_USE_ORDER, has_unknown_flags
from parpm.passes.plugin_state import PluginState, empty_plugin_state
from parpm.passes.runner import Runner
from parpm.plan.steps import Step, has_users_passes
from parpm.plan.summary_passes import LINE_NUMBERS
from parpm.shards.boundary.decision import SplitOptions
from parpm.shards.boundary.instrumentation import check_instrumentation
from parpm.shards.boundary.naming import rename_for_sharding, wrongly_renamed
from parpm.shards.boundary.obstacles import obstacle
from parpm.shards.ipa.passes import run_summary_passes
from parpm.shards.ipa.program import Program
from parpm.shards.parts import Part, join_parts, write_part
from parpm.shards.split import lay_out
from parpm.shards.text.grammar import definitions
from parpm.shards.text.listing import Listing
from parpm.shards.text.tokens import Naming
from parpm.shards.workspace import Workspace
from parpm.support import typed_files
from parpm.support.errors import NeedsOnePiece


def split_options_for(
    steps: Sequence[Step], runner: Runner, plugin_state: PluginState, options: Options
) -> SplitOptions:
    """`steps` start with the one that has just run."""
    (first, *stages), module = steps, runner.module
    generates_code = all(step.kind != "barrier" for step in stages)
    keeps_type_names = "types" in plugin_state
    has_stubs = generates_code and module.has_debug_info
    names_nodes = generates_code and KEEP_USE_ORDER not in module.target["flags"]
    is_plain = generates_code and not any(map(has_users_passes, stages))
    return SplitOptions(
        original_names={},
        shard_size=options.shard_size,
        growth_limit=options.growth_limit,
        inlines=stages[0].kind == "inliner",
        everywhere=[name for names in plugin_state["shared"].values() for name in names],
        may_hide_source_name=is_plain
        and not options.debug_options.is_any_on
        and not has_unknown_flags(module.target["flags"]),
        is_pic="-relocation-model=pic" in module.target["flags"],
        keeps_type_names=keeps_type_names,
        naming=Naming(nodes=names_nodes or has_stubs, types=names_nodes and not keeps_type_names, has_stubs=has_stubs),
        summary_passes=[name for name in first.summary_passes if is_plain or name != LINE_NUMBERS],
        simplified=first.simplified,
        adds_instrumentation=not generates_code or any(stage.has_pass("tsan") for stage in stages),
    )


def plugin_state_for(steps: Sequence[Step], runner: Runner) -> PluginState:
    """What the Python passes in the stages up to the next barrier need."""
    stages = takewhile(lambda step: step.kind != "barrier", steps)
    slots = [slot for stage in stages for group in stage.groups for slot in group.slots]
    results = runner.plugin_state.get("results", {})
    if not slots or not runner.plugins:
        return empty_plugin_state() | {"results": results}
    states, shared = runner.plugin_state["states"], runner.plugin_state["shared"]
    return PluginState(
        states={slot: states[slot] for slot in slots if slot in states},
        shared={slot: shared[slot] for slot in slots if slot in shared},
        reports={},
        unexported=runner.plugins.unexported_names(runner.module),
        types=b"",
        results=results,
    )


def print_part(
    module: Module,
    split_options: SplitOptions,
    path: Path,
    spelled_out: Container[bytes] = (),
    part: LazyPart | None = None,
) -> Part:
    """Renames symbols for the shards, and notes that in `split_options`. Without a `part`, it prints all.

    A part's module is used up.
    """
    split_options["original_names"] = rename_for_sharding(module, spelled_out)
    if part:
        part.drop_what_others_print()
    if split_options["summary_passes"]:
        module.run_passes("strip-dead-prototypes")
    path.parent.mkdir(exist_ok=True)
    printed = Listing.scan(module.text(is_last_use=part is not None))
    return write_part(printed, split_options["naming"], path, has_variables=not part or part.is_first)


def analyse(parts: Sequence[Part], paths: Sequence[Path], split_options: SplitOptions, host: Module) -> Program:
    """`host` is any module for the same target."""
    program = Program(*join_parts(parts, paths, split_options["naming"]), host.assemble, split_options["growth_limit"])
    run_summary_passes(program, split_options["summary_passes"])
    return program


def analyse_whole(module: Module, split_options: SplitOptions, workspace: Workspace) -> Program:
    program = analyse([print_part(module, split_options, workspace.text)], [workspace.text], split_options, module)
    if not wrongly_renamed(program.summary, split_options["original_names"], spelled_out := program.spelled_out):
        return program
    # Rare enough that printing twice beats walking every instruction to find assembly first.
    rename_all(module, split_options["original_names"])
    return analyse(
        [print_part(module, split_options, workspace.text, spelled_out)], [workspace.text], split_options, module
    )


def shards_of(
    program: Program,
    split_options: SplitOptions,
    plugin_state: PluginState,
    workspace: Workspace,
    host: Module,
    context: JobContext,
) -> Split:
    if reason := obstacle(program.listing, program.summary, program.assembly):
        raise NeedsOnePiece(reason)
    layout = lay_out(program, split_options, host.diagnostics)
    context.few_shards = layout["few_shards"]
    if len(layout["shards"]) > 1 and not split_options["adds_instrumentation"]:
        check_instrumentation(program.listing, host.diagnostics)
    typed_files.save(workspace.index_file, program.listing.index)
    typed_files.save(workspace.layout, layout)
    if split_options["keeps_type_names"]:
        plugin_state["types"] = b"\n".join(definitions(sorted(program.listing.types.items())))
    outlines = [Outline(shard["waits_for"], shard["cost"], shard["largest"]) for shard in layout["shards"]]
    return Split(outlines, plugin_state, split_options["naming"].has_stubs)
