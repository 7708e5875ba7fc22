"""Runs passes on IR text in this process, for a plugin's own tests."""

from collections.abc import Iterable
from typing import NamedTuple

from parpm.driver.work.machine import finalise_machine_passes, generate_code
from parpm.llvm.process_state import llvm_flags
from parpm.llvm.reading import read_text
from parpm.llvm.target import choose_target, retarget
from parpm.options import Options
from parpm.passes.planner import make_plan
from parpm.passes.python.loading import PassesAtHand
from parpm.passes.runner import Runner
from parpm.plan.departures import Traits
from parpm.plan.pipelines import Item, Pipeline
from parpm.plan.steps import machine_group
from parpm.support.diagnostics import Diagnostic
from parpm.support.errors import ParpmError

__all__ = ["PassRun", "run_pass"]

_NAME = "under-test"


class PassRun(NamedTuple):
    ir: str
    diagnostics: list[Diagnostic]

    @property
    def printed(self) -> str:
        """What the passes printed, remarks included."""
        return "".join(self._said("output"))

    @property
    def warnings(self) -> list[str]:
        return list(self._said("warning"))

    def _said(self, severity: str) -> Iterable[str]:
        return (each.message for each in self.diagnostics if each.severity == severity)


def run_pass(passes: Item, ir: str) -> PassRun:
    """Run a pass or a `Pipeline`, with its hooks. A failure is a `ParpmError` that has the diagnostics."""
    plugins, diagnostics = PassesAtHand(Pipeline(passes, name=_NAME)), list[Diagnostic]()
    options = Options(passes=_NAME, exact=True)
    try:
        with llvm_flags():
            module = read_text(ir, diagnostics)
            target = choose_target(module, options)
        with llvm_flags(target["flags"]):
            retarget(module, target, options)
            plan = make_plan(options, Traits(target["triple"], module.has_debug_info), plugins)
        diagnostics += [Diagnostic("warning", warning) for warning in plan.warnings]
        target["flags"] += plan.llvm_flags
        with llvm_flags(target["flags"]):
            module.aim_at(target)
            runner = Runner(module, True, plugins)
            runner.run_on_module(groups := [group for step in plan.steps for group in step.groups])
            text = module.text().decode(errors="surrogateescape")
            if machine_group(groups):
                generate_code(runner, groups, module.object_code)
                finalise_machine_passes(runner, groups)
    except ParpmError as error:
        error.diagnostics[:0] = diagnostics
        raise
    return PassRun(text, diagnostics)
