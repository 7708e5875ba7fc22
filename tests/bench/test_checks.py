"""The checks on symbols and debug information find the faults that a splitter can make."""

import re

import pytest

from bench.corpus.program import DebugProbe
from bench.differential.object_comparison import object_differences
from bench.quality.debug_info import debugger_differences, description_differences, dwarf_errors
from bench.support.commands import llvm_tool, run
from bench.support.objects import symbol_differences, text_size

pytestmark = pytest.mark.system_tools

LIBRARY = "static int helper(void) { return 1; } int api(void) { return helper(); }"
PROGRAM = """static int limit = 7;
static int leaf(int depth) { return depth + limit++; }
static int branch(int depth) { return leaf(depth + 1); }
int main(void) { return branch(2); }
"""
PROBE = DebugProbe(("leaf", "branch"), (("leaf", "depth"), ("branch", "limit")))


@pytest.mark.parametrize(
    ("old", "new", "finding"),
    [
        ("return 1", "return 2", None),
        ("static", '__attribute__((visibility("hidden")))', "the reference lacks: helper FUNC GLOBAL HIDDEN"),
        ("static", "__attribute__((weak))", "not public in the source: helper"),
        ("int api", "__attribute__((used)) static int api", "missing: api"),
        ("int api", "__attribute__((weak)) int api", "changed: api FUNC WEAK"),
    ],
)
def test_changed_symbols_are_found(clang, old, new, finding):
    bitcode, reference = clang("library.bc", LIBRARY, "-c", "-emit-llvm"), clang("reference.o", LIBRARY, "-c")
    found = symbol_differences(clang("candidate.o", LIBRARY.replace(old, new), "-c"), reference, bitcode)
    assert any(finding in line for line in found) if finding else found == []


OBJECT = r"""#pragma comment(lib, "one")
#pragma comment(lib, "two")
asm(".section .note.vendor,\"a\",@note; .long 7; .section grouped,\"aG\",@progbits,key,comdat; .byte 1; .text");
asm(".section apart,\"a\",@progbits,unique,1; a: .byte 1; .section apart,\"a\",@progbits,unique,2; b: .byte 1; .text");
__attribute__((section("table"))) int first = 1, second = 1;
__attribute__((common)) int tentative;
__attribute__((weak)) int outside(void), spare = 1;
static int helper(void) { return outside(); }
int api(void) { return helper(); }
"""


@pytest.mark.parametrize(
    ("old", "new", "finding"),
    [
        ("static int", "static __attribute__((always_inline)) int", None),
        ("helper", "parpm_1", "leaked name: parpm_1"),
        (", spare = 1", "", "definition lost: spare"),
        ("int api", "int more; int api", "definition added: more"),
        ("static int", "int", "symbol changed: helper"),
        ("int api", '__attribute__((visibility("hidden"))) int api', "symbol changed: api"),
        ("__attribute__((common))", "", "symbol changed: tentative"),
        ("__attribute__((weak)) int outside(void),", "int outside(void); int", "symbol changed: outside"),
        ("outside", "impossible", "reference survives: impossible"),
        ("key,comdat", "key", "group flags: key"),
        ("key,comdat", "lock,comdat", "section groups: grouped"),
        ('vendor,\\"a', 'vendor,\\"aw', "section changed: .note.vendor"),
        (".long 7", ".long 8", "section contents: .note.vendor"),
        ('"one"', '"three"', "section contents: .deplibs"),
        ("first = 1, second = 1", "second = 1, first = 1", "order in section: table"),
        ('"table"', '"chair"', "symbol moved: first"),
        ("unique,2", "unique,1", "sections merged: a, b"),
    ],
)
def test_each_sort_of_difference_between_objects_is_found(clang, old, new, finding):
    bitcode, reference = clang("object.bc", OBJECT, "-c", "-emit-llvm"), clang("reference.o", OBJECT, "-c")
    found = object_differences(clang("candidate.o", OBJECT.replace(old, new), "-c"), reference, bitcode, ["impossible"])
    assert any(finding in line for line in found) if finding else found == []


def test_a_lost_table_of_significant_addresses_is_found(clang):
    bitcode, reference = clang("object.bc", OBJECT, "-c", "-emit-llvm"), clang("reference.o", OBJECT, "-c")
    candidate = clang("candidate.o", OBJECT, "-c", "-fno-addrsig")
    assert object_differences(candidate, reference, bitcode) == ["section lost: .llvm_addrsig"]


def test_text_size_covers_every_text_section(clang):
    assembly = r'asm(".text\n.zero 8\n.section .text.cold,\"ax\"\n.zero 100\n.data\n.zero 1000");'
    assert text_size(clang("sections.o", assembly, "-c")) == 108


def test_repeated_lost_and_changed_descriptions_are_found(clang, tmp_path):
    def differences(text, *flags):
        candidate = clang("same.o", text, "-g", *flags, "-c")
        return [re.sub(r"\S*\.c/", "", line) for line in description_differences(candidate, reference)]

    program = PROGRAM + "int total; struct pair { int a; } one;"
    reference = clang("same.o", program, "-g", "-c").rename(tmp_path / "reference.o")
    assert differences(program) == []
    assert differences(program, "-gline-tables-only") == ["not described: global limit, global one, global total"]
    assert differences(program.replace("int total", "long total")) == ["described differently: global total"]
    assert differences(program.replace("{ int a", "{\nint a")) == ["described differently: global one, member pair/a"]
    twice = program + "void f(void) { " + "{ static volatile int again; again++; }" * 2 + "}"
    assert differences(twice) == ["described more than once: variable f/again"]
    run([llvm_tool("ld.lld"), "-r", "--allow-multiple-definition", reference, reference, "-o", tmp_path / "twice.o"])
    assert "the compile units are" in description_differences(tmp_path / "twice.o", reference)[0]


def test_broken_dwarf_is_found(clang, tmp_path):
    sound = clang("sound.o", PROGRAM, "-g", "-c")
    (tmp_path / "zeros").write_bytes(bytes(4))
    run([llvm_tool("llvm-objcopy"), "--update-section=.debug_abbrev=zeros", sound, "broken.o"], directory=tmp_path)
    assert dwarf_errors(sound) == []
    assert dwarf_errors(tmp_path / "broken.o")


@pytest.mark.parametrize(
    ("text", "flag", "finding"),
    [
        (PROGRAM, "-gdwarf-4", None),
        (PROGRAM, "-g0", "no frame with a line for branch"),
        (PROGRAM, "-gline-tables-only", "prints depth in leaf as None"),
        ("\n" + PROGRAM, "-g", "puts branch at source.c:4, not source.c:3"),
        (PROGRAM.replace("7", "8"), "-g", "prints limit in branch as 8"),
    ],
    ids=["same", "no lines", "no variables", "wrong line", "wrong value"],
)
def test_what_gdb_shows_is_compared(clang, text, flag, finding):
    found = debugger_differences(PROBE, [clang("candidate", text, flag)], [clang("reference", PROGRAM, "-g")])
    assert any(finding in line for line in found) if finding else found == []
