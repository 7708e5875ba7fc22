"""Whole builds by the clock, with parpm and with the stock tools. Only two of those show what a build gained.

The log cannot: it lacks the build's other steps, which of them wait for which, and what the stock tool would take.
"""

import os
import time
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from pathlib import Path

import msgspec

from parpm.frontends import history
from parpm.frontends.build_report import Command, Saving, forget_commands, read_commands
from parpm.support.children import child, exit_status
from parpm.support.errors import ParpmError
from parpm.support.files import write_output_file
from parpm.support.fingerprints import digest
from parpm.support.settings import variable_for

_STOCK_BUILDS_KEPT = 16
# Of a saving, the most that the machine's changing speed may account for.
_MOST_LUCK = 1 / 5


class _Build(msgspec.Struct, frozen=True):
    key: str
    """Equal for builds that ran the same command line in the same folder, and made the same files."""
    seconds: float
    passed_through: dict[str, float]
    """The seconds of those commands, by their outputs' names."""
    parpm_took_any: bool


class _Builds(msgspec.Struct):
    stock: list[_Build] = []
    last: _Build | None = None
    """The last build that was timed with parpm."""


def time_build(words: Sequence[str], *, stock: bool, output: int | None) -> int:
    """Run and time a build, and return its exit status.

    The log starts afresh. A build that fails, or that parpm never sees, has no time.
    """
    forget()
    environment = {**os.environ, variable_for("stock"): str(int(stock)), variable_for("history"): "1"}
    start = time.monotonic()
    try:
        with child(words, env=environment, stdout=output, close_fds=False) as process:
            status = process.wait()
    except OSError as error:
        raise ParpmError(f"cannot run the build {words[0]!r}: {error.strerror}") from error
    seconds = time.monotonic() - start
    if status == 0 and (commands := read_commands()):
        builds, build = _load(), _summed_up(words, commands, seconds - (_launchers_delay(commands) if stock else 0))
        if stock:
            others = [other for other in builds.stock if other.key != build.key]
            builds.stock = [*others, build][-_STOCK_BUILDS_KEPT:]
        else:
            builds.last = build
        _save(builds)
    return exit_status(status)


def saving() -> Saving | None:
    """What the last timed build saved, if the same build has been timed with the stock tools."""
    builds = _load()
    for stock in builds.stock:
        if builds.last and builds.last.key == stock.key:
            return Saving(stock.seconds, builds.last.seconds, _seconds_saved(stock, builds.last))
    return None


def forget() -> None:
    """All but the stock tools' times, which later builds are compared with."""
    forget_commands()
    if (builds := _load()).last:
        _save(_Builds(builds.stock))


def _seconds_saved(stock: _Build, build: _Build) -> float | None:
    """The time saved, or None if that may be luck. The commands that parpm left alone show the machine's speed."""
    saved = stock.seconds - build.seconds
    sooner = sum(stock.passed_through.get(name, 0) - seconds for name, seconds in build.passed_through.items())
    at_once = max(sum(stock.passed_through.values()) / stock.seconds, 1)
    is_luck = not build.parpm_took_any or sooner / at_once > saved * _MOST_LUCK
    return None if saved > 0 and is_luck else saved


def _summed_up(words: Sequence[str], commands: Sequence[Command], seconds: float) -> _Build:
    # Without their folders, since pip builds in a new one each time.
    named = [(ascii(os.path.basename(command.name)), command) for command in commands]
    key = digest([ascii([os.getcwd(), list(words), sorted({name for name, _ in named})]).encode()])
    taken = {name for name, command in named if command.way != "plain"}
    passed_through = {name: 0.0 for name, _ in named if name not in taken}
    for name, command in named:
        if name not in taken:
            passed_through[name] += command.seconds
    return _Build(key, seconds, passed_through, bool(taken))


def _launchers_delay(commands: Sequence[Command]) -> float:
    """A build without parpm starts no launcher. Each one holds up only its share of the commands then running."""
    starts = sorted(command.start - command.launcher for command in commands)
    ends = sorted(command.start + command.seconds for command in commands)
    return sum(
        command.launcher / max(bisect_right(starts, command.start) - bisect_left(ends, command.start), 1)
        for command in commands
    )


def _load() -> _Builds:
    try:
        return msgspec.json.decode(Path(history.timed_builds_file()).read_bytes(), type=_Builds)
    except (OSError, msgspec.DecodeError):
        return _Builds()


def _save(builds: _Builds) -> None:
    write_output_file(history.timed_builds_file(), msgspec.json.encode(builds))
