"""What a shard is told about another shard's symbol is no more, and no less, than the module says."""

import re

import pytest

from tests.shards.objects.harness import MANY_SIZES, X86

ANNOTATED = """
#include <stdio.h>
#define NOTE __attribute__((annotate("audited")))
struct account { long balance ON_FIELD; };
ON_FUNCTION __attribute__((noinline)) void pay_in(struct account *to, long sum) {
  ON_LOCAL long fee = sum / 10;
  to->balance += sum - fee;
}
ON_FUNCTION __attribute__((noinline)) long worth(struct account *of) {
  ON_LOCAL long bonus = of->balance / 9;
  return of->balance + bonus;
}
int main(void) {
  struct account mine = {0};
  pay_in(&mine, 50);
  printf("%ld\\n", worth(&mine));
}
"""


@pytest.mark.parametrize("place", ["FIELD", "LOCAL", "FUNCTION"])
def test_strings_of_annotations_leave_no_undefined_symbol(build, place):
    macros = [f"-DON_{each}={'NOTE' if each == place else ''}" for each in ("FIELD", "LOCAL", "FUNCTION")]
    for path in build.objects("bank.c", ANNOTATED, *macros):
        assert build.undefined(path) == {"printf"}, path.name
        build.assert_prints("50\n", [path])


CALLS_BACK = """
#include <stdio.h>
static int floor_reached;
int descend(int);
__attribute__((leaf, noinline)) void take_stairs(int from) { if (from > 2) descend(from - 1); }
__attribute__((noinline)) int descend(int from) {
  floor_reached = from;
  take_stairs(from);
  return floor_reached;
}
int main(void) { printf("%d\\n", descend(9)); }
"""


def test_a_leaf_function_that_the_module_defines_may_call_back(build):
    build.assert_prints("2\n", build.objects("stairs.c", CALLS_BACK, sizes=MANY_SIZES))


EXPORTED = {
    "function": ("int target(int x) { return x * 9; }", "int target(int);", "target(x)"),
    "variable": ("int target = 9;", "extern int target;", "target * x"),
}


@pytest.mark.parametrize("kind", EXPORTED)
def test_a_pointer_in_a_librarys_data_equals_the_programs_own(build, work, kind):
    """A program without PIC gives the symbol a new address, which only a reference to the public name follows."""
    definition, declaration, use = EXPORTED[kind]
    library = f"""
    {definition}
    void *published = (void *)&target;
    void *fetch(void) {{ return published; }}
    int scale(int x) {{ return {use}; }}
    """
    program = f"""
    #include <stdio.h>
    {declaration}
    void *fetch(void);
    int main(void) {{ puts(fetch() == (void *)&target ? "equal" : "different"); }}
    """
    main = build.plain("main.c", program, "-fno-pic")
    for path in build.objects("library.c", library, "-fno-semantic-interposition"):
        work.tool("clang", "-shared", path, "-o", "library.so")
        assert work.output_of("-no-pie", main, work.folder / "library.so") == "equal\n", path.name


TAGGED = """
LINKAGE long samples[6];
void record(int slot, long value) { samples[slot] = value; }
long recall(int slot) { return samples[slot]; }
long spread(int low, int high) { return samples[high] - samples[low]; }
"""


@pytest.mark.parametrize("linkage", ["static", '__attribute__((visibility("hidden")))'], ids=["static", "hidden"])
def test_a_variable_with_a_memory_tag_is_listed_and_reached_through_the_got(build, linkage):
    flags = ["--target=aarch64-linux-android34", "-march=armv8.5-a+memtag", "-fsanitize=memtag-globals"]
    for path in build.objects("samples.c", TAGGED, f"-DLINKAGE={linkage}", *flags):
        relocations = build.readelf(path, "--relocs")
        kinds = set(re.findall(r"R_AARCH64_(\w+) +\w+ samples\b", relocations))
        assert kinds == {"ADR_GOT_PAGE", "LD64_GOT_LO12_NC", "NONE"}, path.name
        assert ".rela.memtag.globals.static" in relocations, path.name


VECTOR_VARIANT = """
declare float @shade(float) nounwind willreturn memory(none)
declare <4 x float> @shade_four(<4 x float>) nounwind willreturn memory(none)
@llvm.compiler.used = appending global [1 x ptr] [ptr @shade_four], section "llvm.metadata"
attributes #0 = { "vector-function-abi-variant"="_ZGV_LLVM_N4v_shade(shade_four)" }
"""
SHADING_LOOP = """
define void @NAME(ptr %row) {
entry:
  br label %pixel
pixel:
  %column = phi i64 [ 0, %entry ], [ %next, %pixel ]
  %at = getelementptr inbounds float, ptr %row, i64 %column
  %before = load float, ptr %at
  %after = call float @shade(float %before) #0
  store float %after, ptr %at
  %next = add nuw i64 %column, 1
  %more = icmp ult i64 %next, 640
  br i1 %more, label %pixel, label %done
done:
  ret void
}
"""


def test_every_loop_calls_the_vector_variant_that_an_attribute_names(build):
    loops = "".join(SHADING_LOOP.replace("NAME", name) for name in ("red", "green", "blue"))
    for path in build.objects("shade.ll", X86 + VECTOR_VARIANT + loops):
        assert build.undefined(path) == {"shade_four"}, path.name


REPLACEABLE = {
    "variable": (
        "__attribute__((weak)) int usual = 5; extern int chosen;",
        "usual",
        'int chosen = 8; extern int usual __attribute__((alias("chosen")));',
    ),
    "constant": (
        "__attribute__((weak)) const int usual = 5; extern const int chosen;",
        "usual",
        'const int chosen = 8; extern const int usual __attribute__((alias("chosen")));',
    ),
    "function": (
        "__attribute__((weak)) int usual(void) { return 5; } int chosen(void);",
        "usual()",
        'int chosen(void) { return 8; } int usual(void) __attribute__((alias("chosen")));',
    ),
}


@pytest.mark.parametrize("kind", REPLACEABLE)
def test_a_weak_symbol_may_turn_out_to_be_another_symbol(build, kind):
    declarations, value, replacement = REPLACEABLE[kind]
    program = f"""
    #include <stdio.h>
    {declarations}
    __attribute__((noinline)) int setting(void) {{ return {value}; }}
    __attribute__((noinline)) int overridden(void) {{ return &usual == &chosen; }}
    __attribute__((noinline)) int untouched(void) {{ return &chosen != &usual; }}
    int main(void) {{ printf("%d %d %d\\n", setting(), overridden(), untouched()); }}
    """
    build.assert_prints("8 1 0\n", build.objects("main.c", program), build.plain("other.c", replacement))


@pytest.mark.parametrize("kind", ['alias("count_bytes")', 'ifunc("choose")'])
def test_no_call_is_added_to_a_library_function_that_is_an_alias_of_the_caller(build, kind):
    source = f"""
        int printf(const char *, ...);
        unsigned long count_bytes(const char *text) {{ const char *end = text; while (*end) end++; return end - text; }}
        void *choose(void) {{ return count_bytes; }}
        unsigned long strlen(const char *) __attribute__(({kind}));
        const char *volatile word = "shard";
        int main(void) {{ printf("%lu", count_bytes(word)); }}
    """
    build.assert_prints("5", build.objects("own_libc.c", source, "-fvisibility=hidden"))
