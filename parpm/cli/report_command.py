"""`parpm report`."""

import argparse
import json
import sys
import time
from collections.abc import Iterator

from parpm.frontends import timed_builds
from parpm.frontends.build_report import Report, Totals, read_commands, summary, timeline
from parpm.support.errors import ParpmError
from parpm.support.files import write_output_file

_TITLES = {"split": "split", "one piece": "in one piece", "cached": "from the cache", "plain": "passed through"}
_EXAMPLES = """examples:
  parpm report --zero; ninja; parpm report --trace build.json
  parpm report --stock make -j8; make clean; parpm report make -j8"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _EXAMPLES
    parser.add_argument("--zero", action="store_true", help="forget the commands so far")
    parser.add_argument("--json", action="store_true", help="print JSON instead of a table")
    parser.add_argument("--trace", metavar="FILE", help="write one Chrome trace of all commands, which Perfetto opens")
    parser.add_argument("--stock", action="store_true", help="leave all of BUILD to the stock tools, to compare with")
    parser.add_argument("build", nargs=argparse.REMAINDER, metavar="BUILD", help="a command to run, time and report on")


def run(arguments: argparse.Namespace) -> int:
    build, status = arguments.build[1:] if arguments.build[:1] == ["--"] else arguments.build, 0
    if build:
        output = sys.stderr.fileno() if arguments.json else None
        status = timed_builds.time_build(build, stock=arguments.stock, output=output)
    elif arguments.stock:
        raise ParpmError("--stock needs a build to time, as in `parpm report --stock make`")
    commands = read_commands()
    report = summary(commands, timed_builds.saving())
    if arguments.trace:
        write_output_file(arguments.trace, json.dumps(timeline(commands)).encode() + b"\n")
    if arguments.json:
        print(json.dumps(report))
    elif arguments.zero:
        print(f"forgot {len(commands)} commands")
    else:
        print("\n".join(_lines(report)) if commands else "no commands have gone through the launcher")
    if arguments.zero:
        timed_builds.forget()
    return status


def _lines(report: Report) -> Iterator[str]:
    def row(totals: Totals, title: str) -> str:
        return f"{totals['commands']:8} {totals['seconds']:9.1f}  {title}"

    yield f"since {time.strftime('%Y-%m-%d %H:%M', time.localtime(report['since']))}\ncommands   seconds"
    yield from (row(totals, _TITLES[way]) for way, totals in report["ways"].items())
    for totals in report["passed_through"]:
        yield row(totals, f"  {totals['reason']}")
        yield f"{'':24}{totals['remedy']}"
    yield "{cached} of {all} shard jobs came from the cache".format_map(report["shard_jobs"])
    if timed := report["timed_build"]:
        times = "{seconds:.1f} s, against {stock_seconds:.1f} s with the stock tools".format_map(timed)
        if (saved := timed["seconds_saved"]) is None:
            yield f"no clear gain: the build took {times}, but what parpm left alone ran faster too"
        else:
            yield f"time {'saved' if saved >= 0 else 'lost'}: {abs(saved):.1f} s (the build took {times})"
    else:
        yield "to measure the gain, run the same clean build as `parpm report --stock BUILD` and `parpm report BUILD`"
    yield "slowest:"
    for command in report["slowest"]:
        yield f"{command['seconds']:8.1f} s  {command['name']}\n{'':12}{command['bound']}: {command['advice']}"
