"""One compile's LLVM flags never reach another compile, or what the cache holds for it."""

import json
import sys
from contextlib import closing

import pytest
import trio

import parpm
from parpm.driver.compilation import compile_inputs
from parpm.driver.pools import open_pool
from parpm.frontends.cc import known_flags
from parpm.llvm.lasting_flags import RESETTABLE, lasting, name_of
from parpm.support.inputs import Input
from tests.programs import many_functions

SLOTS = "".join(
    f"define i32 @{name}(i32 %x) {{\n %p = alloca i32\n store i32 %x, ptr %p\n %y = load i32, ptr %p\n ret i32 %y\n}}\n"
    for name in "fgh"
)
# A value other than the default for each flag that may share a worker.
SAMPLE_WORDS = """
    -disable-auto-upgrade-debug-info -relocation-model=static -code-model=medium -mcpu=haswell -mattr=+avx2
    -emit-call-site-info=false -addrsig -large-data-threshold=8 -inlinedefault-threshold=0
    -locally-hot-callsite-threshold=1 -preserve-ll-uselistorder -function-sections -data-sections
    -unique-section-names=false -nozero-initialized-in-bss -use-ctors -emulated-tls -enable-tlsdesc
    -x86-relax-relocations=false -mc-relax-all -enable-no-infs-fp-math -enable-no-nans-fp-math -fp-contract=fast
    -debugger-tune=sce -strict-dwarf -force-dwarf-frame-section -target-abi=other -align-loops=64
    -vectorize-loops=false -vectorize-slp=false -interleave-loops=false -unroll-threshold-default=1
    -unroll-threshold-aggressive=1 -unroll-allow-partial=false -unroll-runtime=false -unroll-peel-max-count=0
    -inline-threshold=0 -inlinehint-threshold=0 -inlinecold-threshold=900 -force-vector-width=2
    -force-vector-interleave=3 -slp-threshold=100 -unroll-threshold=1 -unroll-count=3 -unroll-max-count=1
    -align-all-functions=7 -align-all-nofallthru-blocks=5 -x86-branches-within-32B-boundaries
    -x86-align-branch=call+ret -x86-align-branch-boundary=64 -x86-pad-max-prefix-size=3 -x86-asm-syntax=intel
    -x86-cmov-converter=false -generate-arange-section -icp-lto -trap-unreachable -no-trap-after-noreturn
    -inline-cold-callsite-threshold=900 -inline-deferral -do-counter-promotion -asan-recover
    -instrprof-atomic-counter-update-all -asan-globals-live-support=false -pgo-warn-misexpect
"""
SAMPLES = tuple(SAMPLE_WORDS.split())
VARIED = """
    int zeros[64]; __thread int own; extern int far; void touch(int);
    __attribute__((constructor)) void start(void) { touch(own + far); }
    void scale(int *restrict a, int *restrict b, int n) { for (int i = 0; i < n; i++) a[i] += b[i] * 3; }
    void four(float *restrict a, float *restrict b) { a[0] += b[0]; a[1] += b[1]; a[2] += b[2]; a[3] += b[3]; }
    void few(void) { for (int i = 0; i < 9; i++) touch(i); }
"""


def compile_on(pool, data, **options):
    return trio.run(compile_inputs, [Input("module", data)], parpm.Options(**options), pool).output


def test_every_resettable_flag_has_a_sample_and_the_launcher_sets_no_other():
    assert set(map(name_of, SAMPLES)) == RESETTABLE
    tables = (known_flags.BACK_END, known_flags.BACK_END_WITH_VALUE, known_flags.BACK_END_PREFIXES)
    assert lasting(flag for table in tables for flag in table.values()) == ()


def test_resettable_flags_share_a_worker_and_leave_no_trace(work):
    data = work.bitcode(work.write("m.c", many_functions(4) + VARIED), "-g").read_bytes()
    outputs = {(): set(), SAMPLES: set()}
    # In both orders, since LLVM may read a value only once.
    for order in ([(), SAMPLES, ()], [SAMPLES, (), SAMPLES]):
        with closing(open_pool("process", 1)) as pool:
            workers = list(pool.workers)
            for flags in order:
                outputs[flags].add(compile_on(pool, data, llvm_args=flags))
            assert pool.workers == workers
    assert len(outputs[()]) == len(outputs[SAMPLES]) == 1
    assert outputs[()] != outputs[SAMPLES]


@pytest.mark.parametrize("shard_size", [None, 1])
@pytest.mark.parametrize("flag", ["-opt-disable=sroa", "-opt-bisect-limit=0"])
def test_a_lasting_flag_reaches_neither_a_later_compile_nor_the_cache(flag, shard_size):
    def slots(compiler, *flags):
        options = parpm.Options(passes="sroa", emit="ll", shard_size=shard_size, llvm_args=flags)
        return compiler.compile(SLOTS.encode(), options).output.count(b"alloca")

    with parpm.Compiler(workers=1) as compiler:
        assert [slots(compiler, flag), slots(compiler)] == [3, 0]
    with parpm.Compiler(workers=1) as compiler:
        assert [slots(compiler), slots(compiler, flag)] == [0, 3]


def test_a_flag_that_counts_from_job_to_job_is_not_cached(work):
    work.compile(work.write("m.ll", SLOTS), "-j1", "--shard-size=1", "--llvm-arg=-opt-bisect-limit=1")
    assert json.loads(work.parpm("cache", "stats", "--json").stdout)["entries"] == 0


IN_PROCESS = """
import json, pathlib, sys, trio, parpm
from parpm.cache.store import Store
from parpm.driver.compilation import compile_inputs
from parpm.support.inputs import Input
from parpm.driver.pools import open_pool

def warnings(*flags):
    options = parpm.Options(passes="sroa", emit="ll", shard_size=1, llvm_args=flags)
    inputs, pool = [Input("m", pathlib.Path("m.ll").read_bytes())], open_pool(sys.argv[1], 2)
    result = trio.run(lambda: compile_inputs(inputs, options, pool, store=Store()))
    pool.close()
    return [said.message for said in result.diagnostics if said.severity == "warning"]

print(json.dumps([warnings("-opt-disable=sroa"), warnings("-opt-disable=sroa"), warnings(), Store().usage()]))
"""


@pytest.mark.parametrize("backend", ["thread", "serial"])
def test_a_process_that_cannot_be_replaced_warns_and_stores_nothing(work, backend):
    work.write("m.ll", SLOTS)
    first, same, (warning,), usage = json.loads(work.run(sys.executable, "-c", IN_PROCESS, backend).stdout)
    assert first == same == []
    assert "-opt-disable=sroa" in warning
    assert usage["entries"] == 0
