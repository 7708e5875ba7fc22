"""Split builds with sanitizers, profiles and remarks say what clang's builds say."""

import re

import pytest
import yaml

from tests.frontends.harness import SPLIT
from tests.programs import many_functions

pytestmark = [pytest.mark.system_tools, pytest.mark.usefixtures("warm_workers")]

FINEST = {**SPLIT, "PARPM_SHARD_SIZE": "1"}
OVERFLOWS = """
#include <stdlib.h>
static int table[4];
__attribute__((noinline)) void fill(int i) { table[i & 3] = i; }
__attribute__((noinline)) int *row(void) { return table; }
__attribute__((noinline)) int peek(volatile int *p, int i) { return p[i]; }
__attribute__((noinline)) int on_heap(int i) { return peek(calloc(4, sizeof(int)), i); }
__attribute__((noinline)) int on_stack(int i) { int frame[4] = {0}; return peek(frame, i); }
__attribute__((noinline)) int in_static(int i) { fill(i); return peek(row(), i); }
__attribute__((noinline)) int too_large(int i) { return i + 2147483647; }
int main(int count, char **words) {
  int (*faults[])(int) = {on_heap, on_stack, in_static, too_large};
  return faults[atoi(words[1])](count + 2) & 0;
}
"""
RACE = """
#include <pthread.h>
static int shared;
__attribute__((noinline)) void *bump(void *unused) { shared++; return 0; }
__attribute__((noinline)) int seen(void) { return shared; }
int main(void) { pthread_t other; pthread_create(&other, 0, bump, 0); bump(0); pthread_join(other, 0); return !seen(); }
"""
SHAPES = """
#include <cstdio>
#include <vector>
struct Shape { virtual int area() const = 0; };
template <int N> struct Square : Shape { int area() const override { return N * N; } };
inline int clamp(int x) { return x > 50 ? 50 : x; }
static int unused(int x) { return x ? 1 : 2; }
int total(std::vector<Shape *> &all) { int sum = 0; for (auto *each : all) sum += clamp(each->area()); return sum; }
int main() {
  std::vector<Shape *> all;
  for (int i = 0; i < 3000; i++) all.push_back(i % 50 ? (Shape *)new Square<3> : new Square<9>);
  std::printf("%d\\n", total(all));
}
"""


def both(work, launcher, source, *flags, env=FINEST):
    """clang's program and the launcher's, and what each compiler said."""
    said = [work.tool("clang", "-O2", *flags, "-c", source, "-o", "theirs.o").stderr]
    said.append(launcher.clang("-O2", *flags, "-c", source, "-o", "ours.o", env=env).stderr)
    assert launcher.was_split()
    for name in ("theirs", "ours"):
        work.tool("clang++", *flags, f"{name}.o", "-o", name)
    return said


def without_addresses(report):
    return re.sub(r"0x[0-9a-f]+|==\d+==|\S*(theirs|ours)\S*|BuildId: \w+", "", report.partition("Shadow bytes")[0])


def test_address_and_undefined_sanitizers_give_clangs_reports(work, launcher):
    assert both(work, launcher, work.write("a.c", OVERFLOWS), "-g", "-fsanitize=address,undefined") == ["", ""]
    for fault, words in enumerate(["heap-buffer-overflow", "'frame'", "global variable 'table'", "integer overflow"]):
        theirs, ours = (work.run(name, str(fault), check=False).stderr for name in ("./theirs", "./ours"))
        assert words in ours
        assert without_addresses(ours) == without_addresses(theirs)


def test_the_thread_sanitizer_sees_a_race_on_a_static_of_another_shard(work, launcher):
    assert both(work, launcher, work.write("a.c", RACE), "-g", "-fsanitize=thread") == ["", ""]
    calls = [re.findall(r"__tsan_\w+", work.tool("llvm-objdump", "-r", name).stdout) for name in ("theirs.o", "ours.o")]
    assert sorted(calls[0]) == sorted(calls[1])
    assert "__tsan_write4" in calls[1]


def counters(work, name):
    work.run(f"./{name}", env={"LLVM_PROFILE_FILE": f"{name}.raw"})
    work.tool("llvm-profdata", "merge", f"{name}.raw", "-o", f"{name}.data")
    return work.tool("llvm-profdata", "merge", "--text", f"{name}.raw", "-o", "-").stdout


