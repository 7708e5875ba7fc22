"""A Verilator model builds through the launcher, and the comparison of two builds notices a difference."""

import pytest

from bench.quality.generated.project import Project, compare
from bench.quality.generated.verilator_model import verilator_model
from bench.support.commands import llvm_tool

SPLIT = {"PARPM_MIN_SIZE": "0", "PARPM_SHARD_SIZE": "1", "PARPM_JOBS": "1"}
PROGRAM = """
#include <stdio.h>
__attribute__((noinline)) int answer(void) { return ANSWER; }
int main(void) { printf("%d\\n", answer()); }
"""


@pytest.mark.system_tools
def test_a_verilator_model_is_split_and_simulates_as_clangs_does(tmp_path):
    result = compare("verilator", verilator_model(), tmp_path)
    assert result.faults == []
    assert result.shards > 1


@pytest.mark.parametrize(
    ("launched_answer", "settings", "fault"),
    [
        ("7", SPLIT, None),
        ("8", SPLIT, "the output differs"),
        ("({int missing(void); missing();})", SPLIT, "missing"),
        ("7", {}, "did not split main.c"),
    ],
    ids=["same", "other-output", "no-link", "not-split"],
)
def test_a_build_passes_only_if_it_is_split_and_prints_the_same(tmp_path, launched_answer, settings, fault):
    def steps(launcher):
        clang, answer = llvm_tool("clang"), launched_answer if launcher else "7"
        return [[*launcher, clang, "-O2", f"-DANSWER={answer}", "-c", "main.c"], [clang, "main.o"]]

    project = Project(lambda folder: (folder / "main.c").write_text(PROGRAM), steps, ["./a.out"], "main.c", settings)
    faults = compare("tiny", project, tmp_path).faults
    assert [fault in found for found in faults] == ([True] if fault else [])
