"""What a program or a linker reads in order is in the order that clang gives it."""

import pytest


def test_a_label_from_module_assembly_precedes_the_variables_in_its_section(build):
    program = r"""
    #include <stdio.h>
    __asm__(".pushsection ports, \"aw\"\n .balign 2\n .globl first_port\n first_port:\n .popsection");
    #define PORT __attribute__((section("ports"))) short
    PORT ssh = 22; PORT smtp = 25; PORT http = 80;
    extern short first_port[], __stop_ports[];
    int mail_port(void) { return smtp; }
    int main(void) {
      printf("%d of ", mail_port());
      for (long i = 0; i < __stop_ports - first_port; i++) printf("%d,", first_port[i]);
    }
    """
    build.assert_prints("25 of 22,25,80,", build.objects("ports.c", program))


def test_dependent_libraries_are_searched_in_the_order_of_their_pragmas(build, work):
    """Library N has `from0` to `fromN`, so each symbol comes from its own library only in the right order."""
    names = ["walnut", "ash", "pine", "elm"]
    for index, name in enumerate(names):
        members = [
            build.plain(f"{name}{symbol}.c", f'const char *from{symbol} = "{name}";') for symbol in range(index + 1)
        ]
        work.tool("llvm-ar", "rcs", f"lib{name}.a", *members)
    program = "".join(f'#pragma comment(lib, "{name}")\n' for name in names)
    program += """
    #include <stdio.h>
    extern const char *from0, *from1, *from2, *from3;
    __attribute__((noinline)) void pair(const char *a, const char *b) { printf("%s %s ", a, b); }
    int main(void) { pair(from0, from1); pair(from2, from3); }
    """
    build.assert_prints("walnut ash pine elm ", build.objects("main.c", program), "-fuse-ld=lld", "-L.")


@pytest.mark.parametrize(
    ("section", "attribute", "expected"),
    [
        (".init_array", "constructor", "pointer1 pointer2 attribute main "),
        (".fini_array", "destructor", "main attribute pointer2 pointer1 "),
        (".init_array.300", "constructor(300)", "pointer1 pointer2 attribute main "),
    ],
    ids=["init_array", "fini_array", "priority"],
)
def test_pointers_placed_in_a_start_up_section_keep_their_turn(build, section, attribute, expected):
    program = f"""
    #include <stdio.h>
    static void pointer1(void) {{ printf("pointer1 "); }}
    static void pointer2(void) {{ printf("pointer2 "); }}
    __attribute__((used, section("{section}"))) void (*slot1)(void) = pointer1, (*slot2)(void) = pointer2;
    __attribute__(({attribute})) static void attribute(void) {{ printf("attribute "); }}
    int main(void) {{ printf(slot1 != slot2 ? "main " : "folded "); }}
    """
    build.assert_prints(expected, build.objects("start.c", program))


# A definition and a use for each kind of section that the pragma names.
PLACED = {
    "data": ("int NAME = 7;", "NAME"),
    "bss": ("int NAME = 0;", "NAME"),
    "rodata": ("const int NAME[2] = {7, 8};", "NAME[i]"),
    "relro": ("void *const NAME[2] = {label, 0};", "!NAME[i]"),
    "text": ("__attribute__((noinline)) int NAME(int i) { return i + __LINE__; }", "NAME(i)"),
}


@pytest.mark.parametrize("kind", PLACED)
def test_symbols_under_a_section_pragma_stay_in_source_order(build, kind):
    definition, use = PLACED[kind]
    names = ["spring", "summer", "autumn", "winter"]
    lines = ["#include <stdio.h>", 'char label[] = "out";', f'#pragma clang section {kind}="seasons"']
    lines += [definition.replace("NAME", name) for name in names]
    lines.append(f'#pragma clang section {kind}=""')
    lines += [f"int use_{name}(int i) {{ return {use.replace('NAME', name)}; }}" for name in reversed(names)]
    lines.append(f"void *volatile places[] = {{{', '.join(f'(void *)&{name}' for name in names)}}};")
    lines.append('int main(void) { for (int i = 0; i < 3; i++) printf("%d", places[i] < places[i + 1]); }')
    build.assert_prints("111", build.objects("seasons.c", "\n".join(lines)))


def test_sections_that_a_linker_script_gathers_keep_their_order(build):
    entries = "".join(f'__attribute__((section(".steps.{name}"))) int {name} = {n};\n' for n, name in enumerate("xyz"))
    source = f"""
        int printf(const char *, ...);
        {entries}
        __attribute__((noinline)) int last(void) {{ return z; }}
        __attribute__((noinline)) int first(void) {{ return x; }}
        extern int steps[];
        int main(void) {{ printf("%d%d%d", steps[0], steps[1], steps[2]); return last() - first() - 2; }}
    """
    build.work.write("steps.ld", "SECTIONS { .steps : { steps = .; KEEP(*(.steps.*)) } } INSERT AFTER .data;")
    build.assert_prints("012", build.objects("steps.c", source, sizes=(1, 5, 8)), "-Wl,-T,steps.ld")