@pytest.mark.parametrize(("name", "level"), [("a.c", "-O2"), ("a.cpp", "-O3"), ("a.cpp", "-Os")])
def test_profiles_of_ir_are_clangs_and_serve_either_compiler(work, launcher, name, level):
    source = work.write(name, SHAPES if name == "a.cpp" else many_functions(8))
    both(work, launcher, source, level, "-fprofile-generate", env=SPLIT)
    assert counters(work, "ours") == counters(work, "theirs")
    strict = ("-fprofile-use=ours.data", "-Wbackend-plugin", "-Werror")
    assert both(work, launcher, source, level, *strict, env=SPLIT) == ["", ""]
    assert work.run("./ours").stdout == work.run("./theirs").stdout
    launcher.clang(level, *strict, "-c", source, "-o", "whole.o", env={**SPLIT, "PARPM_SHARD_SIZE": "999999"})
    assert launcher.decision() == "compiled (in one piece)"
    assert (work.folder / "whole.o").read_bytes() == (work.folder / "theirs.o").read_bytes()


def test_coverage_is_clangs(work, launcher):
    both(work, launcher, work.write("a.cpp", SHAPES), "-w", "-fprofile-instr-generate", "-fcoverage-mapping")
    assert counters(work, "ours") == counters(work, "theirs")
    theirs, ours = (
        work.tool("llvm-cov", "show", each, f"-instr-profile={each}.data").stdout for each in ("theirs", "ours")
    )
    assert ours == theirs
    assert re.search(r"3.00k\|inline int clamp", ours)


@pytest.mark.parametrize("kind", ["-fprofile-instr-generate", "-fprofile-generate"])
def test_a_wrong_expectation_is_clangs_error(work, launcher, kind):
    loop = "for (seen = 0; seen < 999; seen++) if (__builtin_expect(seen > 3, 0)) other = 1;"
    source = work.write("a.c", f"volatile int seen, other; int main(void) {{ {loop} }}")
    work.tool("clang", "-O2", kind, source, "-o", "theirs")
    counters(work, "theirs")
    command = ["-O2", "-fprofile-use=theirs.data", "-Wmisexpect", "-Werror", "-c", source]
    ours, theirs = launcher.clang(*command, env=SPLIT, check=False), work.tool("clang", *command, check=False)
    assert (ours.returncode, ours.stderr) == (1, theirs.stderr)


@pytest.mark.usefixtures("own_workers")
def test_remarks_and_records_are_clangs(work, launcher):
    flags = ("-Rpass=inline|vectorize", "-Rpass-missed=inline", "-fsave-optimization-record")
    theirs, ours = both(work, launcher, work.write("a.c", many_functions(8)), *flags, env=SPLIT)
    assert ours == theirs
    assert "[-Rpass-missed=inline]" in ours

    def records(name):
        return sorted(map(repr, yaml.load_all((work.folder / f"{name}.opt.yaml").read_text(), yaml.BaseLoader)))

    assert records("ours") == records("theirs")
    assert any("asm-printer" in record for record in records("ours"))


@pytest.mark.parametrize(
    ("flag", "word"), [("-fsanitize=address", "asan"), ("-fsanitize=thread", "tsan"), ("-fsanitize=memory", "msan")]
)
@pytest.mark.parametrize("size", ["1", "99999"])
def test_parpm_compile_says_which_pass_its_input_needs(work, flag, word, size):
    module = work.bitcode(work.write("a.c", OVERFLOWS), flag)
    said = work.parpm("compile", module, "--shard-size", size).stderr
    passes = re.fullmatch(r"parpm: warning: the input asks for .* end --passes with (\S+)\n", said)[1]
    assert (
        work.parpm("compile", module, "--shard-size", size, "--passes", f"default<O2>,{passes}", "-o", "a.o").stderr
        == ""
    )
    assert f"__{word}_" in work.tool("llvm-nm", "a.o").stdout


def test_parpm_compile_refuses_counters_that_nothing_lowers(work):
    module = work.bitcode(work.write("a.c", OVERFLOWS), "-fprofile-instr-generate")
    assert "start --passes with instrprof" in work.parpm("compile", module, check=False).stderr
    work.parpm("compile", module, "--passes=instrprof,default<O2>", "--shard-size=1", "-o", "a.o")
    assert "__llvm_prf_cnts" in work.tool("llvm-readelf", "-S", "a.o").stdout
