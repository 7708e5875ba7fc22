"""The command line of `python -m bench`."""

import argparse
import dataclasses
import importlib
import json
import platform
import shlex
import sys
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any

from bench.corpus.linked import LINKED
from bench.corpus.program import Program
from bench.corpus.programs import PROGRAMS
from bench.differential.cases import GENERATORS, as_link, choose_case
from bench.differential.compiles import all_agree, check_cases, print_verdicts
from bench.quality.code import measure_quality, print_quality
from bench.speed.compiles import measure_speed, print_speed
from bench.speed.links import measure_links, print_links
from bench.speed.projection import print_projection
from bench.speed.scale import CASES, measure_scale, print_scale, scale_modules
from bench.speed.shares import measure_shares, print_shares
from bench.support.commands import llvm_tool, version_of
from bench.support.compilers import INDEPENDENT_CLANGS, PEERS, Compiler, parpm_compiler
from parpm.support.errors import ParpmError
from parpm_workers.pools.machine import usable_cores

LEVELS = ("0", "1", "2", "3", "s", "z")

# Commands with flags of their own: the module whose `main` reads them, and a summary.
SEPARATE_COMMANDS = {
    "latency": ("speed.latency", "time the daemon, the cache after edits, and a batch"),
    "builds": ("speed.builds", "check and time real builds through the launcher"),
    "savings": ("speed.savings", "check the saving that `parpm report` states"),
    "growth": ("speed.growth", "time a generated forest with and without a growth limit"),
    "everyday": ("speed.everyday", "time the launcher with the flags of everyday builds"),
    "saturated": ("speed.saturated", "time builds that keep every core busy anyway"),
    "budget": ("speed.budget", "check that eight workers keep to a memory budget"),
    "cargo": ("speed.cargo", "build Rust programs with fat LTO"),
    "cluster": ("speed.cluster", "compile on Dask workers in separate network namespaces"),
    "generated": ("quality.generated.command", "build what Verilator, Cython and protoc write"),
    "suites": ("quality.suites.command", "run other projects' own tests on parpm's code"),
    "pass_checks": ("quality.pass_checks", "check pipelines and example passes on the corpus"),
    "soak": ("soak.daemon", "run many clients against a daemon whose workers are being killed"),
    "damage": ("soak.damage", "feed damaged modules to the command and to the daemon"),
    "pin": ("support.pin", "pin the packages of each toolchain that parpm can download"),
}

# A command returns its results, as dataclasses, and whether every check passed.
Outcome = tuple[Sequence[Any], bool]


def corpus(options: argparse.Namespace) -> Outcome:
    for program in _programs(options):
        for level in options.levels:
            print(program.bitcode(level))
    return [], True


def speed(options: argparse.Namespace) -> Outcome:
    compilers = [*_compilers(options), *([INDEPENDENT_CLANGS] if options.limit else [])]
    results = measure_speed(_programs(options), compilers, options.jobs, options.runs, options.memory)
    print_speed(results)
    print_projection(results, options.plot)
    return results, True


def quality(options: argparse.Namespace) -> Outcome:
    results = measure_quality(_programs(options), options.levels, _compilers(options), max(options.jobs), options.runs)
    print_quality(results)
    # Peers are known to leave statics global; that is reported, but is no fault of parpm's.
    return results, not any(result.problems for result in results if result.compiler not in PEERS)


def scale(options: argparse.Namespace) -> Outcome:
    modules = scale_modules(options.cases, options.functions, options.entries, options.copies)
    results = measure_scale(modules, options.parpm_args, max(options.jobs), options.runs, options.memory)
    print_scale(results)
    return results, True


def shares(options: argparse.Namespace) -> Outcome:
    results = measure_shares(_programs(options), options.parpm_args)
    print_shares(results)
    return results, True


def differential(options: argparse.Namespace) -> Outcome:
    cases = [choose_case(seed, options.generators) for seed in range(options.seed, options.seed + options.count)]
    cases = list(map(as_link, cases)) if options.lto else cases
    results = check_cases(cases, options.parpm_args, max(options.jobs), options.keep)
    print_verdicts(results)
    return results, all_agree(results)


def links(options: argparse.Namespace) -> Outcome:
    programs = [LINKED[name] for name in options.programs if name in LINKED]
    if not programs:
        raise ParpmError(f"the programs to link are {', '.join(LINKED)}")
    results = measure_links(programs, max(options.jobs), options.runs)
    print_links(results)
    return results, not any(result.problems for result in results)


def _programs(options: argparse.Namespace) -> list[Program]:
    return [PROGRAMS[name] for name in options.programs]


def _compilers(options: argparse.Namespace) -> list[Compiler]:
    return [parpm_compiler(options.parpm_args), *(PEERS[name] for name in options.peers)]


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive number")
    return int(text)


def _positive_list(text: str) -> list[int]:
    return list(dict.fromkeys(map(_positive, text.split(","))))


def _list_of(choices: Collection[str]) -> dict[str, Any]:
    def parse(text: str) -> list[str]:
        names = list(dict.fromkeys(text.split(",")))
        if unknown := [name for name in names if name not in choices]:
            raise argparse.ArgumentTypeError(f"{unknown[0]!r} is not one of {', '.join(choices)}")
        return names

    return {"type": parse, "metavar": ",".join(choices)}


