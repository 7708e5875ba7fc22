"""Time full-LTO links, cold and after edits, and compare their programs with lld's."""

import json
import shutil
import statistics
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from bench.corpus.linked import Linked
from bench.corpus.workload import count_instructions
from bench.quality.code import output_differences
from bench.speed.compiles import projected_seconds
from bench.support.commands import BenchError, run
from bench.support.objects import dynamic_symbols, text_size
from bench.support.report import change, paired_ratio, print_table, progress
from parpm.speedup.measure import Command, time_steps

LD_PARPM = Path(sys.executable).with_name("ld.parpm")
_LLD, _PARPM, _PARTITIONS, _THIN, _PROJECTED = "lld", "parpm", "--lto-partitions", "ThinLTO", "parpm, 16 projected"
_EDITED, _NEW_LINE = ", after an edit", ", after a new line"


@dataclass
class Link:
    program: str
    seconds: dict[str, list[float]] = field(default_factory=dict)
    instructions: dict[str, int] = field(default_factory=dict)
    text: dict[str, int] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)

    def speed_up(self, way: str) -> float:
        return paired_ratio(self.seconds[_LLD], self.seconds[way])


class _Rounds:
    def __init__(self, program: Linked, jobs: int, folder: Path) -> None:
        self._program, self._jobs, self._folder = program, jobs, folder
        self.result = Link(program.name)

    def run(self, backwards: bool) -> None:
        for way in (_LLD, _PARPM, _PROJECTED, _PARTITIONS, _THIN)[:: -1 if backwards else 1]:
            progress(f"links: {self._program.name}, {way}")
            shutil.rmtree(self._folder / "cache", ignore_errors=True)
            self._time(way)
            # Each edit is made to the original program, whose shards are still in the cache.
            for edit in (_EDITED, _NEW_LINE) if way in (_PARPM, _THIN) else ():
                self._time(way, edit)

    def compare(self) -> None:
        result, arguments = self.result, self._program.arguments()
        for way in (_LLD, _PARPM, _THIN):
            result.text[way] = text_size(self._folder / way)
            result.instructions[way] = count_instructions(result.program, self._folder / way, arguments)
        ours, theirs = self._folder / _PARPM, self._folder / _LLD
        result.problems += output_differences(run([ours, *arguments]), run([theirs, *arguments]))
        if differing := dynamic_symbols(ours) ^ dynamic_symbols(theirs):
            result.problems.append(f"dynamic symbols differ: {', '.join(sorted(differing))}")
        if ours.read_bytes() != (self._folder / _PROJECTED).read_bytes():
            result.problems.append("one worker gives other bytes")
        for edit in (_EDITED, _NEW_LINE):
            differences = output_differences(run([f"{ours}{edit}", *arguments]), run([theirs, *arguments]))
            result.problems += [f"{edit.removeprefix(', ')}: {difference}" for difference in differences]

    def _time(self, way: str, edit: str = "") -> None:
        folder, jobs, label = self._folder, 1 if way == _PROJECTED else self._jobs, way + edit
        mode, log, trace = "thin" if way == _THIN else "full", folder / "log", folder / "trace"
        flags = {
            _LLD: [],
            _PARTITIONS: [f"-Wl,--lto-partitions={jobs}"],
            _THIN: [f"-Wl,--thinlto-jobs={jobs},--thinlto-cache-dir={folder / 'cache'}"],
        }.get(way, [f"--ld-path={LD_PARPM}"])
        objects = (
            self._program.edited_objects(mode, adds_line=edit == _NEW_LINE) if edit else self._program.objects(mode)
        )
        settings = {"CACHE_DIR": folder / "cache", "LOG": log, "TRACE": trace, "JOBS": jobs, "DAEMON": 0, "STRICT": 1}
        command: Command = [
            *("env", *(f"PARPM_{name}={value}" for name, value in settings.items())),
            *self._program.link_command(objects, folder / label, mode, *flags),
        ]
        log.write_text("")
        seconds = time_steps([[command]], cores=jobs).wall
        if way in (_PARPM, _PROJECTED) and " shards): " not in log.read_text():
            raise BenchError(f"the link was not split: {log.read_text()}")
        if way == _PROJECTED:
            seconds = projected_seconds(json.loads(trace.read_text()), seconds, 16)
        self.result.seconds.setdefault(label, []).append(seconds)


def measure_links(programs: Sequence[Linked], jobs: int, runs: int) -> list[Link]:
    results = []
    for program in programs:
        with tempfile.TemporaryDirectory() as folder:
            rounds = _Rounds(program, jobs, Path(folder))
            for number in range(runs):
                rounds.run(backwards=bool(number % 2))
            rounds.compare()
        results.append(rounds.result)
    return results


def print_links(results: Sequence[Link]) -> None:
    rows = [["lld, seconds", *(f"{statistics.median(result.seconds[_LLD]):.1f}" for result in results)]]
    after_edits = (way + edit for edit in (_EDITED, _NEW_LINE) for way in (_PARPM, _THIN))
    for way in (_PARPM, _PARTITIONS, _THIN, *after_edits, _PROJECTED):
        ratios = [result.speed_up(way) for result in results]
        rows.append([way, *(f"{ratio:.2f}x" for ratio in (*ratios, statistics.geometric_mean(ratios)))])
    for metric in ("instructions", "text"):
        for way in (_PARPM, _THIN):
            ratios = [getattr(result, metric)[way] / getattr(result, metric)[_LLD] for result in results]
            rows.append([f"{way}, {metric}", *map(change, (*ratios, statistics.geometric_mean(ratios)))])
    note = "Whole link commands against lld's full LTO: medians of the ratios of alternating runs."
    print_table("Links at -O2", ["", *(result.program for result in results), "geometric mean"], rows, note)
    for result in results:
        for problem in result.problems:
            print(f"{result.program}: {problem}")
