"""With -g, shards have stand-ins for lines, checksums and types, and the object has the real ones."""

import hashlib
import random
import re

import pytest
from parpm.shards.join.dwarf import _number, _signed

import parpm
from tests.frontends.harness import SPLIT, Launcher
from tests.programs import many_functions

RECORDS = """
#include "shared.h"
struct node { struct node *next; MEMBER weight; union { int tag; char bytes[4]; }; };
typedef struct { struct node first; int count; } list;
static int twice(int x) { return x * 2; }
__attribute__((noinline)) static int weigh(struct node *node) {
  return node->weight + node->tag + from_header(node->tag); // weigh
}
#line 70000
__attribute__((noinline)) static int count(list *all) {
  for (struct node *node = &all->first; node; node = node->next)
    all->count += twice(weigh(node));
  return all->count; // count
}
__attribute__((noinline)) int ENTRY(int x) {
  list all = {{0, x, {3}}, 0}, *volatile seen = &all;
  return count(seen);
}
"""
CLASSES = """
namespace zoo {
struct Animal { int legs = 4; virtual int noise() { return legs; } static int made; };
int Animal::made = 7;
template <class T> struct Pen { T held; struct Gate { bool open; } gate; int count(); };
template <class T> __attribute__((noinline)) int Pen<T>::count() { return held.noise() + gate.open; }
}
__attribute__((noinline)) int visit(zoo::Pen<zoo::Animal> *pen) { return pen->count() + zoo::Animal::made; }
int main() { zoo::Pen<zoo::Animal> pen{{}, {true}}; return visit(&pen) - 12; }
"""
LOCAL_CLASS = """
namespace { struct Tally { static int made; virtual void add() { made++; } }; int Tally::made = 7; }
__attribute__((noinline)) int *count() { Tally *volatile tally = new Tally; tally->add(); return &Tally::made; }
__attribute__((noinline)) int idle(int *volatile made) { return *made - 8; }
int main() { volatile int status = idle(count()); return status; }
"""


def positions(work, path):
    """Every line that the debug information gives, by what it is the line of."""
    assert "No errors" in work.tool("llvm-dwarfdump", "--verify", path).stdout
    entries = work.tool("llvm-dwarfdump", "--debug-info", "--debug-types", path).stdout.split("\n\n")
    declared = {
        tuple(re.findall(r"DW_AT_(?:name|decl_line|call_line)\s+\((.*)\)", each)) for each in entries if "_line" in each
    }
    table = work.tool("llvm-dwarfdump", "--debug-line", path).stdout
    rows = {tuple(row) for row in re.findall(r"^0x\w{16} +(\d+) +(\d+)", table, re.MULTILINE)}
    return declared, rows, set(re.findall(r"md5_checksum: (\w+)", table))


@pytest.mark.parametrize("flags", ["-gdwarf-5", "-gdwarf-4 -ffunction-sections", "-g --target=aarch64-linux-gnu"])
def test_lines_and_checksums_are_those_of_shards_without_stand_ins(build, flags):
    build.work.write("shared.h", "static inline int from_header(int x) {\n  return x * x;\n}\n")
    source = RECORDS.replace("static int twice", "\n" * 9000 + "static int twice").replace(
        "    all->", "\n" * 5000 + "all->"
    )
    arguments = ("a.c", source, "-DMEMBER=int", "-DENTRY=entry", *flags.split())
    # A debugging aid shows the shards' text, so that has the real ones.
    real = [positions(build.work, path) for path in build.objects(*arguments, sizes=(1, 24), record_remarks="^$")]
    assert [positions(build.work, path) for path in build.objects(*arguments, sizes=(1, 24))] == real
    assert all(("75003", "3") in rows and checksums == real[0][2] for _, rows, checksums in real)


def test_an_inserted_line_recompiles_only_its_own_shards_and_gives_the_cold_bytes(work):
    def compiled(compiler, source):
        module = work.bitcode(work.write("a.c", f"struct pair {{ int a, b; }} last;\n{source}"), "-g")
        return compiler.compile(module, parpm.Options(shard_size=1))

    source = many_functions(12)
    body = source.index("{", source.index(" f3(")) + 1
    edited = f"{source[:body]}\n  last.b++;\n\n{source[body:]}"
    with parpm.Compiler(workers=1) as compiler:
        compiled(compiler, source)
        moved = compiled(compiler, f"// A new first line.\n{source}").stats["cache"]
        warm = compiled(compiler, edited)
    with parpm.Compiler(workers=1, cache=False) as compiler:
        assert warm.output == compiled(compiler, edited).output
    assert moved["hits"] == moved["jobs"] > 8
    assert warm.stats["cache"]["jobs"] > warm.stats["cache"]["hits"] >= warm.stats["cache"]["jobs"] / 2
    assert hashlib.md5((work.folder / "a.c").read_bytes()).digest() in warm.output


