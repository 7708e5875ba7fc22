"""Sums up the launcher's log: which way the commands went, and what bounds the slowest."""

import ast
import heapq
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypedDict

import msgspec

from parpm.frontends import history
from parpm.support.measurements import ChromeTrace, TraceEvent, span

REPORT_VERSION = 1
WAYS = ("split", "one piece", "cached", "plain")
_SLOWEST_SHOWN = 5
_FOR_A_FUNCTION = "split that function, or mark its large callees noinline"
# For each tool: what runs outside parpm's back end, what shortens that, and what makes the module smaller.
_ADVICE = {
    "compiler": ("the front end", "precompile its headers, or split the file", "split the file"),
    "linker": ("lld's own work", "link fewer objects as bitcode", "link fewer objects as bitcode"),
    "rustc": ("rustc's own work and the link", "move code that seldom changes to a library crate", "drop dependencies"),
}


class Totals(TypedDict):
    commands: int
    seconds: float


class PassedThrough(Totals):
    reason: str
    cause: str
    remedy: str


class Bound(TypedDict):
    bound: str
    advice: str


class SlowCommand(Bound):
    name: str
    seconds: float
    way: str


class Report(Totals):
    """A report as `parpm report --json` prints it."""

    version: int
    since: float | None
    ways: dict[str, Totals]
    passed_through: list[PassedThrough]
    shard_jobs: dict[str, int]
    timed_build: dict[str, Any] | None
    """The fields of a `Saving`."""
    estimated_seconds_saved: float
    slowest: list[SlowCommand]


class Command(msgspec.Struct, frozen=True):
    """A line of the log."""

    tool: str
    name: str
    way: Literal["split", "one piece", "cached", "plain"]
    start: float
    seconds: float
    reason: str = ""
    cause: str = ""
    remedy: str = "the manual lists the commands that parpm takes"
    launcher: float = 0
    """The processor seconds that parpm itself took for a command that it passed through."""
    outside: float = 0
    """Seconds before and after parpm's back end, which are mostly the front end's."""
    serial: float = 0
    largest: tuple[str, float] | None = None
    shards: int = 0
    workers: int = 0
    hits: int = 0
    jobs: int = 0
    stages: list[tuple[str, float, float]] = []


class Saving(NamedTuple):
    """One build's wall time, measured both ways."""

    stock_seconds: float
    seconds: float
    seconds_saved: float | None
    """The difference, or None if the build was faster but perhaps not because of parpm."""


def read_commands() -> list[Command]:
    return sorted(_read(), key=lambda command: command.start)


def forget_commands() -> None:
    for path in history.log_files():
        Path(path).unlink(missing_ok=True)


def summary(commands: Sequence[Command], saving: Saving | None) -> Report:
    by_reason: dict[str, list[Command]] = defaultdict(list)
    for command in commands:
        if command.way == "plain":
            by_reason[command.reason].append(command)
    reasons: list[PassedThrough] = [
        {"reason": reason, "cause": group[-1].cause, "remedy": group[-1].remedy, **_totals(group)}
        for reason, group in by_reason.items()
    ]
    slowest = heapq.nlargest(_SLOWEST_SHOWN, commands, key=lambda command: command.seconds)
    return {
        "version": REPORT_VERSION,
        "since": commands[0].start if commands else None,
        **_totals(commands),
        "ways": {way: _totals([command for command in commands if command.way == way]) for way in WAYS},
        "passed_through": sorted(reasons, key=lambda row: row["seconds"], reverse=True),
        "shard_jobs": {"cached": sum(each.hits for each in commands), "all": sum(each.jobs for each in commands)},
        "timed_build": saving._asdict() if saving else None,
        # Its readers expect a number, so it claims nothing with a zero.
        "estimated_seconds_saved": (saving and saving.seconds_saved) or 0.0,
        "slowest": [{"name": each.name, "seconds": each.seconds, "way": each.way, **_bound(each)} for each in slowest],
    }


def timeline(commands: Sequence[Command]) -> ChromeTrace:
    """Chrome trace JSON, with as many lanes as there were commands at once."""
    events, lanes = list[TraceEvent](), list[float]()

    def add(name: str, kind: str, lane: int, start: float, seconds: float, **details: object) -> None:
        events.append(span(name, kind, lane, begin := start - commands[0].start, begin + seconds, details))

    for command in commands:
        lane = next((lane for lane, end in enumerate(lanes) if end <= command.start), len(lanes))
        lanes[lane : lane + 1] = [command.start + command.seconds]
        add(command.name, command.way, lane, command.start, command.seconds, reason=command.reason)
        for name, start, seconds in command.stages:
            add(name, "stage", lane, command.start + command.outside + start, seconds)
    return {"traceEvents": events, "displayTimeUnit": "ms", "otherData": {"parpm_report_version": REPORT_VERSION}}


def _read() -> Iterator[Command]:
    for path in history.log_files():
        with suppress(FileNotFoundError, NotADirectoryError):
            for line in Path(path).read_bytes().split(b"\n"):
                # A full disk or a crash may have cut a line short.
                with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                    yield msgspec.convert(ast.literal_eval(line.decode()), Command)


def _totals(commands: Sequence[Command]) -> Totals:
    return {"commands": len(commands), "seconds": sum(command.seconds for command in commands)}


def _bound(command: Command) -> Bound:
    """The largest part of its time, and what would shorten that."""
    if command.way == "plain":
        return {"bound": f"passed through ({command.reason})", "advice": command.remedy}
    if command.reason and command.way == "one piece":
        return {"bound": command.reason, "advice": command.remedy}
    function, in_function = command.largest or ("", 0)
    outside, shorter, smaller = _ADVICE.get(command.tool, _ADVICE["compiler"])
    parts = [
        (command.outside, outside, shorter),
        (command.serial, "passes over the whole module", f"{smaller}, or take `parpm toolchain install fast`"),
        (in_function, f"the function {function[:80]}", command.remedy if command.reason else _FOR_A_FUNCTION),
        (
            command.seconds - command.outside - command.serial - in_function,
            f"{command.shards} shards on at most {command.workers} cores",
            "more free cores would shorten it",
        ),
    ]
    seconds, what, advice = max(parts)
    return {"bound": f"{what} ({seconds:.1f} s)", "advice": advice}
