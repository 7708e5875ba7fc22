"""A body or a value that one shard copies from another stays in step with its owner, and is there when needed."""

import pytest

from tests.shards.objects.harness import MANY_SIZES, X86

CALLS_A_STATIC = """
#include <stdio.h>
static int to_fahrenheit(int degrees) { return degrees * 2 + 30; }
static inline __attribute__((always_inline)) int convert(int degrees) { return to_fahrenheit(degrees); }
typedef int converter(int);
converter *converter_for(int imperial) { return imperial ? convert : NULL; }
int forecast(int degrees) { return converter_for(1)(degrees); }
int main(int argc, char **argv) { printf("%d\\n", forecast(argc + 9)); }
"""


def test_a_static_outlives_every_copy_of_an_always_inline_function_that_calls_it(build):
    """The call to `convert` becomes direct only after inlining, when its owner has no more use for the static."""
    build.assert_prints("50\n", build.objects("weather.c", CALLS_A_STATIC, sizes=MANY_SIZES))


PASSES_A_POINTER = """
#include <stdio.h>
struct person { struct person *parent; int born; };
static __attribute__((noinline)) int parents_year(struct person *who) { return who->parent->born; }
static inline __attribute__((always_inline)) int ask_parent(struct person *who) { return parents_year(who); }
static int ask_nobody(struct person *who) { return -1; }
static int (*const questions[])(struct person *) = {ask_nobody, ask_parent};
static inline int ask(int which, struct person *who) { return questions[which](who); }
int interview(int which, struct person *who) { return ask(which, who); }
int main(void) {
  struct person eldest = {NULL, 1931}, middle = {&eldest, 1960}, youngest = {&middle, 1994};
  printf("%d\\n", ask(1, &youngest));
}
"""


def test_a_static_keeps_its_signature_for_every_copy_of_an_always_inline_function(build):
    """At -O3 the owner of `parents_year` would pass it the parent in place of the person."""
    # Bystanders would move the cuts, and part `parents_year` from `ask_parent`.
    objects = build.objects("family.c", PASSES_A_POINTER, level="3", sizes=(1, 8, 16, 22, 26, 30), bystanders=False)
    build.assert_prints("1960\n", objects)


FORCING_CALLERS = {
    "flatten": "__attribute__((flatten)) int hurried(int tries) { return timeout(tries) + 1; }",
    "call-site": "int hurried(int tries) { [[clang::always_inline]] return timeout(tries) + 1; }",
}


@pytest.mark.parametrize("caller", FORCING_CALLERS)
def test_one_caller_that_inlines_a_weak_function_does_not_bind_the_others(build, caller):
    program = f"""
    #include <stdio.h>
    __attribute__((weak)) int timeout(int tries) {{ return tries * 30; }}
    {FORCING_CALLERS[caller]}
    int main(int argc, char **argv) {{ printf("%d\\n", timeout(argc)); }}
    """
    override = build.plain("override.c", "int timeout(int tries) { return 777; }")
    build.assert_prints("777\n", build.objects("main.c", program, "-std=c2x"), override)


POINTED_AT = {
    "string": '@inner = private constant [5 x i8] c"deep\\00"',
    "variable": "@inner = internal global i32 4",
    "function": "define internal void @inner() {\n  ret void\n}",
}
LOADS_THE_POINTER = """
define ptr @NAME() {
  %found = load ptr, ptr @outer
  ret ptr %found
}
"""
COMPARES_THEM = """
#include <stdio.h>
void *north(void), *east(void), *south(void);
int main(void) { printf("%d\\n", north() && north() == east() && east() == south()); }
"""


