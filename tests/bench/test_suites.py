"""A test that fails, crashes or goes missing is a difference, and a file that was not split is noticed."""

import sys

import pytest

from bench.quality.suites import unittest_main
from bench.quality.suites.extensions import shards_in_log
from bench.quality.suites.outcomes import ENDING, differences, run_tests, usable_reference
from bench.support.commands import BenchError
from parpm.llvm.toolchains.choice import find_toolchain

SUITE = """import os, unittest
class Case(unittest.TestCase):
    def test_a(self):
        print("no newline", end="")
    def test_b(self):
        with self.subTest():
            {}
    def test_c(self):
        pass
"""


def outcomes(work, statement):
    (work.folder / "tests").mkdir(exist_ok=True)
    work.write("tests/__init__.py", "")
    work.write("tests/test_it.py", SUITE.format(statement))
    return run_tests([sys.executable, "-B", unittest_main.__file__, "tests"], work.folder)


@pytest.mark.parametrize(
    ("statement", "differing"),
    [
        ("pass", []),
        ("self.fail()", [ENDING, "test_b"]),
        ("self.skipTest('')", ["test_b"]),
        ("os._exit(0)", ["test_b", "test_c"]),
    ],
)
def test_each_test_is_compared(work, statement, differing):
    found = differences(usable_reference(outcomes(work, "pass")), outcomes(work, statement))
    assert [line.partition(":")[0].rpartition(".")[2] for line in found] == differing


def test_a_reference_that_fails_or_runs_nothing_is_refused(work):
    with pytest.raises(BenchError, match="test_b"):
        usable_reference(outcomes(work, "self.fail()"))
    with pytest.raises(BenchError, match="no test ran"):
        usable_reference(run_tests(["true"], work.folder))


def test_the_launchers_log_tells_a_split_file_from_others(work):
    variables = {"PARPM_LOG": "./log", "PARPM_CONFIG": "", "PARPM_SHARD_SIZE": "1", "PARPM_JOBS": "1"}
    for name, min_size in (("split.c", "0"), ("small.c", "9999")):
        work.write(name, "int one(void) { return 1; } int two(void) { return 2; }")
        work.parpm(
            "cc", find_toolchain().tool("clang"), "-O2", "-c", name, env={**variables, "PARPM_MIN_SIZE": min_size}
        )
    log = (work.folder / "log").read_text()
    assert [shards_in_log(log, name) for name in ("split.c", "small.c", "absent.c")] == [2, 1, 0]
