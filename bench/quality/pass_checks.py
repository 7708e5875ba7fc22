"""The checks of the pass manager that need the corpus: `python -m bench pass_checks CHECK`."""

import argparse
import json
import re
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from bench.corpus.program import HEADLINE, LUA, SQLITE
from bench.corpus.programs import PROGRAMS
from bench.corpus.workload import link_workload, run_workload, workload_command
from bench.support.commands import BenchError, llvm_tool, run
from parpm.speedup.measure import Command, time_steps
from parpm.support.errors import ParpmError
from parpm_workers.pools.machine import usable_cores

COMPILE = (sys.executable, "-m", "parpm", "compile", "--no-cache")
EXAMPLES = Path(__file__).parents[2] / "examples" / "plugins"
LOOP_PROFILE = EXAMPLES / "loop_profile.py"

FUNCTION_PIPELINES = (
    "sroa,early-cse,simplifycfg,instcombine<no-verify-fixpoint>",
    "function(mem2reg,loop-mssa(loop-rotate,licm),loop(indvars),gvn,dse,adce,simplifycfg)",
)
# LLVM's function passes are not quite independent. `instcombine` adds attributes to a C library function's
# declaration, which changes what later functions put on their calls to it. `sccp` records the range of a function's
# result, which callers later in the module exploit; pass it with --passes to see how many.
_CALL_ATTRIBUTES = re.compile(r" #\d+| noundef(?=[ ,)])")
# Lua caches C strings by their addresses, which differ between two runs, and on a miss hashes the string.
_ADDRESS_DEPENDENT = ("luaS_new", "luaS_hash", "internshrstr")
LEAST_SPEED_UP = 1.8
MOST_COST_LAST, MOST_COST_FIRST = 0.10, 0.12

TIMED_PLUGIN = """
import zlib
from parpm.plugin import FunctionPass, Point

class Walk(FunctionPass):
    at = Point.OPTIMISER_LAST

    def run(self, function, context):
        for instruction in function.instructions:
            instruction.opcode

class Grind(FunctionPass):
    def run(self, function, context):
        for instruction in function.instructions:
            state = zlib.crc32(instruction.opcode.encode())
            for _ in range(600):
                state = (state * 1103515245 + 12345) % 2147483648
"""

_FUNCTION = re.compile(r'^define [^@]*@("[^"]*"|[-\w.$]+)\(.*?^}$', re.MULTILINE | re.DOTALL)
_LOCAL = re.compile(r"(?:%|^(?=[-\w.$]+:))([-\w.$]+)", re.MULTILINE)
_NUMBERED = re.compile(r"^(?:attributes )?([!#]\d+) = (.*)$", re.MULTILINE)
_REFERENCE = re.compile(r'"[^"]*"|[!#]\d+')


def loop_profile(settings: argparse.Namespace, folder: Path) -> bool:
    """Lua's counts from shards must agree with those from the whole module, and its output unchanged."""
    run([*COMPILE, LUA.bitcode(), "-o", folder / "plain.o"])
    expected = run_workload(LUA, link_workload(LUA, folder / "plain.o", "lld", folder / "plain"))
    counts = []
    for flags in ([], ["--exact"]):
        profiled: Command = ["--plugin", LOOP_PROFILE, "--passes", "loop-profile", *flags]
        run([*COMPILE, LUA.bitcode(), "-o", folder / "profiled.o", *profiled])
        program = link_workload(LUA, folder / "profiled.o", "lld", folder / "profiled")
        done = subprocess.run(workload_command(LUA, program), capture_output=True, text=True, env={}, timeout=120)
        if done.returncode or done.stdout != expected:
            raise BenchError("the profiled Lua does not print what the plain one does")
        counts.append({name: int(count) for name, count in re.findall(r"^loop (\S+) (\d+)$", done.stderr, re.M)})
    sharded, whole = counts
    differing = sorted(name for name in {*sharded, *whole} if sharded.get(name) != whole.get(name))
    print(f"lua: {len(sharded)} loops, {sum(map(bool, sharded.values()))} entered, {sum(sharded.values())} iterations")
    print(f"counts that differ from those with --exact: {len(differing)} {' '.join(differing[:8])}")
    explained = all(name.partition("#")[0] in _ADDRESS_DEPENDENT for name in differing)
    return any(sharded.values()) and sharded.keys() == whole.keys() and explained


def examples(settings: argparse.Namespace, folder: Path) -> bool:
    """With each example, SQLite must be split, work as before, and have the same bytes for any number of workers."""
    passed, module, made = True, SQLITE.bitcode(), folder / "sqlite.o"
    run([*COMPILE, module, "-o", made])
    expected = run_workload(SQLITE, link_workload(SQLITE, made, "lld", folder / "plain"))
    for name in ("edge_coverage", "bounds_check", "recursion_depth", "stack_usage"):
        outcomes, stats = set(), folder / "stats.json"
        for jobs in ("2", "3"):
            flags: Command = ["--plugin", EXAMPLES / f"{name}.py", "-j", jobs, "--stats-json", stats, "-o", made]
            done = subprocess.run([*COMPILE, module, *flags], capture_output=True, text=True, check=False)
            if done.returncode:
                raise BenchError(f"{name}: {done.stderr}")
            outcomes.add((made.read_bytes(), done.stderr))
        if (support := EXAMPLES / f"{name}_report.c").exists():
            run([llvm_tool("clang"), "-fuse-ld=lld", "-fPIC", "-r", made, support, "-o", made := folder / "joined.o"])
        program = link_workload(SQLITE, made, "lld", folder / name)
        ran = subprocess.run(workload_command(SQLITE, program), capture_output=True, text=True, env={}, timeout=300)
        checks = {
            "split": json.loads(stats.read_text())["shards"] > 1,
            "same bytes": len(outcomes) == 1,
            "same output": not ran.returncode and ran.stdout == expected,
        }
        print(f"{name}: {checks}, {len((done.stderr + ran.stderr).splitlines())} lines of report")
        passed &= all(checks.values())
    return passed


