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

_STOCK_BUILDS_KEPT = 64


class _Build(msgspec.Struct, frozen=True):
    key: str
    """Equal for builds that ran the same command line in the same folder, and made the same files."""
    seconds: float


class _Builds(msgspec.Struct):
    stock: list[_Build] = []
    last: _Build | None = None
    """With parpm."""


def time_build(words: Sequence[str], *, stock: bool, output: int | None) -> int:
    """Its exit status. The log starts afresh, and a build that fails or that parpm never sees has no time."""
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
        builds, key = _load(), _key(words, commands)
        if stock:
            others = [build for build in builds.stock if build.key != key]
            builds.stock = [*others, _Build(key, seconds - _launchers_delay(commands))][-_STOCK_BUILDS_KEPT:]
        else:
            builds.last = _Build(key, seconds)
        _save(builds)
    return exit_status(status)


def saving() -> Saving | None:
    """Of the last build that was timed, if the stock tools have been timed on the same."""
    builds = _load()
    for stock in builds.stock:
        if builds.last and builds.last.key == stock.key:
            return Saving(stock.seconds, builds.last.seconds)
    return None


def forget() -> None:
    """All but the stock tools' times, which later builds are compared with."""
    forget_commands()
    if (builds := _load()).last:
        _save(_Builds(builds.stock))


def _key(words: Sequence[str], commands: Sequence[Command]) -> str:
    # Without their folders, since pip builds in a new one each time.
    outputs = sorted({os.path.basename(command.name) for command in commands})
    return digest([ascii([os.getcwd(), list(words), outputs]).encode()])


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
