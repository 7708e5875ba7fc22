"""What is over a documented limit is refused without first taking the memory that it asks for."""

import resource
import sys

import pytest

from parpm.passes.planner import MAX_PIPELINE_LENGTH
from parpm.plan.syntax import MAX_NESTING
from tests.daemons import program_printing

# LLVM's verifier walks up from a scope until it reaches a function.
SCOPE_INSIDE_ITSELF = """
define void @f() !dbg !3 {
  ret void, !dbg !5
}
!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!0 = distinct !DICompileUnit(language: DW_LANG_C11, file: !1, emissionKind: FullDebug)
!1 = !DIFile(filename: "a.c", directory: ".")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = distinct !DISubprogram(name: "f", unit: !0, spFlags: DISPFlagDefinition)
!4 = distinct !DILexicalBlock(scope: !4)
!5 = !DILocation(line: 1, scope: !4)
"""
# LLVM spells out each element of a constant vector.
HUGE_CONSTANT = "@v = global <200000000 x i64> splat (i64 1)\n"
READ_WITH_LITTLE_TIME = """
from pathlib import Path
from parpm.llvm import allowance, process_state, reading
allowance._CPU_SECONDS = 0.2
with process_state.llvm_flags():
    reading.read_input([("m.ll", Path("m.ll"))], [], keep_names=False)
"""


def capped(size=1 << 30):
    return lambda: resource.setrlimit(resource.RLIMIT_AS, (size, size))


def refusal(work, *arguments, cap=1 << 30):
    done = work.parpm("compile", "-j", "1", "--no-cache", *arguments, check=False, preexec_fn=capped(cap))
    assert (done.returncode, done.stderr.count("\n")) == (1, 1), done.stderr
    return done.stderr


def test_an_endless_input(work):
    script = (
        "from parpm.cli import entry; from parpm.support import files;  files.MAX_INPUT_SIZE = 1 << 24; entry.main()"
    )
    done = work.run(sys.executable, "-c", script, "compile", "/dev/zero", check=False, preexec_fn=capped())
    assert done.returncode == 1 and "/dev/zero is over the limit" in done.stderr


@pytest.mark.parametrize(
    ("passes", "complaint"),
    [
        ("function(" * (MAX_NESTING + 1) + "dce" + ")" * (MAX_NESTING + 1), "deeper than the limit of 32"),
        ("a(" * (MAX_PIPELINE_LENGTH // 2), "deeper than the limit of 32"),
        ("dce," * (MAX_PIPELINE_LENGTH // 4) + "dce", "over the limit of 100000 bytes"),
        ("default<O2>," * 8000 + "dce", "over the limit of 100000 bytes"),
    ],
    ids=["just too deep", "far too deep", "too long", "too long once expanded"],
)
def test_pipelines(work, passes, complaint):
    assert complaint in refusal(work, work.write("m.ll", program_printing(1)), "--passes", passes)


def test_the_deepest_pipeline_runs(work):
    passes = "function(" * MAX_NESTING + "dce" + ")" * MAX_NESTING
    assert work.output_of(work.compile(work.write("m.ll", program_printing(4)), "--passes", passes)[0]) == "4"


def test_a_small_input_may_not_take_all_memory(work):
    assert "reading it took over 512 MiB" in refusal(work, work.write("m.ll", HUGE_CONSTANT), cap=8 << 30)


def test_an_input_may_not_keep_the_reader_in_a_loop(work):
    work.write("m.ll", SCOPE_INSIDE_ITSELF)
    done = work.run(sys.executable, "-c", READ_WITH_LITTLE_TIME, check=False, timeout=60)
    assert done.returncode == 1 and "s of processor time" in done.stderr
