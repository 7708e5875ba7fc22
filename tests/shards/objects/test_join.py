"""Joining the shards' objects changes nothing that a linker acts on."""

import re

import pytest

import parpm
from tests.shards.objects.harness import X86

INSTANTIATED = """
void log_event(const void *, int);
template <int Id> struct Guard { Guard(); ~Guard(); };
template <int Id> Guard<Id>::Guard() { log_event(this, Id); }
template <int Id> Guard<Id>::~Guard() { log_event(this, -Id); }
template struct Guard<1>;
template struct Guard<2>;
"""


@pytest.mark.parametrize("flags", [(), ("-g", "-gz")], ids=["plain", "compressed-debug-information"])
def test_groups_of_constructors_and_destructors_stay_comdat(build, flags):
    """Their signatures, with C5 and D5, are local symbols that name no member."""
    expected = {("COMDAT", f"_ZN5GuardILi{number}EE{kind}5Ev") for number in (1, 2) for kind in "CD"}
    for path in build.launched("guard.cpp", INSTANTIATED, "-fno-exceptions", *flags):
        groups = re.findall(r"^(\S*) ?group section .*' \[(\w+)\]", build.readelf(path, "--section-groups"), re.M)
        assert sorted(groups) == sorted(expected), path.name
        assert bool(re.search(r"\.debug_info .* C ", build.readelf(path, "--sections"))) == bool(flags), path.name


GROUP_OF_STRONG_SYMBOLS = """
$bundle = comdat any
@answer = constant i32 42, comdat($bundle)
define i32 @question() comdat($bundle) {
  ret i32 54
}
"""
ASKS = """
#include <stdio.h>
extern const int answer;
int question(void);
int main(void) { printf("%d %d\\n", question(), answer); }
"""


def test_the_linker_keeps_one_copy_of_a_group_whose_key_is_no_member(build, work):
    main = build.plain("main.c", ASKS)
    for path in build.objects("bundle.ll", X86 + GROUP_OF_STRONG_SYMBOLS):
        build.assert_prints("54 42\n", [path], work.write("copy.o", path.read_bytes()), main)


def test_a_common_symbol_takes_its_space_once(build, work):
    program = """
    char arena[3 << 20];
    __attribute__((noinline)) void mark(int at) { arena[at] = 1; }
    int main(int argc, char **argv) { mark(argc); return arena[0]; }
    """
    for path in build.objects("arena.c", program, "-fcommon"):
        work.output_of(path)
        bss = int(work.tool("llvm-size", "program").stdout.splitlines()[1].split()[2])
        assert bss >> 20 == 3, path.name


# Each refers to `never_defined` from something that only garbage collection removes.
COLLECTABLE = {
    "function": ("int unused(int x) { return never_defined(x) + 1; } void *kept = &kept;", ["-ffunction-sections"]),
    "variable": ("int (*unused)(int) = never_defined; void *kept = &kept;", ["-fdata-sections"]),
    "beside-retained": (
        """
        __attribute__((section("hooks"), used, retain)) void *kept = &kept;
        __attribute__((section("hooks"))) int (*unused)(int) = never_defined;
        """,
        [],
    ),
}


@pytest.mark.parametrize("kind", COLLECTABLE)
def test_sections_of_one_name_are_collected_one_by_one(build, kind):
    definitions, flags = COLLECTABLE[kind]
    program = f"""
    #include <stdio.h>
    int never_defined(int);
    {definitions}
    __attribute__((noinline)) int needed(int x) {{ return x + 40 + !kept; }}
    int main(int argc, char **argv) {{ printf("%d\\n", needed(argc)); }}
    """
    objects = build.launched("main.c", program, *flags, "-fno-unique-section-names")
    build.assert_prints("41\n", objects, "-Wl,--gc-sections")


WITH_A_BUFFER = """
int fill(char *, int);
__attribute__((noinline)) int read_line(void) { char line[300]; return fill(line, sizeof line) - 1; }
int read_two(void) { return read_line() + read_line(); }
"""


