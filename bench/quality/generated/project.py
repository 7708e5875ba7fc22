"""Build a project with and without the launcher, and say how the two builds differ."""

import difflib
import os
import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from bench.quality.suites.extensions import shards_in_log
from bench.speed.builds import LAUNCHER
from bench.support.commands import BenchError, run
from bench.support.report import progress
from parpm.speedup.measure import Command, CommandFailed


@dataclass(frozen=True)
class Project:
    generate: Callable[[Path], None]
    """Writes the sources into a folder."""
    steps: Callable[[Sequence[str]], list[Command]]
    """The commands that build them there, given the launcher."""
    program: Command
    large_file: str
    settings: Mapping[str, str] = field(default_factory=dict)
    """The launcher's variables, where its defaults would not split the large file."""


@dataclass(frozen=True)
class Comparison:
    shards: int
    lines: int
    """How many lines clang's build prints."""
    faults: list[str]


def compare(name: str, project: Project, scratch: Path) -> Comparison:
    """A failure of clang's build is an error. One of parpm's is a fault."""
    plain, launched, log = scratch / "plain", scratch / "launched", scratch / "decisions.log"
    progress(f"{name}: generating")
    plain.mkdir()
    project.generate(plain)
    shutil.copytree(plain, launched)
    log.touch()

    progress(f"{name}: building with the plain compiler")
    expected = _build_and_run(project, plain, (), {})
    if not expected:
        raise BenchError(f"clang's build of {name} prints nothing")
    progress(f"{name}: building through the launcher")
    settings = {"PARPM_LOG": str(log), "PARPM_CONFIG": "", "PARPM_CACHE": "0", **project.settings}
    try:
        printed = _build_and_run(project, launched, LAUNCHER, settings)
    except CommandFailed as error:
        faults = [str(error)]
    else:
        changes = list(difflib.unified_diff(expected, printed, "clang", "parpm", n=0, lineterm=""))
        faults = ["\n".join(["the output differs:", *changes[:12]])] if changes else []
    shards = shards_in_log(log.read_text(), project.large_file)
    if shards < 2:
        faults.append(f"parpm did not split {project.large_file}:\n{log.read_text()}")
    return Comparison(shards, len(expected), faults)


def _build_and_run(project: Project, folder: Path, launcher: Sequence[str], settings: Mapping[str, str]) -> list[str]:
    # The user's launcher settings would change what is split.
    inherited = {key: value for key, value in os.environ.items() if key == "PARPM_LLVM" or not key.startswith("PARPM_")}
    for step in project.steps(launcher):
        run(step, directory=folder, environment={**inherited, **settings})
    return run(project.program, directory=folder, timeout=120).splitlines()
