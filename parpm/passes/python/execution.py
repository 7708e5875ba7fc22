"""Runs a pass group of Python passes, or their hooks, and looks after their analyses."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from typing import Any, NamedTuple

from parpm.llvm.ir.hierarchy import Function, Module, instruction_count
from parpm.llvm.ir.opening import open_session
from parpm.llvm.ir.session import IRError
from parpm.llvm.machine_code import MachineFunction
from parpm.passes.analyses.keeping import AnalysisCache, AnalysisError
from parpm.passes.analyses.loops import Loops
from parpm.passes.python.context import Context, Surroundings
from parpm.passes.python.plain_data import Copies, packed_plain_data
from parpm.passes.run_state import RunState
from parpm.passes.watching import size_remark
from parpm.plan.declarations import AnalysisClass, FunctionResult, Pass
from parpm.plan.pass_options import from_element
from parpm.plan.requirements import freed_after, results_required_by
from parpm.plan.steps import PassGroup
from parpm.plan.syntax import parse
from parpm.support.errors import NamedPassFailed, ParpmError
from parpm.support.ir_strings import user_text
from parpm_workers import packing


class _Scheduled(NamedTuple):
    instance: Any
    slot: str
    frees: Sequence[AnalysisClass]
    is_required: bool
    """Whether another pass reads what it returns."""


def run_python_group(
    state: RunState, group: PassGroup, classes: Mapping[str, type[Pass]], describe: Callable[[BaseException], str]
) -> None:
    instances = [from_element(classes[element.name], element) for element in parse(group.text)]
    frees = freed_after([type(instance) for instance in instances])
    required = {source.name for each in classes.values() for source in results_required_by(each)}
    passes = [
        _Scheduled(instance, slot, freed, instance.name in required)
        for instance, slot, freed in zip(instances, group.slots, frees, strict=True)
    ]
    state.cacheable &= all(instance.cacheable for instance in instances)
    module = open_session(state.module, state.user_names, state.plugin_state["unexported"])
    module.session.type_definitions = state.plugin_state.get("types", b"")
    with closing(module.session):
        execution = _Execution(state, module, group.runner, describe)
        execution.run(passes)
        state.has_changed |= bool(module.session.version(module))


class _Execution:
    def __init__(self, state: RunState, module: Module, hook: str, describe: Callable[[BaseException], str]) -> None:
        self.state, self.hook, self.describe = state, hook, describe
        self.module, self.session = module, module.session
        self.debug_options = state.debug_options
        self.cache = AnalysisCache(self.session, module, self._log_analysis)
        self.around = Surroundings(state, hook, self.cache, Copies(), [])

    def run(self, passes: Sequence[_Scheduled]) -> None:
        if self.hook == "function":
            self._run_per_function(passes)
            self.session.write_used_lists()
        for scheduled in passes if self.hook != "function" else ():
            (self._run_on_code if scheduled.instance.kind == "machine" else self._run_on_module)(scheduled)
            if self.around.objectors:
                break
        with self._blamed(" or ".join(each.instance.name for each in passes), None):
            self.around.copies.check()
            # Each function has been verified, but not the symbols that it added.
            if self.hook == "function" and self.session.version(self.module):
                self._verify(None)
        if self.around.objectors:
            raise ParpmError(f"pass {self.around.objectors[0]} found errors")

    def _run_on_module(self, scheduled: _Scheduled) -> None:
        instance, slot, plugin_state = scheduled.instance, scheduled.slot, self.state.plugin_state
        title = instance.name if self.hook == "module" else f"{instance.name} ({self.hook})"
        with self._blamed(title, None):
            with self.session.read_only():
                is_wanted = self.hook != "module" or instance.gate(self.module)
            if is_wanted:
                with self._watched(instance, title, None):
                    result = self._call_on_module(scheduled, Context(self.around, instance, slot, None))
                    self.session.write_used_lists()
            else:
                result = None
                self._log_execution(f"Skipping pass: {title} on [module]: the gate refuses it")
            if scheduled.is_required and self.hook != "initialise":
                plugin_state["results"] = {**plugin_state.get("results", {}), instance.name: packed_plain_data(result)}
        self.cache.free(scheduled.frees)

    def _call_on_module(self, scheduled: _Scheduled, context: Context) -> object:
        instance, slot = scheduled.instance, scheduled.slot
        if self.hook == "module":
            return instance.run(self.module, context)
        if self.hook == "finalise":
            return instance.finalise(self.module, self._results(slot), context)
        before = set(self.module.symbols)
        self.state.plugin_state["states"][slot] = packed_plain_data(instance.initialise(self.module, context))
        for symbol in self.module.symbols:
            if symbol not in before and symbol.name and not symbol.name.startswith("llvm."):
                context.share(symbol)
        return None

    def _run_on_code(self, scheduled: _Scheduled) -> None:
        instance, slot, start = scheduled.instance, scheduled.slot, time.perf_counter()
        if self.hook == "finalise":
            with self._blamed(f"{instance.name} (finalise)", None):
                results = sorted(self._results(slot), key=lambda result: result.function)
                instance.finalise(results, Context(self.around, instance, slot, None))
            return
        for function in self.state.machine_code:
            self._log_execution(f"Running pass: {instance.name} on {function.name}")
            with self._blamed(instance.name, function):
                instance.run(function, Context(self.around, instance, slot, function))
        if self.debug_options.time_passes:
            self.state.add_time(instance.name, time.perf_counter() - start)

    def _run_per_function(self, passes: Sequence[_Scheduled]) -> None:
        # Another object emits an available_externally function: here it is only a copy.
        functions = [f for f in self.module.functions if not f.is_declaration and f.linkage != "available_externally"]
        for function in functions:
            for scheduled in passes:
                shared = self.state.plugin_state["shared"].get(scheduled.slot, ())
                with self._blamed(scheduled.instance.name, function), self.session.confined_to(function, shared):
                    self._run_on_function(scheduled, function)
                self.cache.free(scheduled.frees)
            self.session.forget_bodies()

    def _run_on_function(self, scheduled: _Scheduled, function: Function) -> None:
        instance = scheduled.instance
        with self.session.read_only():
            optnone = instance.optional and "optnone" in function.attributes
            skipped = "it is optnone" if optnone else "" if instance.gate(function) else "the gate refuses it"
        if skipped:
            self._log_execution(f"Skipping pass: {instance.name} on {function.name}: {skipped}")
            return
        context = Context(self.around, instance, scheduled.slot, function)
        with self._watched(instance, instance.name, function):
            if instance.kind == "function":
                instance.run(function, context)
                return
            # By header, since a run that changes the control flow leaves the other `Loop` objects stale.
            for header in [loop.header for loop in context.get(Loops).innermost_first()]:
                if (loop := context.get(Loops).loop_of(header)) and loop.header is header:
                    instance.run(loop, context)

    def _results(self, slot: str) -> list[FunctionResult]:
        position = {self.session.linker_name(function): index for index, function in enumerate(self.module.functions)}
        reports = sorted(
            self.state.plugin_state["reports"].get(slot, ()), key=lambda r: position.get(r[0], len(position))
        )
        return [FunctionResult(user_text(name), packing.unpack(value)) for name, value in reports]

    @contextmanager
    def _blamed(self, title: str, function: Function | MachineFunction | None) -> Iterator[None]:
        place = f"@{function.name}" if function else "the module"
        if self.state.journal:
            self.state.journal.note(title, place)
        try:
            yield
        except (IRError, AnalysisError) as error:
            cause = self.describe(error).partition(": ")[2]
            raise NamedPassFailed(f"pass {title} failed on {place}: {cause}") from error
        except (Exception, SystemExit) as error:
            raise NamedPassFailed(f"pass {title} failed on {place}: {self.describe(error)}") from error

    @contextmanager
    def _watched(self, instance: Any, title: str, function: Function | None) -> Iterator[None]:
        """Everything that happens around one run of a pass."""
        debug_options, unit = self.debug_options, function or self.module
        self._log_execution(f"Running pass: {title} on {_label(unit)}")
        self._dump("before", instance.name, title, function)
        sizes = self._sizes(function) if debug_options.size_remarks else {}
        version, start = self.session.version(self.module), time.perf_counter()
        self.cache.preserved = instance.preserves
        yield
        if debug_options.time_passes:
            self.state.add_time(title, time.perf_counter() - start)
        # Always, since LLVM may do anything at all with invalid IR.
        changed = self.session.version(self.module) != version
        if changed or debug_options.verify_each:
            self._verify(function)
        self.cache.finish_pass(verify=debug_options.verify_each)
        if debug_options.size_remarks:
            after = self._sizes(function)
            for name in {**sizes, **after}:
                if sizes.get(name, 0) != after.get(name, 0):
                    self.state.say(size_remark(title, name, sizes.get(name, 0), after.get(name, 0)))
        self._dump("after", instance.name, title, function)

    def _verify(self, function: Function | None) -> None:
        if flaw := self.session.flaw(function):
            raise IRError(f"it left invalid IR: {' '.join(flaw.split())[:400]}")

    def _chosen(self, function: Function | None) -> list[Function]:
        only = self.debug_options.print_functions
        return [f for f in ([function] if function else self.module.functions) if not only or f.name in only]

    def _sizes(self, function: Function | None) -> dict[str, int]:
        return {chosen.name: instruction_count(chosen) for chosen in self._chosen(function)}

    def _dump(self, side: str, name: str, title: str, function: Function | None) -> None:
        wanted = self.debug_options.printed(side)
        if name in wanted or "all" in wanted:
            whole = function is None and not self.debug_options.print_functions
            units: Sequence[Module | Function] = [self.module] if whole else self._chosen(function)
            for unit in units:
                self.state.say(f"; *** IR Dump {side.title()} {title} on {_label(unit)} ***\n{unit}\n")

    def _log_execution(self, line: str) -> None:
        if self.debug_options.traces:
            self.state.say(line + "\n")

    def _log_analysis(self, action: str, analysis: AnalysisClass, unit: Module | Function) -> None:
        if self.debug_options.debug_pass == "details":
            erased = self.session.version(unit) is None
            label = "an erased function" if erased else _label(unit)
            self.state.say(f"{action.title()} analysis: {analysis.name} on {label}\n")


def _label(unit: Module | Function) -> str:
    return unit.name if isinstance(unit, Function) else "[module]"