@pytest.mark.parametrize("kind", POINTED_AT)
def test_a_local_symbol_that_a_folded_load_uncovers_is_reachable(build, kind):
    module = f"{X86}{POINTED_AT[kind]}\n@outer = internal constant ptr @inner\n"
    module += "".join(LOADS_THE_POINTER.replace("NAME", name) for name in ("north", "east", "south"))
    module += '!llvm.module.flags = !{!0}\n!0 = !{i32 8, !"PIC Level", i32 2}\n'
    main = build.plain("main.c", COMPARES_THEM)
    # The standard pipeline would fold the loads before the split.
    for path in build.objects("fold.ll", module, passes="function(instcombine)", sizes=(1, 2, 3, 8)):
        assert build.undefined(path) == set(), path.name
        build.assert_prints("1\n", [path], main)


CHOICES = {
    "switch": "switch (pin) {{ {} }}".format(" ".join(f"case {pin * 3}: DRIVE({pin})" for pin in range(40))),
    "conditions": " ".join(f"if (pin == {pin * 3}) DRIVE({pin})" for pin in range(40)),
}


@pytest.mark.parametrize("choice", CHOICES)
def test_a_large_function_that_folds_for_constant_arguments_is_inlined(build, choice):
    """Nothing defines `pin_does_not_exist`, so the program links only if every call is inlined and folded."""
    program = f"""
    #include <stdio.h>
    volatile int levels[40], pulses[40], delays[40];
    int pin_does_not_exist(void);
    #define DRIVE(n) {{ levels[n] = level; pulses[n] += 1; delays[n] = level >> 1; return levels[n] + delays[n]; }}
    static inline int drive(int pin, int level) {{
      {CHOICES[choice]}
      return pin_does_not_exist();
    }}
    __attribute__((noinline)) int lamp(int level) {{ return drive(6, level) + 1; }}
    __attribute__((noinline)) int motor(int level) {{ return drive(57, level) * 2; }}
    __attribute__((noinline)) int horn(int level) {{ return drive(111, level) - 3; }}
    int main(void) {{ printf("%d %d %d\\n", lamp(2), motor(4), horn(8)); }}
    """
    build.assert_prints("4 12 9\n", build.objects("pins.c", program, sizes=(1, 8, 24, 50)))


def test_an_assertion_about_a_pointer_argument_folds_away(build):
    stores = " ".join(f"port[{number}] = x;" for number in range(300))
    source = f"""
        void name_is_missing(void);
        volatile int port[300];
        static inline int announce(int x, const char *name) {{
          if (!name) {{ {stores} name_is_missing(); }}
          return x + name[0];
        }}
        int left(int x) {{ return announce(x, "left"); }}
        int right(int x) {{ return announce(x, "right"); }}
    """
    for path in build.objects("names.c", source):
        assert "name_is_missing" not in build.undefined(path), path.name


@pytest.mark.system_tools
def test_a_hot_call_to_a_large_function_is_inlined_across_shards(build):
    steps = "".join(f"x = (x ^ x >> {number % 11 + 1}) * {2 * number + 5};" for number in range(30))
    source = f"""
        unsigned scramble(unsigned x, unsigned y) {{ {steps} if (y == 99) {{ x += y; {steps} }} return x + y; }}
        __attribute__((noinline)) unsigned often(unsigned x) {{ return scramble(5, x) * 2; }}
        __attribute__((noinline)) unsigned seldom(unsigned x) {{ return scramble(x, x) + 2; }}
        int main(void) {{ volatile unsigned x = seldom(1); for (int i = 0; i < 100000; i++) x = often(x); }}
    """
    work = build.work
    profile = work.folder / "counts.profdata"
    work.tool("clang", "-O2", "-fprofile-instr-generate=counts.raw", build.source("hot.c", source), "-o", "counting")
    work.run("./counting")
    work.tool("llvm-profdata", "merge", "counts.raw", "-o", profile)
    for path in build.objects("hot.c", source, f"-fprofile-use={profile}", sizes=(1, 24)):
        code = {
            name: work.tool("llvm-objdump", "-dr", f"--disassemble-symbols={name}", path)
            for name in ("often", "seldom")
        }
        assert ["scramble" in each.stdout for each in code.values()] == [False, True], path.name
