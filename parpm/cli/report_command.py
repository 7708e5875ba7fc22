"""`parpm report`."""

import argparse
import json
import time
from collections.abc import Iterator
from typing import Any

from parpm.frontends.build_report import forget_commands, read_commands, summary, timeline
from parpm.support.files import write_output_file

_TITLES = {"split": "split", "one piece": "in one piece", "cached": "from the cache", "plain": "passed through"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "example:\n  parpm report --zero\n  ninja\n  parpm report --trace build.json"
    parser.add_argument("--zero", action="store_true", help="forget the commands so far")
    parser.add_argument("--json", action="store_true", help="print JSON instead of a table")
    parser.add_argument("--trace", metavar="FILE", help="write one Chrome trace of all commands, which Perfetto opens")


def run(arguments: argparse.Namespace) -> int:
    commands = read_commands()
    if arguments.trace:
        write_output_file(arguments.trace, json.dumps(timeline(commands)).encode() + b"\n")
    if arguments.json:
        print(json.dumps(summary(commands)))
    elif arguments.zero:
        print(f"forgot {len(commands)} commands")
    else:
        print("\n".join(_lines(summary(commands))) if commands else "no commands have gone through the launcher")
    if arguments.zero:
        forget_commands()
    return 0


def _lines(report: dict[str, Any]) -> Iterator[str]:
    def row(totals: dict[str, Any], title: str) -> str:
        return f"{totals['commands']:8} {totals['seconds']:9.1f}  {title}"

    yield f"since {time.strftime('%Y-%m-%d %H:%M', time.localtime(report['since']))}\ncommands   seconds"
    yield from (row(totals, _TITLES[way]) for way, totals in report["ways"].items())
    yield from (row(totals, f"  {totals['reason']}") for totals in report["passed_through"])
    yield "{cached} of {all} shard jobs came from the cache".format_map(report["shard_jobs"])
    yield f"estimated time saved: {report['estimated_seconds_saved']:.1f} s, summed over the commands\nslowest:"
    for command in report["slowest"]:
        yield f"{command['seconds']:8.1f} s  {command['name']}\n{'':12}{command['bound']}: {command['advice']}"
