"""A link through parpm takes the archive members and the definitions that lld's own takes."""

import pytest

pytestmark = [pytest.mark.usefixtures("warm_workers"), pytest.mark.thorough]

STDIO = "int puts(const char *); int printf(const char *, ...);\n"
PRINTS_VALUE = STDIO + 'int value(void); int main(void) { printf("%d", value()); }'


def announcing(name):
    return STDIO + f'__attribute__((constructor)) static void c(void) {{ puts("{name}"); }} void {name}(void) {{}}'


def test_a_native_member_that_only_dead_code_names_is_still_extracted(links):
    main = links.object("main.c", "void member(void); void dead(void) { member(); } int main(void) {}")
    library = links.archive(
        "lib.a", links.native("member.c", announcing("member")), links.native("u.c", announcing("u"))
    )
    assert links.agree(main, library) == "member\n"


@pytest.mark.parametrize("first_is_bitcode", [True, False])
def test_the_first_weak_definition_wins(links, first_is_bitcode):
    weak = "__attribute__((weak)) int value(void) { return %d; }"
    both = [links.object("bitcode.c", weak % 1), links.native("native.c", weak % 2)]
    main = links.object("main.c", PRINTS_VALUE)
    assert links.agree(main, *both[:: 1 if first_is_bitcode else -1]) == ("1" if first_is_bitcode else "2")


@pytest.mark.parametrize("flags", ["rcs", "rcsT"])
def test_grouped_archives_that_mix_bitcode_with_native_members(links, flags):
    one = links.object("one.c", "int two(void); int value(void) { return two() + 1; }")
    two = links.native("two.c", "int three(void); int two(void) { return three() + 10; }")
    three = links.object("three.c", "int three(void) { return 100; }")
    unused = links.object("unused.c", announcing("unused"))
    archives = links.archive("a b.a", one, three, unused, flags=flags), links.archive("é.a", two, flags=flags)
    main = links.object("main.c", PRINTS_VALUE)
    assert links.agree(main, "-Wl,--start-group", *archives, "-Wl,--end-group") == "111"


@pytest.mark.parametrize(
    ("before", "after", "printed"),
    [("--whole-archive", "--no-whole-archive", "a\nb\n"), ("-u,b", "--gc-sections", "b\n"), ("--icf=all", "-O1", "")],
)
def test_options_that_extract_members(links, before, after, printed):
    library = links.archive("lib.a", *(links.object(f"{name}.c", announcing(name)) for name in "ab"))
    assert links.agree(links.object("main.c", "int main(void) {}"), f"-Wl,{before}", library, f"-Wl,{after}") == printed


def test_wrap_and_defsym(links):
    source = "int __real_value(void), alias(void); int __wrap_value(void) { return __real_value() + alias(); }"
    objects = [
        links.object("main.c", PRINTS_VALUE),
        links.object("wrap.c", source),
        links.object("real.c", "int value(void) { return 1; } int target(void) { return 20; }"),
    ]
    assert links.agree(*objects, "-Wl,--wrap=value,--defsym=alias=target") == "21"


def test_a_linker_script_names_inputs_and_places_sections(links, work):
    entry = 'static const int e __attribute__((used, section(".entries"))) = %d;'
    source = (
        STDIO + 'extern int first[], last[]; int main(void) { for (int *p = first; p < last; p++) printf("%d", *p); }'
    )
    objects = [links.object("main.c", source), links.object("a.c", entry % 4), links.object("b.c", entry % 2)]
    work.write("inputs.ld", f"INPUT({' '.join(objects)})")
    work.write("place.ld", "SECTIONS { .entries : { first = .; KEEP(*(.entries)) last = .; } } INSERT AFTER .rodata;")
    assert links.agree("inputs.ld", "-Wl,-T,place.ld,--gc-sections") == "42"


@pytest.mark.parametrize(
    ("option", "text"), [("version-script", "V1 { global: value; local: *; };"), ("dynamic-list", "{ value; };")]
)
def test_a_shared_library_exports_the_same_symbols(links, work, option, text):
    work.write("list", text)
    library = links.object("lib.c", "int inner(void) { return 5; } int value(void) { return inner(); }")
    main = links.native("main.c", PRINTS_VALUE + "int inner(void) { return 6; }")
    words = ("-shared", library, f"-Wl,--{option}=list")
    links.plain(*words, output="plain.so")
    links.parallel(*words, output="split.so")
    assert links.launcher.was_split()
    assert links.dynamic_symbols("split.so") == links.dynamic_symbols("plain.so")
    assert work.output_of(main, "./split.so", "-rdynamic") == "5"


def test_a_bitcode_archive_defines_what_code_generation_calls(links):
    source = STDIO + 'volatile int n = 3; int main(void) { printf("%g", __builtin_powi(3, n)); }'
    runtime = links.object("runtime.c", "double __powidf2(double x, int n) { return 7; }")
    assert links.agree(links.object("main.c", source), links.archive("runtime.a", runtime), "-static-libgcc") == "7"


def test_exceptions_vtables_and_the_order_of_constructors(links, work):
    header = """#include <cstdio>
    struct Base { virtual int id() const { return 1; } virtual ~Base() {} };
    struct Says { Says(const char *s) { std::printf("%s ", s); } }; void fail();
    """
    thrower = 'struct D : Base { int id() const override { return 2; } }; Says b("b"); void fail() { throw D(); }'
    main = 'Says m("m"); int main() { try { fail(); } catch (Base &b) { std::printf("%d", b.id()); } }'
    objects = [
        links.object("main.cpp", header + main, "-g"),
        links.native("native.cpp", header + 'Says n("n"); Base kept;'),
        links.object("thrower.cpp", header + thrower, "-g"),
    ]
    assert sorted(links.agree(*objects, "-g", driver="clang++").split()) == ["2", "b", "m", "n"]
    work.tool("llvm-dwarfdump", "--verify", "out")
    assert "thrower.cpp" in work.tool("llvm-dwarfdump", "--name=fail", "out").stdout


@pytest.mark.parametrize("words", ["-no-pie", "-static", "-Wl,--lto-O0", "-O1", "-O3 -Wl,--lto-CGO1", "-march=haswell"])
def test_levels_and_kinds_of_executable(links, work, words):
    objects = links.object("main.c", PRINTS_VALUE), links.object("value.c", "int value(void) { return 3; }")
    work.write("words", "\ufeff" + "\r\n".join(objects))
    assert links.agree("-Wl,@words", *words.split()) == "3"


def test_notes_survive_the_placeholders(links, work):
    links.ballast = links.object("ballast.c", (work.folder / "ballast.c").read_text(), "-fcf-protection=full")
    links.parallel("-shared", "-nostdlib", "-Wl,-z,cet-report=error")
    assert links.launcher.was_split()
    assert "IBT, SHSTK" in work.tool("llvm-readelf", "--notes", "out").stdout
