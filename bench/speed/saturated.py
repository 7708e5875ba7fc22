"""Time builds that keep every core busy without parpm: large files under make, and several links at once."""

import argparse
import os
import shlex
import shutil
import statistics
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from bench.corpus.linked import LINKED
from bench.corpus.program import HEADLINE
from bench.speed.builds import LAUNCHER
from bench.support.commands import BenchError, llvm_tool, run, system_tool
from bench.support.report import paired_ratio, print_table, progress
from parpm.speedup.measure import Command, time_steps

# Each uses another part of the library.
_MAINS = {
    "evaluate": "return luaL_dostring(state, arguments[1]);",
    "collect": "lua_gc(state, LUA_GCGEN, 0, 0); return luaL_dofile(state, arguments[1]);",
    "count": 'lua_pushinteger(state, count); lua_setglobal(state, "n"); return luaL_dofile(state, arguments[1]);',
}
_MAIN = """#include "lauxlib.h"
#include "lualib.h"
int main(int count, char **arguments) {{ lua_State *state = luaL_newstate(); luaL_openlibs(state); {} }}
"""


def compiles(*variants: str) -> tuple[list[Command], list[Command]]:
    """The stock commands, and parpm's. Each program is compiled once with each of these flags."""
    stock: list[Command] = [
        [llvm_tool("clang"), "-O2", "-w", flag, *each.flags, "-c", each.source_path(), "-o", f"{each.name}{flag}.o"]
        for each in HEADLINE
        for flag in variants
    ]
    return stock, [[*LAUNCHER, *command] for command in stock]


def links() -> tuple[list[Command], list[Command]]:
    """Lua's interpreter and three more programs from its library."""
    lua, folders = LINKED["lua"], [LINKED["lua"].objects("full")]
    for name, body in _MAINS.items():
        folders.append(folder := Path(shutil.copytree(folders[0], name)))
        (source := folder / "main.c").write_text(_MAIN.format(body))
        run(lua.compile_command(source, folder / "main.o", "full"))
    parpm = f"--ld-path={Path(LAUNCHER[0]).with_name('ld.parpm')}"
    stock, ours = (
        [lua.link_command(folder, Path(f"{number}.out"), "full", *flags) for number, folder in enumerate(folders)]
        for flags in ((), (parpm,))
    )
    return stock, ours


CASES: dict[str, Callable[[], tuple[list[Command], list[Command]]]] = {
    # The last file leaves a core idle.
    "files": partial(compiles, "-fomit-frame-pointer"),
    # Two cores stay busy to the end. The flag changes every function, so the twins share no shard.
    "twins": partial(compiles, "-fomit-frame-pointer", "-fno-omit-frame-pointer"),
    "links": links,
}


def seconds_under_make(commands: Sequence[Command], cores: int) -> float:
    """With an empty cache."""
    rules = (f"{number}:\n\t{shlex.join(map(str, command))}\n" for number, command in enumerate(commands))
    Path("Makefile").write_text(f"all: {' '.join(map(str, range(len(commands))))}\n{''.join(rules)}")
    shutil.rmtree(os.environ["PARPM_CACHE_DIR"], ignore_errors=True)
    return time_steps([[[system_tool("make"), "-s", f"-j{cores}"]]], cores).wall


def measure(case: str, runs: int, cores: int) -> list[str]:
    sides, times, log = CASES[case](), (list[float](), list[float]()), Path(os.environ["PARPM_LOG"])
    for number in range(runs):
        for side in (0, 1) if number % 2 else (1, 0):
            progress(f"{case}: run {number + 1} of {runs}")
            times[side].append(seconds_under_make(sides[side], cores))
    if log.read_text().count(" shards): ") != runs * len(sides[1]):
        raise BenchError(f"not every command was split:\n{log.read_text()}")
    return [case, *(f"{statistics.median(each):.1f}" for each in times), f"{paired_ratio(*times):.2f}x"]


def main(words: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="python -m bench saturated", description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--runs", type=int, choices=range(1, 100), metavar="N", default=3, help="default: 3")
    parser.add_argument("--cores", type=int, choices=range(1, 1025), metavar="N", default=2, help="default: 2")
    arguments, rows = parser.parse_args(words), []
    for case in arguments.cases:
        with tempfile.TemporaryDirectory(prefix="parpm-saturated-") as folder:
            os.chdir(folder)
            settings = {"CONFIG": "", "DAEMON": "0", "CACHE_DIR": f"{folder}/cache", "LOG": f"{folder}/log"}
            os.environ.update({f"PARPM_{name}": value for name, value in settings.items()})
            rows.append(measure(case, arguments.runs, arguments.cores))
    note = f"Medians of {arguments.runs} alternating runs, under make -j{arguments.cores}."
    print_table("Saturated builds", ["case", "stock (s)", "parpm (s)", "speed-up"], rows, note)
