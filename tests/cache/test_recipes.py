"""The manual's recipes run as they are written, and the second build takes everything from the cache."""

import ensurepip
import json
import os
import re
import shutil
import sys
from pathlib import Path

import pytest

from bench.support.commands import llvm_tool
from tests.programs import many_functions

pytestmark = pytest.mark.system_tools

MANUAL = Path(__file__).parents[2] / "docs/cache.md"
# It builds as setuptools does, with $CC and a relative path, and needs nothing from an index.
BACK_END = """
import os, subprocess, zipfile

def build_wheel(folder, config_settings=None, metadata_directory=None):
    subprocess.run("$CC -g -O3 -fPIC -c big.c -o big.o", shell=True, check=True)
    with zipfile.ZipFile(os.path.join(folder, name := "big-1-py3-none-any.whl"), "w") as wheel:
        wheel.write("big.o")
        wheel.writestr("big-1.dist-info/METADATA", "Metadata-Version: 2.1\\nName: big\\nVersion: 1\\n")
        wheel.writestr("big-1.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n")
        wheel.writestr("big-1.dist-info/RECORD", "")
    return name
"""


def follow(work, heading, folder, **env):
    """Runs the recipe in the folder, and returns the statistics of its compile."""
    recipe = re.search(rf"## {heading}\n.*?```sh\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1]
    stats = folder / "stats"
    settings = {"CONFIG": "", "MIN_SIZE": 0, "SHARD_SIZE": 150, "JOBS": 1, "HISTORY": 0, "STATS_JSON": stats}
    env |= {f"PARPM_{name}": str(value) for name, value in settings.items()}
    env |= {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}", "MAKEFLAGS": ""}
    work.run("sh", "-ec", recipe.replace("clang-22", str(llvm_tool("clang"))), cwd=folder, env=env)
    return json.loads(stats.read_text())


def assert_all_hit_the_second_time(first, second):
    assert first["shards"] == second["shards"] > 1
    assert (first["cache"]["result"], first["cache"]["hits"]) == (False, 0)
    assert second["cache"]["result"] or second["cache"]["hits"] == second["cache"]["jobs"] > 0


def test_pip(work):
    (pip,) = Path(ensurepip.__file__).parent.glob("_bundled/pip-*.whl")
    shutil.unpack_archive(pip, work.folder / "pip", "zip")
    runs = []
    for name in ("first", "second"):
        (work.folder / name / "package").mkdir(parents=True)
        system = '[build-system]\nrequires = []\nbuild-backend = "back_end"\nbackend-path = ["."]\n'
        for file, text in (("pyproject.toml", system), ("back_end.py", BACK_END), ("big.c", many_functions(6))):
            work.write(f"{name}/package/{file}", text)
        offline = {"PIP_NO_INDEX": "1", "PIP_DISABLE_PIP_VERSION_CHECK": "1", "PIP_NO_CACHE_DIR": "1"}
        places = {"PYTHONPATH": str(work.folder / "pip"), "PIP_TARGET": str(work.folder / name / "site")}
        runs.append(follow(work, "With pip", work.folder / name, **offline, **places))
    assert_all_hit_the_second_time(*runs)
    assert work.output_of("second/site/big.o") == work.output_of("second/package/big.c")


def test_ci(work):
    for name in ("first", "second"):
        (work.folder / name).mkdir()
        work.write(f"{name}/Makefile", "CFLAGS = -O2\nbig.o:\n")
        work.write(f"{name}/big.c", many_functions(6))
    first = follow(work, "In CI", work.folder / "first")
    shutil.copy(work.folder / "first/parpm-cache.tar", work.folder / "second")
    shutil.rmtree(work.folder / "first")
    assert_all_hit_the_second_time(first, follow(work, "In CI", work.folder / "second"))
    assert work.output_of("second/big.o") == work.output_of("second/big.c")