def _parser() -> argparse.ArgumentParser:
    switch = argparse.BooleanOptionalAction
    flags: dict[str, dict[str, Any]] = {
        "--programs": {**_list_of(PROGRAMS), "default": list(PROGRAMS), "help": "default: all"},
        "--levels": {**_list_of(LEVELS), "default": ["2"], "help": "-O levels of the generated code; default: 2"},
        "--peers": {**_list_of(PEERS), "nargs": "?", "const": list(PEERS), "default": [], "help": "bare: all of them"},
        "--jobs": {"type": _positive_list, "default": [usable_cores()], "metavar": "N,N", "help": "default: all cores"},
        "--runs": {"type": _positive, "default": 3, "help": "timed runs of each command; default: 3"},
        "--plot": {"type": Path, "metavar": "FILE.svg", "help": "plot the projection; needs 1 in --jobs"},
        "--memory": {"action": switch, "default": True, "help": "sample memory, in one more run"},
        "--limit": {"action": switch, "default": True, "help": "also time independent clangs at once"},
        "--cases": {**_list_of(CASES), "default": list(CASES), "help": "default: all"},
        "--functions": {
            "type": _positive,
            "default": 20_000,
            "help": "in the smaller generated module; default: 20000",
        },
        "--entries": {"type": _positive, "default": 4000, "help": "in the smaller table of pointers; default: 4000"},
        "--copies": {
            "type": _positive,
            "default": 10,
            "help": "size of the larger module over the smaller; default: 10",
        },
        "--count": {"type": _positive, "default": 100, "help": "programs to try; default: 100"},
        "--seed": {"type": int, "default": 0, "help": "of the first program; the rest count up from it"},
        "--generators": {**_list_of(GENERATORS), "default": list(GENERATORS), "help": "default: all"},
        "--lto": {"action": "store_true", "help": "compile each file with -flto, and compare ld.parpm with lld"},
        "--keep": {"type": Path, "metavar": "DIR", "help": "for failing cases; default: beside the corpus"},
        "--parpm-args": {"type": shlex.split, "default": [], "help": "more flags, as in --parpm-args='--exact'"},
        "--json": {"type": Path, "metavar": "FILE", "help": "also write every figure to FILE"},
    }
    parser = argparse.ArgumentParser(prog="python -m bench", description="Without a command, run `all`.")
    commands = parser.add_subparsers(required=True, metavar="NAME")

    def add(name: str, summary: str, actions: list[Callable[[argparse.Namespace], Outcome]], names: str) -> None:
        command = commands.add_parser(name, help=summary, description=summary)
        command.set_defaults(actions=actions, json=None)
        for flag in names.split():
            command.add_argument(flag, **flags[flag])

    common = "--jobs --parpm-args --json"
    shared = f"--programs --peers --runs {common}"
    add("all", "run speed, then quality", [speed, quality], f"{shared} --levels --memory --limit --plot")
    add("speed", "time whole compiles against clang", [speed], f"{shared} --memory --limit --plot")
    add("quality", "check and measure the generated code", [quality], f"{shared} --levels")
    add("shares", "show where one run's work goes", [shares], "--programs --parpm-args --json")
    sizes = "--cases --functions --entries --copies"
    add("scale", "time very large and very small modules", [scale], f"{sizes} --runs --memory {common}")
    seeds = "--count --seed --generators --lto --keep"
    add("differential", "compare parpm with clang on generated programs", [differential], f"{seeds} {common}")
    add("links", "time full-LTO links against lld and ThinLTO", [links], "--programs --runs --jobs --json")
    add("corpus", "fetch the corpus and print where its bitcode is", [corpus], "--programs --levels")
    for name, (_, summary) in SEPARATE_COMMANDS.items():
        commands.add_parser(name, help=summary)
    return parser


def _run_separate(name: str, arguments: list[str]) -> int:
    module = importlib.import_module(f"bench.{SEPARATE_COMMANDS[name][0]}")
    try:
        return module.main(arguments) or 0
    except ParpmError as error:
        print(f"bench: {error}", file=sys.stderr)
        return 1


def main(arguments: list[str]) -> int:
    if not arguments or (arguments[0].startswith("-") and arguments[0] not in ("-h", "--help")):
        arguments = ["all", *arguments]
    if arguments[0] in SEPARATE_COMMANDS:
        return _run_separate(arguments[0], arguments[1:])
    options = _parser().parse_args(arguments)
    passed = True
    try:
        machine = {"platform": platform.platform(), "cores": usable_cores()}
        document: dict[str, object] = {**machine, "clang": version_of(llvm_tool("clang")).splitlines()[0]}
        for action in options.actions:
            results, action_passed = action(options)
            passed &= action_passed
            document[action.__name__] = [dataclasses.asdict(result) for result in results]
            if options.json:
                options.json.write_text(json.dumps(document, indent=2) + "\n")
    except (ParpmError, OSError) as error:
        print(f"bench: {error}", file=sys.stderr)
        return 2
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
