"""Compiles the Lua interpreter, one 30,000-line translation unit, with clang and with parpm, and runs parpm's.

From the checkout: ./run python -m examples.compile_lua
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from bench.corpus.program import LUA
from parpm.llvm.toolchains.choice import find_with
from parpm.support.errors import ParpmError


def seconds_for(*command: str | Path) -> float:
    start = time.monotonic()
    subprocess.run(command, check=True)
    return time.monotonic() - start


def main() -> None:
    toolchain = find_with(lambda toolchain: toolchain.find_tool("clang"), "clang-22")
    clang = toolchain.tool("clang")
    with tempfile.TemporaryDirectory() as folder:
        bitcode, clangs, code, lua = (Path(folder, name) for name in ("lua.bc", "clang.o", "lua.o", "lua"))
        front_end = ["-O2", "-fPIC", "-DLUA_USE_POSIX", "-Xclang", "-disable-llvm-passes", "-emit-llvm", "-c"]
        subprocess.run([clang, *front_end, LUA.source_path(), "-o", bitcode], check=True)

        # Both start from the same bitcode and use the same LLVM, and parpm's cache is off.
        serial = seconds_for(clang, "-O2", "-fPIC", "-c", bitcode, "-o", clangs)
        flags = ("--llvm", toolchain.library, "--no-cache", "--no-daemon", "--stats")
        parallel = seconds_for(sys.executable, "-m", "parpm", "compile", bitcode, "-o", code, *flags)
        print(f"clang took {serial:.1f} s and parpm {parallel:.1f} s: {serial / parallel:.2f}x as fast", flush=True)

        subprocess.run([clang, code, "-lm", "-o", lua], check=True)
        subprocess.run([lua, "-e", "print(_VERSION .. ', compiled by parpm, says 2^10 is ' .. (1 << 10))"], check=True)


if __name__ == "__main__":
    try:
        main()
    except (ParpmError, subprocess.CalledProcessError) as error:
        sys.exit(str(error))
