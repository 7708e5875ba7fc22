"""Any loader can take a split object, and a call that is added late binds where the serial object's does."""

from collections import Counter

import pytest

import parpm
from bench.differential.jit import LOADERS, printed_under
from tests.shards.objects.harness import MANY_SIZES

CONSTANTS = """
int printf(const char *, ...);
#define APART __attribute__((noinline))
static inline __attribute__((always_inline)) int twice(int x) { return 2 * x; }
APART double three(double x) { return x * 3.25; }
APART double five(double x) { return x * 5.25; }
APART int pick(int x) { switch (x) { case 1: return printf("a"); case 2: return twice(printf("b")); case 3: return 9;
  case 4: return printf("%d", x); case 5: return 7; } return 0; }
APART int other(int x) { switch (x) { case 1: return printf("c"); case 2: return printf("d") + 5; case 3: return 8;
  case 4: return printf("%x", x); case 5: return 6; } return 1; }
volatile int one = 1;
int main(void) { pick(one); other(one); printf(" %g %g", three(one), five(one)); }
"""


def test_no_two_local_symbols_share_a_name(build, work):
    for path in build.objects("constants.c", CONSTANTS):
        names = Counter(name for kind, _, _, name in work.symbols(path) if kind not in ("SECTION", "FILE"))
        assert [name for name, count in names.items() if count > 1 and not name.startswith("$")] == []


@pytest.mark.parametrize("loader", LOADERS)
def test_a_jit_gives_each_function_its_own_constants(build, loader):
    for path in build.objects("constants.c", CONSTANTS):
        assert printed_under(loader, [path]) == "ac 3.25 5.25"


STATICS = {
    "its address is taken": ("double (*table[])(double) = {floor};", "table[0](1)", "101 97.5"),
    "it is inlined at every call": ("", "floor(input + 1) + floor(input)", "206 -3"),
    "it is inlined at its only call": ("", "floor(input)", "102.5 -3"),
}


@pytest.mark.parametrize("kind", STATICS)
def test_code_generation_calls_a_static_floor_only_if_that_survives(build, kind):
    more, use, expected = STATICS[kind]
    heavy = "for (int i = 0; i < 40; i++) { steps += i; }" if "only" in kind else ""
    source = f"""
    int printf(const char *, ...);
    volatile double input = 2.5;
    volatile int steps;
    static double floor(double x) {{ {heavy} return x + 100; }}
    {more}
    __attribute__((noinline)) double rounded(void) {{ return __builtin_floor(-input); }}
    int main(void) {{ printf("%g %g", {use}, rounded()); }}
    """
    build.assert_prints(expected, build.objects("floor.c", source, "-w", sizes=MANY_SIZES), "-lm")


def test_a_pass_calls_a_static_strlen(build):
    source = """
    int printf(const char *, ...);
    char *strchr(const char *, int);
    static __attribute__((noinline)) unsigned long own(const char *s) __asm__("strlen");
    static unsigned long own(const char *s) { return *s == 'a' ? 2 : 1; }
    unsigned long (*volatile kept)(const char *) = own;
    __attribute__((noinline)) long end(const char *s) { return strchr(s, 0) - s; }
    const char *volatile text = "abcdef";
    int main(void) { printf("%ld", end(text)); }
    """
    build.assert_prints("2", build.objects("strlen.c", source, sizes=MANY_SIZES))


PROBES = r"""
#define PROBE(name, value) do { __asm__ volatile( \
  "990: nop\n.pushsection .note.stapsdt,\"?\",\"note\"\n.balign 4\n.4byte 992f-991f, 994f-993f, 3\n" \
  "991: .asciz \"stapsdt\"\n992: .balign 4\n993: .8byte 990b\n.8byte _.stapsdt.base\n.8byte 0\n.asciz \"demo\"\n" \
  ".asciz \"" #name "\"\n.asciz \"-4@%0\"\n994: .balign 4\n.popsection\n" :: "nor"(value)); \
  __asm__ volatile(".ifndef _.stapsdt.base\n.pushsection .stapsdt.base,\"aG\",\"progbits\",.stapsdt.base,comdat\n" \
  ".weak _.stapsdt.base\n.hidden _.stapsdt.base\n_.stapsdt.base: .space 1\n.size _.stapsdt.base,1\n.popsection\n" \
  ".endif\n"); } while (0)
__attribute__((noinline)) int opened(int x) { PROBE(opened, x); return x + 1; }
__attribute__((noinline)) int closed(int x) { PROBE(closed, x); return x * 5; }
int main(int n, char **v) { PROBE(began, n); return closed(opened(n)) != 10; }
"""


@pytest.mark.parametrize("linker", ["bfd", "lld"])
def test_probes_in_several_shards_have_one_base(build, work, linker):
    for path in build.objects("probes.c", PROBES, sizes=(1,), bystanders=False):
        assert work.output_of(path, f"-fuse-ld={linker}") == ""
        notes = build.readelf("program", "--notes")
        assert notes.count("NT_STAPSDT") + notes.count("Unknown note type: (0x00000003)") == 3
        (base,) = (
            line.split("]")[1].split() for line in build.readelf("program", "-S").splitlines() if ".base" in line
        )
        assert int(base[4], 16) == 1


def test_a_flag_that_counts_passes_gives_the_same_bytes_for_any_workers(work):
    text = "".join(f"define i32 @f{n}() {{\n  %p = alloca i32\n  ret i32 {n}\n}}\n" for n in range(40)).encode()
    options = parpm.Options(passes="sroa", emit="ll", shard_size=1, llvm_args=("-opt-bisect-limit=5",))
    outputs = {parpm.compile(text, options, workers=workers).output for workers in (1, 3)}
    assert [output.count(b"alloca") for output in outputs] == [35]