@pytest.mark.parametrize("mixed", [False, True], ids=["every-function", "some-functions"])
def test_split_stacks_keep_the_notes_that_the_linker_reads(build, mixed):
    unit = WITH_A_BUFFER + ("__attribute__((no_split_stack)) int bare(void) { return fill(0, 0) + 2; }" * mixed)
    notes = []
    for path in build.objects("lines.c", unit, "-fsplit-stack"):
        notes.append(set(re.findall(r"\.note\.GNU-\S*split-stack", build.readelf(path, "--sections"))))
        assert ".note.GNU-split-stack" in notes[-1] and notes[-1] == notes[0], path.name
        assert "__morestack" in build.undefined(path), path.name


@pytest.mark.parametrize("triple", ["x86_64-linux-gnux32", "aarch64-linux-gnu_ilp32"])
def test_a_target_with_32_bit_elf_compiles_in_one_piece_with_a_notice(build, work, compiler, triple):
    module = build.module("lines.c", WITH_A_BUFFER, f"--target={triple}")
    work.tool("clang", "-O2", "-fPIC", f"--target={triple}", "-c", "lines.c", "-o", "clang.o")
    result = compiler.compile(module, parpm.Options(shard_size=1))
    assert result.stats["shards"] == 1
    assert [diagnostic.severity for diagnostic in result.diagnostics] == ["note"]
    for path in ("clang.o", work.write("parpm.o", result.output)):
        assert "ELF32" in build.readelf(path, "--file-header")
        assert [symbol[3] for symbol in work.strong_symbols(path)] == ["read_line", "read_two"]


def test_safe_folding_merges_functions_unless_another_shard_compares_them(build):
    twins = "".join(
        f"__attribute__((noinline)) int {name}(int x) {{ return x * 77 + 5; }}\n" for name in ("a", "b", "c", "d")
    )
    source = f"""
        int printf(const char *, ...);
        {twins}
        int (*volatile left)(int), (*volatile right)(int);
        __attribute__((noinline)) void remember(void) {{ left = a; right = b; }}
        int main(int count, char **words) {{ remember(); printf("%d %d", left == right, c(count) - d(count)); }}
    """
    flags = ("-ffunction-sections", "-fvisibility=hidden")
    for path in build.launched("twins.c", source, *flags):
        assert build.work.output_of(path, "-fuse-ld=lld", "-Wl,--icf=safe") == "0 0"
        addresses = {
            row.split()[-1]: row.split()[0] for row in build.work.tool("llvm-nm", "program").stdout.splitlines()
        }
        assert addresses["c"] == addresses["d"], path.name


def test_more_sections_than_a_header_can_count(build):
    count = 66_000
    variables = "".join(f"@v{number} = global i32 {number}\n" for number in range(count))
    main = f"define i32 @main() {{\n %v = load volatile i32, ptr @v{count - 1}\n %r = sub i32 %v, {count - 1}\n"
    module = build.module("many.ll", f"{variables}{main} ret i32 %r\n}}\n")
    result = build.compiler.compile(module, parpm.Options(level="0", shard_size=20, llvm_args=("-data-sections",)))
    assert result.stats["shards"] > 1
    for linker in ("-fuse-ld=lld", "-fuse-ld=bfd"):
        assert build.work.output_of(build.work.write("many.o", result.output), linker) == ""


@pytest.mark.parametrize("frames", ["-fasynchronous-unwind-tables", "-fno-asynchronous-unwind-tables"])
def test_a_thunk_that_every_shard_generates_is_there_once(build, frames):
    calls = "".join(f"__attribute__((noinline)) int {name}(void) {{ return target() + 1; }}\n" for name in "abc")
    source = f"""
        int printf(const char *, ...);
        int seven(void) {{ return 7; }}
        int (*volatile target)(void) = seven;
        {calls}
        int main(void) {{ printf("%d", a() + b() + c()); }}
    """
    counts = set()
    for path in build.objects("thunks.c", source, "-g", "-mretpoline", frames):
        assert build.work.output_of(path) == "24"
        assert build.readelf(path, "--section-groups").count("[__llvm_retpoline_r11]") == 1
        listed = build.work.tool("llvm-dwarfdump", "--eh-frame", "program")
        assert listed.stderr == ""
        counts.add(listed.stdout.count(" FDE "))
    assert len(counts) == 1
