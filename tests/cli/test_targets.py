"""The target comes from the module unless a flag overrides it."""

import pytest

from tests.programs import many_functions

pytestmark = pytest.mark.usefixtures("warm_workers")

FREESTANDING = "".join(f"int v{n}; __attribute__((noinline)) int *f{n}(void) {{ return &v{n}; }}\n" for n in range(4))
SUM = "void add(float *restrict a, float *restrict b) { for (int i = 0; i < 64; i++) a[i] += b[i]; }\n"
SUM += "int g(void) { return 1; }"


def listing(work, source, front_end_flags, *flags):
    module = work.bitcode(work.write("m.c", source), *front_end_flags)
    compiled, stats = work.compile(module, "--shard-size", "1", *flags)
    assert stats["shards"] > 1
    return work.tool("llvm-objdump", "-dr", compiled).stdout


@pytest.mark.parametrize(
    ("front_end_flags", "flags", "relocation"),
    [
        ([], [], "R_X86_64_REX_GOTPCRELX"),
        (["-fPIE"], [], "R_X86_64_PC32"),
        (["-fno-pic"], [], "R_X86_64_32"),
        (["-fno-pic", "-mcmodel=large"], [], "R_X86_64_64"),
        (["-fno-pic"], ["--code-model=large"], "R_X86_64_64"),
        (["-fPIE"], ["--relocation-model=static"], "R_X86_64_32"),
        (["--target=aarch64-linux-gnu"], [], "R_AARCH64_ADR_GOT_PAGE"),
    ],
)
def test_relocation_and_code_model(work, front_end_flags, flags, relocation):
    assert relocation in listing(work, FREESTANDING, front_end_flags, *flags)


@pytest.mark.parametrize(
    ("front_end_flags", "flags", "wide"),
    [([], [], False), (["-march=haswell"], [], True), ([], ["--cpu=haswell"], True), ([], ["--features=+avx2"], True)],
)
def test_processor(work, front_end_flags, flags, wide):
    assert ("%ymm" in listing(work, SUM, front_end_flags, *flags)) == wide


@pytest.mark.parametrize(
    "triple", ["arm64-apple-macos13", "x86_64-pc-windows-msvc", "riscv64-linux-gnu", "i686-linux-gnu"]
)
def test_other_targets_compile_serially_with_a_notice(work, triple):
    module = work.bitcode(work.write("m.c", FREESTANDING), f"--target={triple}", "-fno-pic")
    done = work.parpm("compile", module, "--shard-size", "1", "-o", "out.o")
    assert done.stderr.startswith("parpm: note: compiling on one core")
    assert done.stderr.count("\n") == 1
    assert "f3" in work.tool("llvm-nm", "out.o").stdout


def test_a_module_with_stack_maps_compiles_serially(work):
    body = "() {\n  call void (i64, i32, ...) @llvm.experimental.stackmap(i64 1, i32 0)\n  ret void\n}\n"
    done = work.parpm("compile", work.write("m.ll", f"define void @a{body}define void @b{body}"), "--shard-size", "1")
    assert "llvm.experimental.stackmap" in done.stderr
    assert ".llvm_stackmaps" in work.tool("llvm-readelf", "-S", "m.o").stdout


@pytest.mark.system_tools
@pytest.mark.parametrize("clang", ["clang-14", "clang-19"])
@pytest.mark.parametrize("debug", ["-g0", "-g"])
def test_bitcode_from_older_clangs(work, clang, debug):
    work.write("many.c", many_functions(10))
    work.run(clang, "-O2", debug, "-fPIC", "-Xclang", "-disable-llvm-passes", "-emit-llvm", "-c", "many.c")
    compiled, stats = work.compile("many.bc", "--shard-size", "200")
    assert stats["shards"] > 1
    assert work.output_of(compiled) == work.output_of("-O2", "many.c")
