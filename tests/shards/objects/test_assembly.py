"""Assembly that affects the whole file affects the whole of a split object."""

import re

import pytest


def binding_and_visibility(work, path, name):
    return [symbol[1:3] for symbol in work.symbols(path) if symbol[3] == name]


@pytest.mark.parametrize(("directive", "binding"), [(".globl", "GLOBAL"), (".weak", "WEAK")])
@pytest.mark.parametrize("place", ["module", "function"])
def test_a_static_that_assembly_exports_stays_exported(build, work, place, directive, binding):
    statement = f'__asm__("{directive} checksum");'
    unit = f"""
    {statement if place == "module" else f"void announce(void) {{ {statement} }}"}
    static __attribute__((used, noinline)) unsigned checksum(unsigned word) {{ return word ^ word >> 7; }}
    unsigned seal(unsigned word) {{ return checksum(word) << 1; }}
    int intact(unsigned word, unsigned sum) {{ return checksum(word) == sum; }}
    """
    for path in build.objects("unit.c", unit):
        assert binding_and_visibility(work, path, "checksum") == [(binding, "DEFAULT")], path.name


def with_assembly(place, *lines):
    statement = '__asm__("{}");'.format("\\n".join(lines).replace('"', '\\"'))
    return f"""
    {statement if place == "module" else ""}
    int width(int x) {{ {statement if place == "function" else ""} return x * 4; }}
    int height(int x) {{ return x * 3; }}
    """


@pytest.mark.parametrize("place", ["module", "function"])
def test_a_property_note_that_assembly_writes_survives(build, place):
    unit = with_assembly(
        place,
        '.pushsection .note.gnu.property, "a", @note',
        ".balign 8",
        ".long 4, 2f - 1f, 5",  # NT_GNU_PROPERTY_TYPE_0
        '.string "GNU"',
        "1: .long 0xc0008002, 4, 2",  # GNU_PROPERTY_X86_ISA_1_NEEDED
        ".balign 8",
        "2: .popsection",
    )
    for path in build.objects("unit.c", unit):
        assert build.readelf(path, "--notes").count("x86 ISA needed: x86-64-v2") == 1, path.name


@pytest.mark.parametrize("place", ["module", "function"])
def test_assembly_can_ask_for_an_executable_stack(build, place):
    unit = with_assembly(place, '.pushsection .note.GNU-stack, "x", @progbits', ".popsection")
    for path in build.objects("unit.c", unit):
        flags = re.findall(r"\.note\.GNU-stack +PROGBITS(?: +[0-9a-f]+){4} +([A-Z]*) ", build.readelf(path, "-S"))
        assert flags == ["X"], path.name


NUMBERED = {
    "local-label": r".pushsection weights, \"a\"\n weight%=: .short %c0",
    "global-label": r".pushsection weights, \"a\"\n .globl weight%=\n weight%=: .short %c0",
    "group": r".pushsection weights, \"aG\", @progbits, weight%=, comdat\n .short %c0",
}


@pytest.mark.parametrize("form", NUMBERED)
def test_names_that_assembly_numbers_differ_between_functions(build, form):
    program = f"""
    #include <stdio.h>
    #define WEIGH(grams) __asm__ volatile("{NUMBERED[form]}\\n .popsection" : : "i"(grams))
    void feather(void) {{ WEIGH(4); }}
    void letter(void) {{ WEIGH(30); }}
    void book(void) {{ WEIGH(200); }}
    void brick(void) {{ WEIGH(1000); }}
    extern const short __start_weights[], __stop_weights[];
    int main(void) {{
      int total = 0;
      for (long i = 0; i < __stop_weights - __start_weights; i++) total += __start_weights[i];
      printf("%d\\n", total);
    }}
    """
    build.assert_prints("1234\n", build.objects("scales.c", program))