def equals_opt(settings: argparse.Namespace, folder: Path) -> bool:
    passed = True
    for program in [PROGRAMS[name] for name in settings.programs] if settings.programs else HEADLINE:
        for pipeline in settings.passes or FUNCTION_PIPELINES:
            ours = run([*COMPILE, program.bitcode(), "--passes", pipeline, "--emit", "ll", "-o", "-"])
            theirs = run([llvm_tool("opt"), "-S", f"-passes={pipeline}", program.bitcode()])
            inexact = _differing(ours, theirs)
            differing = _differing(ours, theirs, _essentials) if inexact else []
            total = len(_FUNCTION.findall(theirs))
            print(f"{program.name}, {pipeline}: {total - len(inexact)} of {total} functions are identical")
            if inexact:
                print(f"  {len(differing)} differ in more than attributes and local names: {' '.join(differing[:5])}")
            passed &= total > 0 and not differing
    return passed


def _essentials(body: str) -> str:
    """Without attributes, and without local names: splitting names each block whose address is taken."""
    numbers: dict[str, int] = {}
    code = _CALL_ATTRIBUTES.sub("", body[: body.index("\n}")])
    return _LOCAL.sub(lambda found: f"%{numbers.setdefault(found[1], len(numbers))}", code)


def _differing(first: str, second: str, view: Callable[[str], str] = str) -> list[str]:
    ours, theirs = ({name: view(body) for name, body in function_bodies(text).items()} for text in (first, second))
    return sorted(name for name in {*ours, *theirs} if ours.get(name) != theirs.get(name))


def function_bodies(module: str) -> dict[str, str]:
    """Each function's text, without what depends on the rest of the module: comments and the numbering of nodes."""
    definitions = dict(_NUMBERED.findall(module))

    def canonical(text: str) -> str:
        order: dict[str, str] = {}
        pending: list[str] = []

        def renumber(found: re.Match[str]) -> str:
            if found[0] in definitions and found[0] not in order:
                order[found[0]] = f"{found[0][0]}{len(order)}"
                pending.append(definitions[found[0]])
            return order.get(found[0], found[0])

        lines = [_REFERENCE.sub(renumber, re.sub(r" +; preds = .*", "", text))]
        lines += (_REFERENCE.sub(renumber, definition) for definition in pending)
        return "\n".join(lines)

    return {found[1]: canonical(found[0]) for found in _FUNCTION.finditer(module)}


def python_speed(settings: argparse.Namespace, folder: Path) -> bool:
    if usable_cores() < 2:
        raise BenchError("this check needs two cores")
    plugin, earliest = folder / "timed.py", folder / "earliest.py"
    plugin.write_text(TIMED_PLUGIN)
    earliest.write_text(TIMED_PLUGIN.replace("OPTIMISER_LAST", "EARLIEST"))
    plain: Command = [*COMPILE, SQLITE.bitcode(), "-o", folder / "out"]
    grind: Command = [*plain, "--plugin", plugin, "--passes", "grind", "--emit", "bc"]
    runs = {
        "CPU-bound pass, -j 1": ([*grind, "-j", "1"], 1),
        "CPU-bound pass, -j 2": ([*grind, "-j", "2"], 2),
        "-O2": ([*plain, "-j", "2"], 2),
        "-O2 with a walk at optimiser last": ([*plain, "-j", "2", "--plugin", plugin], 2),
        "-O2 with a walk at earliest": ([*plain, "-j", "2", "--plugin", earliest], 2),
    }
    # Interleaved, so that a drift in the machine's speed reaches every row alike.
    samples = [
        [time_steps([[command]], cores).wall for command, cores in runs.values()]
        for _ in range(max(settings.repeats, 1))
    ]
    serial, parallel, standard, last, first = medians = [statistics.median(row) for row in zip(*samples, strict=True)]
    for name, seconds in zip(runs, medians, strict=True):
        print(f"{name:36}{seconds:7.2f} s")
    print(f"speed-up {serial / parallel:.2f}x (at least {LEAST_SPEED_UP}x)")
    costs = {"last": (last / standard - 1, MOST_COST_LAST), "first": (first / standard - 1, MOST_COST_FIRST)}
    for place, (cost, most) in costs.items():
        print(f"a walk adds {cost:.1%} {place} (at most {most:.0%})")
    return bool(serial / parallel >= LEAST_SPEED_UP and all(cost <= most for cost, most in costs.values()))


CHECKS: dict[str, Callable[[argparse.Namespace, Path], bool]] = {
    "loop-profile": loop_profile,
    "examples": examples,
    "equals-opt": equals_opt,
    "python-speed": python_speed,
}


def main(words: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="python -m bench pass_checks", description=__doc__)
    parser.add_argument("check", choices=CHECKS)
    parser.add_argument("--programs", nargs="+", choices=PROGRAMS, help="for equals-opt (default: the headline four)")
    parser.add_argument("--passes", action="append", help="for equals-opt: a pipeline to try; repeatable")
    parser.add_argument("--repeats", type=int, default=3, help="for python-speed (default: 3)")
    arguments = parser.parse_args(words)
    try:
        with tempfile.TemporaryDirectory() as folder:
            passed = CHECKS[arguments.check](arguments, Path(folder))
    except ParpmError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    print("passed" if passed else "FAILED")
    return 0 if passed else 1
