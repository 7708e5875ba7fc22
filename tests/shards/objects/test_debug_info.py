"""With -g, shards have stubs of types, files and lines, and the object has what clang writes."""

import hashlib
import random
import re
import sys
from collections import Counter
from pathlib import Path

import pytest
import yaml

import parpm
from bench.quality.debug_info import description_differences, dwarf_errors, entries
from parpm.shards.dwarf.format import padded, read_signed, read_unsigned, signed, unsigned
from tests.frontends.harness import SPLIT, Launcher
from tests.programs import many_functions
from tests.workbench import FRONT_END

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


EVERY_KIND = """
#include "shared.h"
#define LIMIT 64
namespace zoo {
enum class Diet : char { MEAT, PLANTS };
struct Animal { int legs = 4; Diet diet = Diet::PLANTS; virtual int noise() { return legs; } static int made; };
__attribute__((used)) int Animal::made = 7;
namespace { const int unused = 12; volatile int hidden = 3; }
int feed(int, ...);
}
using zoo::feed;
thread_local int visits;
__attribute__((used)) int gate = 2;
static inline int gone(int x) { return x + 1; }
template <int *Where, int (*Step)(int)> struct Counter { int next() { return Step(*Where); } };
static struct { long first, second; } pair;
static int tally(int by) {
  static int total;
  struct Local { int value; int twice() { return value * 2; } } local{by};
  { static short inner; inner += by; total += inner; }
  return total += local.twice();
}
int (*volatile indirect)(int) = tally;
FAR_BELOW
__attribute__((noinline)) int rows(int count, signed char narrow) {
  using namespace zoo;
  int cells[count];
  long wide = narrow;
again:
  for (int at = 0; at < count; at++) cells[at] = feed(at, from_header(at));
  if (feed(cells[1]) > LIMIT) goto again;
  return cells[0] + hidden + visits++;
}
__attribute__((noinline, used)) int visit(zoo::Animal *animal, unsigned char small) {
  unsigned long widened = small;
  auto lambda = [&](int more) { return tally(more) + animal->noise(); };
  pair.first += small;
  pair.second ^= small;
  return lambda(small) + Counter<&gate, gone>().next() + pair.first + pair.second + zoo::unused;
}
__attribute__((noinline)) int zoo::feed(int amount, ...) { asm volatile("" : "+r"(amount)); return amount; }
int main(int argc, char **) { zoo::Animal animal; return rows(argc + 2, -3) + visit(&animal, argc) + indirect(1) < 0; }
""".replace("FAR_BELOW", "\n" * 70000)
HEADER = "static inline int from_header(int x) {\n  return x * x;\n}\n"
ADDRESS = re.compile(r"0x[0-9a-f]{16}")
ROW = re.compile(r"^0x(\w{16}) +(\d+) +(\d+) +(\d+) +\d+ +\d+ +\d+ *(.*)", re.MULTILINE)
FORMS = [
    "-gdwarf-5",
    "-gdwarf-5 -gpubnames -ffunction-sections -fdebug-macro -gdwarf-aranges",
    "-gdwarf-5 -ggnu-pubnames -gembed-source",
    "-gdwarf-5 -gstrict-dwarf",
    "-gdwarf-4 -gpubnames -fdebug-macro",
    "-gdwarf-4 -gstrict-dwarf -ggnu-pubnames -ffunction-sections -gdwarf-aranges",
    "-gdwarf-3",
    "-gdwarf-3 -gstrict-dwarf -gpubnames",
    "-gdwarf-2 -ggnu-pubnames",
    "-gdwarf-2 -gstrict-dwarf",
]
AS_LLVM_FLAGS = {
    "-gstrict-dwarf": "-strict-dwarf",
    "-ffunction-sections": "-function-sections",
    "-gdwarf-aranges": "-generate-arange-section",
}


def built(build, flags, **options):
    """clang's object and parpm's, of a program with every kind of entry."""
    build.work.write("shared.h", HEADER)
    llvm_args = tuple(AS_LLVM_FLAGS[flag] for flag in flags.split() if flag in AS_LLVM_FLAGS)
    return build.objects("a.cpp", EVERY_KIND, "-w", *flags.split(), sizes=(1,), **{"llvm_args": llvm_args, **options})


def complaints(work, path):
    """LLVM leaves the types of its own conversions out of `.debug_names`, and its verifier minds that."""
    errors = re.findall(
        r"^error: (?!Aggregated|.* occurred \d).*",
        work.tool("llvm-dwarfdump", "--verify", path, check=False).stdout,
        re.M,
    )
    return [error for error in errors if not re.search(r"base_type\) with name DW_ATE_\w+ missing", error)]


