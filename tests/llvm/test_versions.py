"""What must hold for every version. `.ci/run` runs this, the hazards and the object tests with each."""

import pytest

from bench.corpus.program import LUA, WORKLOADS
from bench.support.commands import llvm_tool
from tests.frontends.harness import EVERY_FILE, SPLIT, Launcher
from tests.programs import many_functions

READER = """
from parpm.plugin import *
class Reader(FunctionPass):
    at = Point.EARLIEST
    def run(self, function, context):
        found = [instruction for block in function.blocks for instruction in block.instructions]
        print(*(each.opcode for each in found), *(each.operands[0].value for each in found if each.opcode == "store"))
        print(*(each.callee.text for each in found if isinstance(each, Call)))
"""
READ = """define void @f(i1 %c, ptr %p) {
  br i1 %c, label %a, label %b
a:
  store double 2.5, ptr %p
  br label %b
b:
  store i32 7, ptr %p
  call void asm sideeffect "nop", ""()
  ret void
}"""


@pytest.fixture
def launcher(work, monkeypatch):
    """With nothing to say which LLVM to use but the compiler."""
    llvm_tool("clang"), llvm_tool("llvm-objcopy")
    monkeypatch.delenv("PARPM_LLVM")
    return Launcher(work)


@pytest.mark.parametrize("flags", ["-O1 -fvectorize", "-O2 -ffast-math", "-O3 -g", "-Os", "-Oz", "-O2 -mcmodel=medium"])
@pytest.mark.usefixtures("warm_workers")
def test_one_piece_is_the_compilers_own_object(work, launcher, flags):
    work.write("a.c", many_functions(8) + "char large[1 << 17] = {1}; float half(float x) { return x / 3 - x; }")
    work.tool("clang", *flags.split(), "-c", "a.c", "-o", "clang.o")
    done = launcher.run(llvm_tool("clang"), *flags.split(), "-c", "a.c", env=EVERY_FILE)
    assert (launcher.decision(), done.stderr) == ("compiled (in one piece)", "")
    assert (work.folder / "a.o").read_bytes() == (work.folder / "clang.o").read_bytes()


@pytest.mark.parametrize("pipeline", [*(f"default<O{level}>" for level in "123sz"), "lto<O2>", "lto<O3>"])
def test_no_pass_makes_the_shards_merge(work, pipeline):
    done = work.parpm("plan", "--passes", pipeline)
    assert (done.stdout.count("(whole module, one core)"), done.stderr) == (0, "")


def test_python_passes_read_the_same_ir(work):
    work.write("reader.py", READER)
    done = work.parpm("compile", work.write("read.ll", READ), "--plugin=reader.py")
    assert done.stderr.splitlines() == ["br store br store call ret 2.5 7", "nop"]


def test_a_debug_build_of_cpp_says_nothing_and_keeps_a_functions_statics_with_it(work, launcher):
    source = """struct Shape { virtual int sides(); };
    int counted(Shape &shape) { static volatile int calls; calls = calls + 1; return shape.sides(); }
    int other(int x) { return x * 3; }"""
    work.write("a.cpp", source)
    done = launcher.run(llvm_tool("clang"), "-O2", "-g", "-c", "a.cpp", env={**SPLIT, "PARPM_SHARD_SIZE": "1"})
    assert launcher.was_split() and done.stderr == ""
    described = work.tool("llvm-dwarfdump", "--name=counted", "--show-children", "a.o").stdout
    assert "DW_OP_addr" in described.partition('"calls"')[2]


@pytest.mark.system_tools
def test_lua_is_split_and_runs_as_clangs_does(work, launcher):
    flags = ("-O2", "-w", *LUA.flags, LUA.source_path())
    launcher.run(llvm_tool("clang"), *flags, "-c", "-o", "lua.o")
    assert launcher.was_split()
    work.tool("clang", "lua.o", "-lm", "-o", "split")
    work.tool("clang", *flags, "-O0", "-lm", "-o", "plain")
    printed = [work.run(f"./{program}", WORKLOADS / LUA.workload).stdout for program in ("split", "plain")]
    assert printed[0] == printed[1] != ""