def test_a_warning_from_a_shard_has_the_real_line(build):
    source = "void g(void);\nvoid f(int n) {\n#pragma clang loop vectorize(enable)\nwhile (n--) g(); }"
    result = build.compiler.compile(build.module("a.c", source, "-g"), parpm.Options(shard_size=1))
    assert result.stats["shards"] > 1
    assert any("a.c:4:1: loop not vectorized" in said.message for said in result.diagnostics)


def debugged(work, *commands):
    return work.run("gdb", "-batch", "-nx", *(word for each in commands for word in ("-ex", each)), "./program").stdout


@pytest.mark.system_tools
@pytest.mark.parametrize("linker", ["bfd", "lld"])
def test_a_c_structure_is_described_once_and_is_not_taken_for_its_namesake(build, linker):
    work, objects = build.work, []
    work.write("shared.h", "static inline int from_header(int x) { return x * x; }\n")
    for entry, member in (("whole", "int"), ("real", "float")):
        *_, path = build.objects("a.c", RECORDS, "-g", f"-DMEMBER={member}", f"-DENTRY={entry}", sizes=(1,))
        assert work.tool("llvm-dwarfdump", path).stdout.count('DW_AT_name\t("weight")') == 1
        objects.append(path.rename(work.folder / f"{entry}.o"))
    main = build.plain("main.c", "int whole(int), real(int); int main(void) { return !whole(5) + !real(6); }")
    work.output_of(main, *objects, f"-fuse-ld={linker}")
    shown = debugged(
        work,
        "break weigh",
        "run",
        *["print node->weight", "whatis node->weight", "up", "print all->first.tag", "continue"] * 2,
    )
    assert re.findall(r"^(?:\$\d|type) = (.*)", shown, re.MULTILINE) == ["5", "int", "3", "6", "float", "3"]
    assert "a.c:7" in shown and "a.c:70002" in shown


@pytest.mark.system_tools
def test_a_local_classes_static_member_is_seen_from_every_shard_and_its_table_is_described_once(build):
    work = build.work
    for path in build.objects("a.cpp", LOCAL_CLASS, "-g", sizes=(1,)):
        assert len(re.findall(r"DW_AT_linkage_name.*_ZTV", work.tool("llvm-dwarfdump", path).stdout)) == 1
        work.output_of(path, driver="clang++")
        shown = debugged(work, "break idle", "run", "print Tally::made", "up", "print Tally::made")
        assert re.findall(r"^\$\d = (.*)", shown, re.MULTILINE) == ["8", "8"], path.name


@pytest.mark.system_tools
def test_a_class_is_described_once_and_seen_from_every_shard(build):
    work = build.work
    for path in build.objects("a.cpp", CLASSES, "-g", sizes=(1,)):
        assert work.tool("llvm-dwarfdump", path).stdout.count('DW_AT_name\t("legs")') == 1
        work.output_of(path, driver="clang++")
        shown = debugged(work, "break count", "run", "print held.legs", "print gate", "up", "print pen->held.made")
        assert re.findall(r"^\$\d = (.*)", shown, re.MULTILINE) == ["4", "{open = true}", "7"], path.name


@pytest.mark.system_tools
def test_split_dwarf_gives_one_unit_in_the_file_that_the_build_expects(build):
    work, launcher = build.work, Launcher(build.work)
    build.source("a.cpp", CLASSES)
    launcher.clang("-O2", "-g", "-gsplit-dwarf", "-c", "a.cpp", "-o", "named.o", env={**SPLIT, "PARPM_SHARD_SIZE": "1"})
    assert launcher.was_split()
    assert work.tool("llvm-dwarfdump", "named.dwo").stdout.count("DW_TAG_compile_unit") == 1
    assert "legs" not in work.tool("llvm-dwarfdump", "named.o").stdout
    work.output_of("named.o", driver="clang++")
    assert "$1 = 4" in debugged(work, "break count", "run", "print held.legs")


def test_signed_numbers_read_back():
    for value in [random.Random(seed).randint(-(2 ** (seed % 33)), 2 ** (seed % 33)) for seed in range(300)]:
        number, size = _number(encoded := _signed(value), 0)
        assert (number - ((encoded[-1] >> 6) << 7 * size), size) == (value, len(encoded))
