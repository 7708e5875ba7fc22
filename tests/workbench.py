"""A folder in which a test writes sources, runs parpm and LLVM's tools, and runs the result."""

import json
import os
import shlex
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

from bench.support.commands import llvm_tool

PARPM = [sys.executable, "-m", "parpm"]
FRONT_END = ["-Xclang", "-disable-llvm-passes", "-emit-llvm", "-c"]


class Workbench:
    def __init__(self, folder):
        self.folder = folder

    def write(self, name, text):
        path = self.folder / name
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    def run(self, *command, check=True, env=None, **options):
        """The finished process, with its output as text. `env` adds to the environment."""
        options = {"cwd": self.folder, "timeout": 300, "errors": "surrogateescape", **options}
        done = subprocess.run(command, capture_output=True, env={**os.environ, **(env or {})}, **options)
        assert not check or done.returncode == 0, f"{command} exited with {done.returncode}:\n{done.stderr}"
        return done

    def tool(self, name, *arguments, **options):
        return self.run(llvm_tool(name), *arguments, **options)

    def parpm(self, *arguments, **options):
        return self.run(*PARPM, *arguments, **options)

    def bitcode(self, source, *flags):
        """Unoptimised bitcode for a source file. The flags come after -O2 -fPIC."""
        output = self.folder / f"{Path(source).name}.bc"
        self.tool("clang", "-O2", "-fPIC", *FRONT_END, *flags, source, "-o", output)
        return output

    def compile(self, source, *flags, output="out.o", **options):
        """parpm's output and its statistics."""
        self.parpm("compile", source, "-o", output, "--stats-json", "stats.json", *flags, **options)
        return self.folder / output, json.loads((self.folder / "stats.json").read_text())

    def link(self, *inputs_and_flags, driver="clang", **options):
        """Make a program, and return its path."""
        words = [*map(str, inputs_and_flags), "-o", str(program := self.folder / "program")]
        if all(word.startswith("-") or word.endswith(".o") for word in words[:-1]):
            files = {f"file{index}.o": word for index, word in enumerate(words) if not word.startswith("-")}
            shape = tuple(word if word.startswith("-") else f"file{index}.o" for index, word in enumerate(words))
            self.run(*(files.get(word, word) for word in _linker_command(driver, shape)), **options)
        else:
            self.tool(driver, *words, **options)
        return program

    def output_of(self, *objects_and_flags, driver="clang"):
        """Link a program, run it, and return what it printed."""
        return self.run(self.link(*objects_and_flags, driver=driver)).stdout

    def symbols(self, path):
        """(type, binding, visibility, name) of each symbol that an object defines."""
        rows = [line.split(None, 7) for line in self.tool("llvm-readelf", "--syms", "--wide", path).stdout.split("\n")]
        defined = [row for row in rows if len(row) == 8 and row[0][:-1].isdigit() and row[6] != "UND"]
        return sorted((*row[3:6], row[7]) for row in defined)

    def strong_symbols(self, path):
        return [symbol for symbol in self.symbols(path) if symbol[1] == "GLOBAL"]


@cache
def _linker_command(driver, words):
    """What clang would run. It takes longer to start than the linker does to finish, so it is asked only once."""
    with tempfile.TemporaryDirectory() as folder:
        work = Workbench(Path(folder))
        for name in (word for word in words if not word.startswith("-")):
            work.write(name, "")
        (command,) = (line for line in work.tool(driver, "-###", *words).stderr.splitlines() if line.startswith(' "'))
    return shlex.split(command)
