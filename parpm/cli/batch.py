"""The units of one `parpm compile`, and what becomes of each: its files and its messages."""

import argparse
import sys
import threading

from parpm.cli.units import Unit
from parpm.driver.stats_table import format_stats, write_reports
from parpm.driver.variants import toolchain_for
from parpm.llvm.toolchains.toolchain import Toolchain
from parpm.options import Options
from parpm.results import Progress, Result
from parpm.support.diagnostics import Diagnostic, show_diagnostics, show_failure
from parpm.support.errors import ParpmError
from parpm.support.files import write_output_file


class Batch:
    """Often of one unit. Outputs are written as they finish, and messages come in the order of the inputs."""

    def __init__(self, units: list[Unit], options: Options, arguments: argparse.Namespace) -> None:
        self.options = options
        self.use_cache: bool = not arguments.no_cache
        self.verify_cache: bool = arguments.verify_cache
        self.progress: Progress | None = None
        self.failures = 0
        self.is_single = len(units) == 1
        self._units, self._arguments = units, arguments
        self._outcomes: dict[Unit, Result | ParpmError] = {}
        self._reported = 0
        self._streamed: list[Diagnostic] = []
        self._finishing = threading.Lock()

    @property
    def stage_progress(self) -> Progress | None:
        """Several units show how many are done instead."""
        return self.progress if self.is_single else None

    def unfinished(self) -> list[Unit]:
        """Largest first, so that the last to finish is a small one."""
        return sorted((unit for unit in self._units if unit not in self._outcomes), key=Unit.size, reverse=True)

    def first_toolchain(self) -> Toolchain | None:
        """That of the first unit that can be compiled. Those before it are finished with their errors."""
        for unit in self.unfinished():
            try:
                return toolchain_for(unit.inputs(), self.options, download=True)
            except ParpmError as error:
                self.finish(unit, error)
        return None

    def stream(self, diagnostic: Diagnostic) -> None:
        """Show a diagnostic of a compile that is still running, unless it would land among others or in a bar."""
        if self.is_single and not self.progress:
            self._streamed.append(diagnostic)
            show_diagnostics([diagnostic])

    def finish(self, unit: Unit, outcome: Result | ParpmError) -> None:
        unit.release()
        if isinstance(outcome, Result):
            try:
                self._write(unit, outcome)
                outcome = outcome._replace(output=b"", trace=outcome.trace | {"traceEvents": []})
            except ParpmError as error:
                outcome = ParpmError(str(error), outcome.diagnostics)
        with self._finishing:
            self._outcomes[unit] = outcome
            self.failures += isinstance(outcome, ParpmError)
            if self.progress is None:
                while self._reported < len(self._units) and self._units[self._reported] in self._outcomes:
                    self._report(self._units[self._reported])
                    self._reported += 1
            elif not self.is_single:
                self.progress("modules", len(self._outcomes), len(self._units))

    def close(self) -> None:
        """Show the messages that waited for a progress bar to go, or for a unit that never finished."""
        for unit in self._units[self._reported :]:
            if unit in self._outcomes:
                self._report(unit)
        if self.failures and not self.is_single:
            show_failure(ParpmError(f"{self.failures} of {len(self._units)} inputs failed"))

    def _write(self, unit: Unit, result: Result) -> None:
        write_output_file(unit.output, result.output)
        write_reports(result, self._arguments.stats_json, self._arguments.trace)

    def _report(self, unit: Unit) -> None:
        outcome, name = self._outcomes[unit], unit.paths[0]
        prefix = "" if self.is_single else f"{name}: "
        diagnostics = list(outcome.diagnostics)
        shown = len(self._streamed) if diagnostics[: len(self._streamed)] == self._streamed else 0
        show_diagnostics(diagnostics[shown:], prefix)
        if isinstance(outcome, ParpmError):
            if (error := Diagnostic("error", str(outcome))) not in diagnostics:
                show_diagnostics([error], "" if name in error.message else prefix)
        elif self._arguments.stats:
            print(("" if self.is_single else f"{name}:\n") + format_stats(outcome.stats), file=sys.stderr)