def all_that_is_said(work, path):
    """Every entry, row and indexed name. Shards order symbols differently, so addresses count from a symbol."""
    work.tool("ld.lld", "-shared", path, "-o", linked := work.folder / "linked.so")
    symbols = sorted(line.split()[::2] for line in work.tool("llvm-nm", "--defined-only", linked).stdout.splitlines())
    starts = [(int(start, 16), name) for start, name in symbols if not name.startswith("$")]

    def symbolic(address, back=0):
        start, name = max((each for each in starts if each[0] <= address - back), default=(0, ""))
        return f"{name}+{address - start}"

    def spelled(name, value):
        value = re.sub(r", 0x(\w{16})\)", lambda at: symbolic(int(at[1], 16), back=1), re.sub(r"\s+", " ", value))
        value = re.sub(r"(?<=DW_OP_addr)x? 0x\w+|(?<=DW_OP_constx) 0x\w+", "", value)
        return ADDRESS.sub(lambda at: symbolic(int(at[0], 16), back=name.endswith(("high_pc", "return_pc"))), value)

    said = Counter()
    assert complaints(work, path) == []
    for entry in entries(linked):
        known = {name: spelled(name, value) for name, value in entry.attributes.items()}
        if entry.parent is None:
            known = {name: value for name, value in known.items() if not re.search("base|_pc|ranges|list", name)}
        elif "specification" in known:
            # parpm repeats the declaration's.
            known = {name: value for name, value in known.items() if not name.startswith("decl_")}
        said[entry.tag, entry.path, *sorted(known.items())] += 1
    table = work.tool("llvm-dwarfdump", "--debug-line", linked).stdout
    files = dict(re.findall(r'file_names\[ *(\d+)\]:\s+name: (".*")', table))
    for address, line, column, file, flags in ROW.findall(table):
        if "end_sequence" not in flags and line != "0":
            said[symbolic(int(address, 16)), files[file], line, column, flags] += 1
    flags = [f"--debug-{each}" for each in ("names", "pubnames", "pubtypes", "gnu-pubnames", "gnu-pubtypes", "macro")]
    indexes = work.tool("llvm-dwarfdump", *flags, linked).stdout
    said.update(re.findall(r'(?:String: 0x\w+|^0x\w+|macro:) +([A-Z ]*".*"|(?<=macro: ).*)', indexes, re.MULTILINE))
    return said


@pytest.mark.parametrize("flags", FORMS)
def test_the_same_code_gets_the_debug_information_that_clang_gives_it(build, flags):
    expected, actual = (all_that_is_said(build.work, path) for path in built(build, flags, exact=True))
    assert len(expected) > 60
    assert (expected - actual, actual - expected) == ({}, {})


ODD_C = r"""
int printf(const char *, ...);
static int square(int x) { return x * x; }
__attribute__((nodebug, noinline)) int quiet(int x) { return square(x) + 1; }
__attribute__((section("mine"))) int placed(int x) { return square(x + 2); }
int corner(int rows, int width, int cells[rows][width]) { typedef int row[width]; return cells[1][0] + sizeof(row); }
int parse(int x) {
  switch (x) {
#line 10 "grammar.y"
  case 1: { int y = x * 7; return printf("%d", y); }
#line 3 "/elsewhere/other.y"
  default: { static void *labels[] = {&&one, &&two}; goto *labels[x & 1]; one: return 1; two: return 2; }
  }
}
"""


def test_generated_lines_and_functions_without_a_description_are_as_clang_has_them(build):
    objects = build.objects("é x.c", ODD_C, "-g", "-fdebug-compilation-dir=.", sizes=(1,), exact=True)
    expected, actual = (all_that_is_said(build.work, path) for path in objects)
    # A shard with an array of variable length has its own type for the bounds.
    assert not expected - actual and {each[1].rpartition("/")[2] for each in actual - expected} <= {
        "__ARRAY_SIZE_TYPE__"
    }


def test_line_tables_alone_have_clangs_rows_and_inlined_calls(build):
    said = [all_that_is_said(build.work, path) for path in built(build, "-gline-tables-only", exact=True)]
    # clang leaves callees without a name.
    expected, actual = ({each for each in one if not each[0].startswith(("call_site", "subprogram"))} for one in said)
    assert any(each[0] == "inlined_subroutine" for each in expected)
    assert actual == expected


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("", {}),
        ("--target=aarch64-linux-gnu -fstandalone-debug", {}),
        ("", {"level": "0"}),
        ("", {"level": "s"}),
        ("", {"llvm_args": ("-pass-remarks=^$",)}),
        ("", {"passes": "function(sroa,instcombine)"}),
    ],
    ids=["standard", "AArch64", "unoptimised", "for size", "merged for a flag", "own passes"],
)
def test_every_pipeline_gives_one_unit_with_each_declaration_once(build, flags, options):
    reference, candidate = built(build, f"-g -gpubnames {flags}", **options)
    assert complaints(build.work, candidate) + description_differences(candidate, reference) == []
    functions = [each for each in entries(candidate) if each.tag == "subprogram" and "inline" in each.attributes]
    assert len({each.path for each in functions}) == len(functions)