def test_one_functions_assembly_makes_a_reference_weak_in_all(build):
    program = """
    #include <stdio.h>
    int optional_tracer(int);
    __attribute__((noinline)) int opening(int level) {
      __asm__(".weak optional_tracer");
      return level > 3 ? optional_tracer(level) : 10;
    }
    __attribute__((noinline)) int closing(int level) { return level > 4 ? optional_tracer(-level) : 20; }
    int main(int argc, char **argv) { printf("%d\\n", opening(argc) + closing(argc)); }
    """
    build.assert_prints("30\n", build.objects("trace.c", program))


@pytest.mark.parametrize(
    ("directive", "expected"),
    [(".hidden", ("GLOBAL", "HIDDEN")), (".protected", ("GLOBAL", "PROTECTED")), (".weak", ("WEAK", "DEFAULT"))],
    ids=["hidden", "protected", "weak"],
)
def test_one_functions_assembly_changes_how_another_function_is_exported(build, work, directive, expected):
    unit = f"""
    __attribute__((noinline)) int engine(int fuel) {{ return fuel * 11; }}
    int driver(int fuel) {{ return engine(fuel) + 1; }}
    void mechanic(void) {{ __asm__("{directive} engine"); }}
    """
    for path in build.objects("unit.c", unit):
        assert binding_and_visibility(work, path, "engine") == [expected], path.name


VERSIONS = {
    "kept": ("fare@TARIFF_A", "fare@@TARIFF_B"),
    "removed": ("fare@TARIFF_A, remove", "fare@@TARIFF_B, remove"),
    "renamed": ("fare@TARIFF_A", "fare@@@TARIFF_B"),
}
PASSENGER = """
#include <stdio.h>
int fare(int), increase(int), return_fare(int), old_fare(int);
__asm__(".symver old_fare, fare@TARIFF_A");
int main(void) { printf("%d %d %d %d\\n", old_fare(3), fare(3), increase(3), return_fare(3)); }
"""


@pytest.mark.parametrize("form", VERSIONS)
def test_functions_call_a_versioned_symbol_by_its_original_name(build, work, form):
    old, new = VERSIONS[form]
    library = f"""
    __attribute__((noinline)) int fare_a(int zones) {{ return zones * 20; }}
    __attribute__((noinline)) int fare_b(int zones) {{ return zones * 25 + 5; }}
    __asm__(".symver fare_a, {old}");
    __asm__(".symver fare_b, {new}");
    int increase(int zones) {{ return fare_b(zones) - fare_a(zones); }}
    int return_fare(int zones) {{ return 2 * fare_b(zones) - 1; }}
    """
    work.write("tariffs.map", "TARIFF_A { fare; increase; return_fare; };\nTARIFF_B { fare; } TARIFF_A;\n")
    main = build.plain("main.c", PASSENGER)
    for path in build.objects("fares.c", library):
        work.tool("clang", "-shared", path, "-Wl,--version-script=tariffs.map,-z,defs", "-o", "fares.so")
        assert work.output_of(main, work.folder / "fares.so") == "60 80 20 159\n", path.name


def test_a_numbered_label_in_another_function_is_the_one_that_is_found(build):
    source = """
        int printf(const char *, ...);
        __attribute__((noinline)) void before(void) { __asm__ volatile("jmp 8f; 7: .byte 11; 8:"); }
        __attribute__((noinline)) void marker(void) { __asm__ volatile("jmp 8f; 7: .byte 22; 8:"); }
        __attribute__((noinline)) int read(void) { int x; __asm__("movzbl 7b(%%rip), %0" : "=r"(x)); return x; }
        int main(void) { printf("%d", read()); }
    """
    build.assert_prints("22", build.objects("labels.c", source))


def test_assembly_can_subtract_symbols_of_any_shard(build):
    source = """
        int printf(const char *, ...);
        int low = 1, high = 2;
        __attribute__((noinline)) long expected(void) { return (char *)&high - (char *)&low; }
        __attribute__((noinline)) int odd(void) __asm__(".Lodd");
        int odd(void) { return low; }
        int main(void) {
          long distance;
          __asm__("movq $(high - low), %0" : "=r"(distance));
          printf("%d", (distance == expected()) + odd());
        }
    """
    build.assert_prints("2", build.objects("distance.c", source))
