"""The examples of the Python API run as they are written."""

import re
import sys
import tempfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def test_llvmlite_needs_no_compiler_or_linker(work):
    printed = work.run(sys.executable, ROOT / "examples/api/from_llvmlite.py", env={"PATH": ""}).stdout
    assert re.findall(r"= (\d+)", printed) == [str(sum(i**power for i in range(101))) for power in (1, 2, 3)]


@pytest.mark.system_tools
def test_rustc(work):
    printed = work.run(sys.executable, ROOT / "examples/api/from_rustc.py").stdout
    assert printed == "9592 primes below 100000, the last being 99991\n"


@pytest.mark.parametrize("page", ["python-api.md", "daemon.md"])
def test_the_python_in_the_docs(work, page):
    work.bitcode(work.write("big.c", "int main(void) { return 0; }\n")).rename(work.folder / "big.bc")
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    with tempfile.TemporaryDirectory(prefix="daemon-", dir="/tmp") as folder:
        environment = {"PARPM_SOCKET": f"{folder}/socket", "PARPM_DAEMON_JOBS": "1"}
        try:
            if page == "daemon.md":
                work.parpm("daemon", "start", env=environment)
            work.run(sys.executable, "-c", "\n".join(blocks), env=environment)
        finally:
            work.parpm("daemon", "stop", env=environment)
    assert work.output_of("big.o") == ""
