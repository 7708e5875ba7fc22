"""Python packages whose C extension is built by their own setup.py, with or without the launcher."""

import os
import re
import shlex
import shutil
import sys
import sysconfig
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from bench.corpus.packages import Package
from bench.corpus.program import LUA, ZSTD
from bench.quality.suites.outcomes import Outcomes, run_tests
from bench.support.commands import llvm_tool, run, version_of
from bench.support.store import file_digest

# It runs from its source folder, so nothing is installed.
SETUPTOOLS = Package("pypi", "setuptools", "80.9.0", "f36b47402ecde768dbfafc46e8e4207b4360c654f1f3bb84475f0a28628fb19c")
_UNITTEST_MAIN = Path(__file__).with_name("unittest_main.py")
# These would change which tests run, or how the reference is built.
_IGNORED_VARIABLES = ("ZSTD_", "PYTHON_ZSTANDARD_", "LUPA_", "CFLAGS", "CPPFLAGS", "LDFLAGS", "LDSHARED")


@dataclass(frozen=True)
class Extension:
    package: Package
    large_file: str
    tests: str  # as unittest_main.py takes them
    setup_flags: tuple[str, ...] = ()
    prepare: Callable[[Path], None] = lambda _: None

    def reference_inputs(self) -> list[object]:
        python = [sys.version, sysconfig.get_config_var("CFLAGS")]
        recipe = map(file_digest, (Path(__file__), _UNITTEST_MAIN))
        return [version_of(llvm_tool("clang")), self.package.sha256, *python, *recipe]

    def with_plain_compiler(self, folder: Path) -> Outcomes:
        return self._build_and_test(folder, [], {})

    def with_parpm(self, folder: Path) -> tuple[Outcomes, int]:
        log = folder / "launcher.log"
        log.touch()
        settings = {"PARPM_LOG": str(log), "PARPM_CONFIG": "", "PARPM_CACHE": "0"}
        outcomes = self._build_and_test(folder, [str(Path(sys.executable).with_name("parpm")), "cc"], settings)
        return outcomes, shards_in_log(log.read_text(), self.large_file)

    def _build_and_test(self, folder: Path, launcher: list[str], settings: dict[str, str]) -> Outcomes:
        source = Path(shutil.copytree(self.package.unpacked(), folder / "source"))
        self.prepare(source)
        environment = {name: value for name, value in os.environ.items() if not name.startswith(_IGNORED_VARIABLES)}
        tools = {"CC": shlex.join([*launcher, str(llvm_tool("clang"))]), "PYTHONPATH": str(SETUPTOOLS.unpacked())}
        build = [sys.executable, "setup.py", "build_ext", "--inplace", *self.setup_flags]
        run(build, directory=source, environment=environment | tools | settings)
        return run_tests([sys.executable, _UNITTEST_MAIN, self.tests], source, environment)


def shards_in_log(log: str, source: str) -> int:
    """The fewest shards in any compile of `source` that PARPM_LOG records, or 0 if there was none."""
    lines = [line for line in log.splitlines() if source in line.split()]
    found = [re.match(r"parpm: compiled \((\d+) shards\)", line) for line in lines]
    return min((int(split[1]) if split else 1 for split in found), default=0)


def _only_lua_54(source: Path) -> None:
    for lua in (source / "third-party").iterdir():
        if lua.name != "lua54":
            shutil.rmtree(lua)
            # lupa takes any file of this name for a module that it can import.
            for generated in (source / "lupa").glob(f"{lua.name}.*"):
                generated.unlink()
    # The README is one of the tests, and names Lua 5.2.
    readme = source / "README.rst"
    readme.write_bytes(readme.read_bytes().replace(b"lua52", b"lua54"))
    # The package ships Cython's output, so setup.py need not download Cython.
    (source / "requirements.txt").write_text('Cython; python_version < "3"\n')
    # The extension compiles Lua's sources itself, and then links a second copy from which it takes nothing.
    (source / "liblua54.a").write_bytes(b"!<arch>\n")


ZSTANDARD = Extension(ZSTD.package, "c-ext/backend_c.c", "tests", ("--no-cffi-backend",))
LUPA = Extension(LUA.package, "lupa/lua54.c", "lupa.tests.suite", ("--library-dirs=.",), _only_lua_54)
