"""Cutting a module's text keeps its names, its flags and its debug information, however long its lines are."""

import resource

import pytest

from tests.shards.objects.harness import X86

DEBUGGED = """
#define CAPACITY 64
namespace harbour { int berths = 12; }
namespace tide { int height = 5; }
using namespace harbour;
using tide::height;
static volatile int ships = 3;
enum Flag { PENNANT = 8 };
Flag hoisted = PENNANT;
int elsewhere();
__attribute__((noinline)) int arrive(int n) { return ships + n; }
__attribute__((noinline)) int moor(int n) { return berths - ships * n; }
__attribute__((noinline)) int depart(int n) { return n * height; }
int main(int argc, char **) { return arrive(argc) + moor(argc) + depart(argc) + elsewhere() < 0; }
"""


@pytest.mark.system_tools
@pytest.mark.parametrize(
    ("expression", "value"),
    [("ships", 3), ("CAPACITY", 64), ("berths", 12), ("height", 5), ("(int)PENNANT", 8)],
    ids=["static", "macro", "using-directive", "using-declaration", "enumerator"],
)
def test_gdb_sees_the_files_scope_in_every_function(build, work, expression, value):
    namesakes = "static volatile int ships = 900; enum { PENNANT = 900 } mast; int elsewhere() { return ships + mast; }"
    other = build.plain("other.cpp", namesakes, "-g")
    # The first breakpoint makes gdb read the other file, whose static it then finds if it has no better one.
    commands = ["break elsewhere", "break arrive", "break moor", "break depart", "run"]
    commands += [f"print {expression}", "continue"] * 3
    for path in build.objects("harbour.cpp", DEBUGGED, "-g", "-fdebug-macro", sizes=(1, 24)):
        work.tool("clang++", other, path, "-o", "program")
        session = work.run("gdb", "-nx", "-batch", *(f"-ex={command}" for command in commands), "program", check=False)
        printed = [line.partition(" = ")[2] for line in session.stdout.splitlines() if line.startswith("$")]
        assert printed == [str(value)] * 3, f"{path.name}: {session.stderr}"


LOOKS_UP = """
define i32 @entry(i64 %index) {
  %at = getelementptr i32, ptr @numbers, i64 %index
  %number = load i32, ptr %at
  ret i32 %number
}
"""


def test_a_table_of_five_megabytes_is_split_within_a_memory_cap(build, work):
    numbers = [index * 48271 % 2147483647 for index in range(1_250_000)]
    table = f"@numbers = hidden constant [{len(numbers)} x i32] [i32 {', i32 '.join(map(str, numbers))}]\n"
    work.tool("llvm-as", build.source("table.ll", X86 + table + LOOKS_UP), "-o", "table.bc")
    capped = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_AS, (1500 << 20, 1500 << 20))}
    work.tool("clang", "-O2", "-fPIC", "-c", "table.bc", "-o", "clang.o", **capped)
    split, stats = work.compile("table.bc", "--shard-size", "1", "--no-cache", "-j1", **capped)
    assert stats["shards"] > 1
    program = '#include <stdio.h>\nint entry(long);\nint main(void) { printf("%d %d", entry(1), entry(1249999)); }'
    objects = [work.folder / "clang.o", split]
    build.assert_prints(f"{numbers[1]} {numbers[-1]}", objects, build.plain("main.c", program))


ENTRIES = 300


def each(pattern):
    return " ".join(pattern.replace("#", str(index)) for index in range(ENTRIES))


POINTER_TABLES = {
    "functions": f"""
        {each("static int f#(void) { return # * 3; }")}
        int (*const table[])(void) = {{ {each("f#,")} }};
        __attribute__((noinline)) int look_up(int index) {{ return table[index](); }}
        """,
    "variables": f"""
        {each("static int v# = # * 3;")}
        int *const table[] = {{ {each("&v#,")} }};
        __attribute__((noinline)) int look_up(int index) {{ return *table[index]; }}
        """,
    "labels": f"""
        __attribute__((noinline)) int look_up(int index) {{
          static void *const table[] = {{ {each("&&l#,")} }};
          goto *table[index];
          {each("l#: return # * 3;")}
        }}
        """,
}


@pytest.mark.parametrize("kind", POINTER_TABLES)
def test_every_entry_of_a_long_table_of_pointers_is_right(build, kind):
    """`python -m bench scale` shows how the time grows with such a table."""
    program = f"""
    #include <stdio.h>
    {POINTER_TABLES[kind]}
    int main(void) {{ for (int index = 0; index < {ENTRIES}; index++) printf("%d ", look_up(index)); }}
    """
    expected = "".join(f"{index * 3} " for index in range(ENTRIES))
    build.assert_prints(expected, build.objects("table.c", program, sizes=(24, 50)))


# Blocks and values have a namespace apart from types, though all three are written with `%`.
SHARED_NAME = """
%class.Pair.7 = type { i64, i64 }
declare void @fill(ptr)
define i64 @second(i1 %wanted) {
entry:
  %POINTER = alloca %class.Pair.7
  br i1 %wanted, label %BLOCK, label %leave
BLOCK:
  call void @fill(ptr %POINTER)
  %field = getelementptr %class.Pair.7, ptr %POINTER, i64 0, i32 1
  %filled = load i64, ptr %field
  br label %leave
leave:
  %result = phi i64 [ -1, %entry ], [ %filled, %BLOCK ]
  ret i64 %result
}
"""
FILLS = """
#include <stdio.h>
long second(_Bool);
void fill(long *pair) { pair[0] = 5; pair[1] = 6; }
int main(void) { printf("%ld %ld\\n", second(0), second(1)); }
"""


@pytest.mark.parametrize("namesake", ["BLOCK", "POINTER"], ids=["block", "value"])
def test_a_block_or_a_value_may_have_the_name_of_a_type(build, work, namesake):
    module = X86 + SHARED_NAME.replace(namesake, "class.Pair.7")
    main = build.plain("main.c", FILLS)
    build.assert_prints("-1 6\n", build.objects("pair.ll", module), main)
    # Local names last longest when the output is IR.
    _, stats = work.compile("pair.ll", "--emit", "ll", "--shard-size", "1", "--no-cache", "-j1", output="out.ll")
    assert stats["shards"] > 1
    build.assert_prints("-1 6\n", [work.folder / "out.ll"], main)


SIZED = """
char few[40], many[5000], most[70000];
int seeds[10] = {1};
const int primes[10] = {2, 3, 5};
int near(int i) { return few[i] + seeds[i] + primes[i]; }
int far(int i) { return many[i] + most[i]; }
"""


@pytest.mark.parametrize(
    ("flags", "many"), [((), ".bss"), (("-mlarge-data-threshold=1000",), ".lbss")], ids=["default", "chosen"]
)
def test_only_data_over_the_modules_threshold_goes_to_large_sections(build, work, compiler, flags, many):
    expected = {"few": ".bss", "seeds": ".data", "primes": ".rodata", "many": many, "most": ".lbss"}
    objects = list(build.objects("sized.c", SIZED, "-mcmodel=medium", *flags))
    whole = compiler.compile(build.module("sized.c", SIZED, "-mcmodel=medium", *flags))
    for path in [*objects, work.write("whole.o", whole.output)]:
        sections = build.sections_of_symbols(path)
        assert {name: sections[name] for name in expected} == expected, path.name
