"""Compiles the Lua interpreter, one 30,000-line translation unit, with parpm, then links and runs it.

From the checkout: ./run python -m examples.compile_lua
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from bench.corpus.program import LUA
from parpm.llvm.toolchains.choice import find_with
from parpm.support.errors import ParpmError


def main() -> None:
    clang = find_with(lambda toolchain: toolchain.find_tool("clang"), "clang-22").tool("clang")
    with tempfile.TemporaryDirectory() as folder:
        bitcode, code, lua = (Path(folder, name) for name in ("lua.bc", "lua.o", "lua"))
        front_end = ["-O2", "-fPIC", "-DLUA_USE_POSIX", "-Xclang", "-disable-llvm-passes", "-emit-llvm", "-c"]
        subprocess.run([clang, *front_end, LUA.source_path(), "-o", bitcode], check=True)
        subprocess.run([sys.executable, "-m", "parpm", "compile", bitcode, "-o", code, "--stats"], check=True)
        subprocess.run([clang, code, "-lm", "-o", lua], check=True)
        subprocess.run([lua, "-e", "print(_VERSION .. ', compiled by parpm, says 2^10 is ' .. (1 << 10))"], check=True)


if __name__ == "__main__":
    try:
        main()
    except (ParpmError, subprocess.CalledProcessError) as error:
        sys.exit(str(error))