def test_debug_information_changes_no_code_and_the_parts_no_byte(work):
    source = work.write("a.c", f"struct pair {{ struct pair *next; }} last;\n{many_functions(60)}")
    with parpm.Compiler(workers=1, cache=False) as compiler:
        plain = compiler.compile(work.bitcode(source), parpm.Options(shard_size=60))
        module = work.bitcode(source, "-g")
        results = [compiler.compile(module, parpm.Options(shard_size=60, parts=parts)) for parts in (1, 3)]
    assert [result.stats["stages"][0]["shards"] for result in results] == [1, 3]
    assert results[0].output == results[1].output
    assert plain.stats["shards"] == results[0].stats["shards"] > 4
    code = [work.tool("llvm-objdump", "-dr", work.write("a.o", each.output)).stdout for each in (plain, results[0])]
    assert code[0] == code[1]


def test_parts_share_the_types_that_each_of_them_has_read(build):
    build.work.write("shared.h", HEADER)
    for name, text in (("a.c", RECORDS + many_functions(8)), ("a.cpp", EVERY_KIND)):
        module = build.module(name, text, "-w", "-g", "-DMEMBER=int", "-DENTRY=entry")
        results = [build.compiler.compile(module, parpm.Options(shard_size=1, parts=parts)) for parts in (1, 2, 5)]
        assert [result.stats["stages"][0]["shards"] for result in results] == [1, 2, 5]
        assert len({result.output for result in results}) == 1


@pytest.mark.parametrize(
    ("flag", "llvm_args", "form"),
    [("-gdwarf64", (), "64-bit offsets"), ("-fdebug-types-section", ("-generate-type-units",), "type units")],
)
def test_an_unknown_form_is_compiled_in_one_piece_with_a_notice(build, flag, llvm_args, form):
    module = build.module("a.cpp", CLASSES, "-g", flag)
    result = build.compiler.compile(module, parpm.Options(shard_size=1, llvm_args=llvm_args))
    assert result.stats["shards"] == 1
    assert any(
        f"does not know how to join debug information with {form}" in said.message for said in result.diagnostics
    )
    assert dwarf_errors(build.work.write("a.o", result.output)) == []


def test_assembly_that_writes_dwarf_is_compiled_in_one_piece_with_a_notice(build):
    source = CLASSES + r'asm(".pushsection .debug_info; .long 2; .short 9; .popsection");'
    result = build.compiler.compile(build.module("a.cpp", source, "-g"), parpm.Options(shard_size=1))
    assert result.stats["shards"] == 1
    assert any("does not know how to join debug information" in said.message for said in result.diagnostics)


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


def test_debugging_flags_change_no_byte_and_records_have_real_positions(build):
    build.work.write("shared.h", HEADER)
    module = build.module("a.cpp", EVERY_KIND, "-w", "-g")
    plain = build.compiler.compile(module, parpm.Options(shard_size=8))
    watched = build.compiler.compile(module, parpm.Options(shard_size=8, verify_each=True, record_remarks="inline"))
    assert watched.output == plain.output and plain.stats["shards"] > 1
    records = "".join(said.message for said in watched.diagnostics)
    assert "parpm:" not in records
    found = list(yaml.load_all(records, yaml.BaseLoader))
    inlined = next(each for each in found if each["Args"][1].get("Callee") == "_ZL11from_headeri")
    assert (Path(inlined["DebugLoc"]["File"]).name, inlined["DebugLoc"]["Line"]) == ("a.cpp", "70030")
    assert {"String": "_Z4rowsia"} in inlined["Args"] and {"Line": "5"} in inlined["Args"]


def test_a_warning_from_a_shard_has_the_real_line(build):
    source = "void g(void);\nvoid f(int n) {\n#pragma clang loop vectorize(enable)\nwhile (n--) g(); }"
    result = build.compiler.compile(build.module("a.c", source, "-g"), parpm.Options(shard_size=1))
    assert result.stats["shards"] > 1
    assert any("a.c:4:1: loop not vectorized" in said.message for said in result.diagnostics)


def test_another_folder_and_a_new_member_recompile_nothing(work):
    def compiled(compiler, folder, member):
        (work.folder / folder).mkdir(exist_ok=True)
        source = work.write(f"{folder}/a.c", f"struct pair {{ int a; {member} }} *last;\n{many_functions(12)}")
        work.tool("clang", "-O2", "-g", *FRONT_END, "a.c", cwd=source.parent)
        return compiler.compile(source.with_suffix(".bc"), parpm.Options(shard_size=1))

    with parpm.Compiler(workers=1) as compiler:
        compiled(compiler, "one", "")
        warm = compiled(compiler, "two", "long added;")
    with parpm.Compiler(workers=1, cache=False) as compiler:
        assert warm.output == compiled(compiler, "two", "long added;").output
    assert warm.stats["cache"]["hits"] == warm.stats["cache"]["jobs"] > 8
    assert b"added\0" in warm.output and b"/two\0" in warm.output and b"/one\0" not in warm.output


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


