"""Makes the plan for a module from the user's options, the plugins and the LLVM in use."""

from collections.abc import Iterable, Sequence
from itertools import takewhile
from typing import NamedTuple

from parpm.llvm.lasting_flags import lasting
from parpm.llvm.target import can_link_shards
from parpm.options import Options
from parpm.passes.catalogue import LlvmCatalogue
from parpm.passes.run_state import LoadedPlugins
from parpm.plan.declarations import is_vouched_for
from parpm.plan.departures import Scope, Situation, Traits, depart
from parpm.plan.nesting import EARLY_INLINER, SHARD
from parpm.plan.registry import Registry
from parpm.plan.resolve import fill_standard, resolve
from parpm.plan.standard import INLINER_FLAGS, STANDARD_PIPELINES, THRESHOLDS, is_standard, unknown_in_inliner
from parpm.plan.steps import (
    Step,
    add_growth_limit,
    cut,
    has_users_passes,
    is_on_machine_code,
    with_separate_code_generation,
)
from parpm.plan.suggestions import suggestion
from parpm.plan.syntax import MAX_PIPELINE_LENGTH, Element, leaves, parse, show
from parpm.support.errors import ParpmError

KEEP_USE_ORDER = "-preserve-ll-uselistorder"


class Plan(NamedTuple):
    steps: list[Step]
    llvm_flags: list[str]
    arguments: str
    """Text for `--passes` that gives the same plan."""
    notes: list[str]
    warnings: list[str]
    registry: Registry


def make_plan(options: Options, module: Traits, plugins: LoadedPlugins | None, *, from_bitcode: bool = True) -> Plan:
    registry = plugins.registry if plugins else Registry()
    catalogue = LlvmCatalogue(module, plugins.native if plugins else (), registry)
    if options.compiler_pipeline is not None:
        _check_length(options.compiler_pipeline)
        catalogue.printed_by_compiler[f"default<O{options.level}>"] = options.compiler_pipeline
    notes: list[str] = []
    warnings: list[str] = []
    text = f"default<O{options.level}>" if options.passes is None else options.passes
    if is_plain := text in STANDARD_PIPELINES and plugins is None:
        # Nothing to look up or to check, which a small compile would notice.
        elements = fill_standard(text, catalogue)
    else:
        _check_length(text)
        elements, notes, warnings = resolve(text, registry, catalogue)
    passes = [element for element in elements if element.name != THRESHOLDS]
    splits = options.emit == "obj" and not options.exact and can_link_shards(module.triple)
    passes = depart(Scope.PIPELINE, passes, Situation(splits_plain_object=splits and not (plugins and plugins.native)))
    for name in () if options.exact else (name for element in passes for name in unknown_in_inliner(element)):
        notes.append(f"the inliner runs on one core: parpm does not know whether {name} is sound inside it on a shard")
    for element in passes if options.emit != "obj" else ():
        if is_on_machine_code(element, registry.passes):
            notes.append(f"{element.name} does not run: it needs machine code, and the output is IR")
    steps = cut(
        passes,
        generates_code=options.emit == "obj",
        exact=options.exact,
        in_parts=catalogue.as_printed if splits and not module.needs_whole_ipa else None,
        python=registry.passes,
        is_native=catalogue.is_native,
    )
    if options.growth_limit is not None:
        add_growth_limit(steps, options.growth_limit)
        if any(element.name == EARLY_INLINER for element in passes):
            notes.append(
                "the growth limit does not bind the inliner before a profile's counters, which must be clang's"
            )
    groups = [group for step in steps for group in step.groups]
    for group in groups:
        if group.runner == "native":
            group.libraries = catalogue.load_order
            described = map(registry.native.get, catalogue.native_passes_in(parse(group.text)))
            group.is_vouched_for = all(map(is_vouched_for, described))
    if not is_plain:
        _check_length(show(elements))
        llvms = (group for group in groups if group.runner in ("llvm", "native"))
        catalogue.check([element for group in llvms for element in parse(group.text)])
    _check_printed_names(options, passes)
    flags = _inliner_flags(elements, notes)
    if any(element.name == SHARD for element in passes):
        # Only a link's pipeline has that adaptor, and its text cannot say that a profile's names are a link's.
        flags = [*flags, "-icp-lto"]
    if any(step.kind == "stage" and step.groups for step in steps) and not any(map(is_standard, passes)):
        # Such a pipeline can give just what `opt` gives, if a shard's text keeps the orders that passes depend on.
        flags = [*flags, KEEP_USE_ORDER]
        for group in groups if options.keeps_names else ():
            group.as_in_opt = True
        if from_bitcode:
            next(step for step in steps if step.kind == "stage").groups[0].renumbers = True
    last_stages = takewhile(lambda step: step.kind != "barrier", reversed(steps))
    is_seen = has_unknown_flags(options.llvm_args) or any(map(has_users_passes, last_stages))
    if module.has_debug_info and options.emit == "obj" and is_seen:
        # Shards that generate code have only stubs of types, files and lines.
        steps = with_separate_code_generation(steps)
    for step in steps if KEEP_USE_ORDER not in flags else ():
        if step.kind == "stage" and [group.runner for group in step.groups] == ["function"]:
            step.groups[0].may_be_idle = True
    return Plan(steps, flags, show(elements), [*notes, *catalogue.notes], warnings, registry)


def has_unknown_flags(flags: Iterable[str]) -> bool:
    """Whether one of LLVM's flags might read what a shard has in place of its source's name, lines and types."""
    return bool(lasting(flag for flag in flags if "pgo-test" not in flag))


def _check_length(text: str) -> None:
    if len(text.encode(errors="replace")) > MAX_PIPELINE_LENGTH:
        raise ParpmError(f"the pipeline is over the limit of {MAX_PIPELINE_LENGTH} bytes, once expanded")
    if "\0" in text or any("\ud800" <= character <= "\udfff" for character in text):
        raise ParpmError("the pipeline is not valid text")


def _inliner_flags(elements: Sequence[Element], notes: list[str]) -> list[str]:
    levels = [element.parameters for element in elements if element.name == THRESHOLDS]
    if not levels:
        return []
    if unknown := set(levels) - INLINER_FLAGS.keys():
        raise ParpmError(f"{THRESHOLDS} takes {', '.join(INLINER_FLAGS)}, not {min(unknown)!r}")
    if len(set(levels)) > 1:
        notes.append(f"a compile has one set of inlining thresholds, so every inliner uses those of {levels[-1]}")
    return INLINER_FLAGS[levels[-1]]


def _check_printed_names(options: Options, passes: Sequence[Element]) -> None:
    for name in (*options.print_before, *options.print_after):
        present = {"all", *(leaf.name for leaf in leaves(passes))}
        if name not in present:
            raise ParpmError(f"cannot print around {name!r}: the pipeline has no such pass.{suggestion(name, present)}")