GDB = [
    *("break visit", "run", "print *animal", "print small", "print zoo::Animal::made", "print zoo::hidden", "delete"),
    *("break tally", "continue", "bt", "print by", "ptype local", "ptype zoo::Animal", "print gate", "delete"),
    *("break other", "continue", "print which()", "print sizeof(state)", "up", "print which()", "print sizeof(state)"),
]
LLDB = [
    *("b visit", "b other", "run", "frame variable -P1 animal small", "target variable gate", "expr zoo::Animal::made"),
    *("type lookup zoo::Animal", "bt 2", "continue", "expr sizeof(seen)"),
]
NAMESAKES = """
namespace { struct state { char bytes[SIZE]; }; }
static volatile struct state seen;
__attribute__((noinline, used)) static int which(void) { return sizeof seen + seen.bytes[0]; }
"""


def answers(work, debugger, commands):
    start = (
        ["gdb", "-batch", "-nx"]
        if debugger == "gdb"
        else ["lldb-22", "--batch", "--no-lldbinit", "-O", "settings set target.disable-aslr false"]
    )
    flag = "-ex" if debugger == "gdb" else "-o"
    done = work.run(*start, *(word for each in commands for word in (flag, each)), "./program", check=False)
    return re.sub(r"0x[0-9a-f]+|[Pp]rocess \d+|\+ ?\d+|Thread \w+", "", done.stdout + done.stderr)


@pytest.mark.system_tools
@pytest.mark.parametrize(
    ("flags", "link_flags", "debugger", "is_lto"),
    [
        ("-gdwarf-5", "", "gdb", False),
        ("-gdwarf-5 -gpubnames", "-Wl,--debug-names,--fatal-warnings", "lldb", False),
        ("-gdwarf-4 -ggnu-pubnames", "-Wl,--gdb-index", "gdb", False),
        ("-gdwarf-2 -gstrict-dwarf", "", "gdb", False),
        ("-gdwarf-3 -gstrict-dwarf", "", "lldb", False),
        ("-gdwarf-5 -ggnu-pubnames", "-Wl,--gdb-index", "gdb", True),
        ("-gdwarf-5 -gpubnames", "-Wl,--debug-names,--fatal-warnings", "lldb", True),
        ("-gdwarf-4", "", "lldb", True),
        ("-gdwarf-2", "", "gdb", True),
    ],
)
def test_debuggers_give_clangs_answers(work, flags, link_flags, debugger, is_lto):
    launcher, compiling = Launcher(work), ["-O2", "-fPIC", "-w", *flags.split(), *(["-flto"] if is_lto else [])]
    program = EVERY_KIND.replace("+ indirect(1) < 0", "+ indirect(1) + other() < 0").replace(
        "int main", "int other(); int main"
    )
    work.write("shared.h", HEADER)
    work.write("a.cpp", f"#define SIZE 4\n{NAMESAKES}{program}")
    work.write("b.cpp", f"#define SIZE 9\n{NAMESAKES}__attribute__((noinline)) int other() {{ return which(); }}")
    work.tool("clang", *compiling, "-c", "a.cpp", "b.cpp")
    linking = ["-O2", "a.o", "b.o", *link_flags.split(), "-o", "program"]
    work.tool("clang++", "-fuse-ld=lld", *linking)
    expected = answers(work, debugger, commands := GDB if debugger == "gdb" else LLDB)
    assert "legs = 4" in expected and "= 9" in expected, expected
    finely = {**SPLIT, "PARPM_SHARD_SIZE": "1"}
    if is_lto:
        linker = Path(sys.executable).with_name("ld.parpm")
        work.tool("clang++", f"--ld-path={linker}", *linking, env=launcher.environment(finely))
    else:
        launcher.clang(*compiling, "-c", "a.cpp", env=finely)
        work.tool("clang++", "-fuse-ld=lld", *linking)
    assert launcher.was_split()
    assert complaints(work, "program") == []
    assert answers(work, debugger, commands) == expected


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


def test_numbers_read_back():
    for value in [random.Random(seed).randint(-(2 ** (seed % 33)), 2 ** (seed % 33)) for seed in range(300)]:
        assert read_signed(signed(value)) == (value, len(signed(value)))
        assert read_unsigned(unsigned(abs(value))) == (abs(value), len(unsigned(abs(value))))
        assert read_unsigned(padded(value % 2**28)) == (value % 2**28, 4)
