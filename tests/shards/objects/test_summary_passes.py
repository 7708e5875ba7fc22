"""What IPA on summaries concludes reaches every shard, and it concludes nothing that the module does not warrant."""

import json

import pytest

import parpm
from parpm.plan import summary_passes
from parpm.shards.ipa.passes import PASSES
from tests.shards.objects.harness import X86

START = """int printf(const char *, ...); void impossible(void);
#define APART __attribute__((noinline))
"""
USERS = """APART int one(int x) { return USE(x) + 1; }
APART int two(int x) { return USE(x) * 2; }
int main(int count, char **words) { FIRST; printf("%d %d", one(count), two(count)); }
"""


def program(definitions, use, first=""):
    return f"{START}{definitions}\n#define USE(x) ({use})\n#define FIRST {first}\n{USERS}"


PROVEN = {
    "unwritten static": program("static struct { int a, b; } on = {1, 4};", "on.b != 4 ? impossible(), 0 : x + on.b"),
    "argument": program("static APART int f(int x, int n) { if (n != 4) impossible(); return x + n; }", "f(x, 4)"),
    "forwarded argument": program(
        """static APART int f(int x, int n) { if (n < -4 || n > 4) impossible(); return x + n; }
        static APART int g(int n, int x) { return f(x, n); }
        int third(int x) { return g(-4, x) + f(x, 0); }""",
        "g(4, x)",
    ),
    "address": program(
        "int a, b; static APART int f(int x, int *p, int *q) { if (p != &a || q) impossible(); return x + 4; }",
        "f(x, &a, 0)",
    ),
    "thread's static": program("static __thread int n = 4;", "n != 4 ? impossible(), 0 : x + n"),
    "result": program('APART int f(void) { printf("%s", ""); return 4; }', "f() != 4 ? impossible(), 0 : x + 4"),
}


@pytest.mark.parametrize("source", PROVEN.values(), ids=PROVEN)
def test_a_call_that_clang_proves_dead_is_gone(build, source):
    build.assert_prints("6 10", build.objects("a.c", source, "-w"))


ADDS = "static APART int f(int x, int n) { return x + n; }"
UNPROVEN = {
    "written through a pointer": program("static int n = 9; int *volatile p = &n;", "x + n", "*p = 4"),
    "written by another function": program("static int n = 9; APART void set(void) { n = 4; }", "x + n", "set()"),
    "written by assembly": program(
        "__attribute__((used)) static int n = 9;", "x + n", '__asm__ volatile("movl $4, n(%%rip)" ::: "memory")'
    ),
    "called through a pointer": program(
        f"{ADDS} int (*volatile p)(int, int) = f; int g(int x) {{ return f(x, 9); }}", "p(x, 4)"
    ),
    "called through an alias": program(
        f'{ADDS} int h(int, int) __attribute__((alias("f"))); int g(int x) {{ return f(x, 9); }}', "h(x, 4)"
    ),
    "forwarded from outside": program(
        f"{ADDS} APART int h(int x, int n) {{ return f(x, n); }} int g(int x) {{ return f(x, 9); }}", "h(x, x + 3)"
    ),
    "a thread's static that is written": program("static __thread int n = 9;", "x + n", "n = 4"),
    "passed as a copy": program(
        "struct S { long a[4]; } s = {3}; static APART int f(struct S own) { return ++*(volatile long *)own.a; }",
        "x + f(s)",
    ),
    "another address": program(
        "int a = 4, b; static APART int f(int *p) { return *p; } int g(void) { return f(&b); }", "x + f(&a)"
    ),
    "a result that the linker replaces": program(
        "__attribute__((weak)) int strong(void) { return 9; }", "x + strong()"
    ),
}


@pytest.mark.parametrize("source", UNPROVEN.values(), ids=UNPROVEN)
def test_one_other_use_forbids_the_conclusion(build, source):
    strong = build.plain("strong.c", "int strong(void) { return 4; }")
    build.assert_prints("6 10", build.objects("a.c", source), strong)


def test_a_call_through_an_alias_is_inlined(build):
    definitions = """int real(int x, int n) { if (n != 4) impossible(); return x + n; }
        int alias(int, int) __attribute__((alias("real")));"""
    for path in build.objects("a.c", program(definitions, "alias(x, 4)"), "-fPIE", "-ffunction-sections"):
        code = build.work.tool("llvm-objdump", "--reloc", "--disassemble-symbols=one,two", path).stdout
        assert "<one>" in code and "R_X86_64" not in code, path.name
        build.assert_prints("6 10", [path], build.plain("host.c", "void impossible(void) {}"))


def test_a_static_takes_the_name_of_the_alias_that_exports_it(build):
    definitions = 'static APART int real(int x) { return x + 4; } int alias(int) __attribute__((alias("real")));'
    for path in build.objects("a.c", program(definitions, "real(x)"), "-fPIE"):
        assert "real" not in build.sections_of_symbols(path), path.name
        build.assert_prints("6 10", [path])


def test_dead_functions_get_no_shard(build):
    dead = "".join(f"define internal void @d{n}() {{\n call void @d{(n + 1) % 9}()\n ret void\n}}\n" for n in range(9))
    results = [
        build.compiler.compile(build.module("a.ll", X86 + text), parpm.Options(shard_size=1)) for text in ("", dead)
    ]
    assert [result.stats["shards"] for result in results] == [2, 2]


CONSTRUCTED = """int value = 1;
static APART int step(int x, int by) { return x * 3 + by; }
__attribute__((constructor(200))) static void first(void) { value = step(value, %s); }
__attribute__((constructor(201))) static void second(void) { value = step(value, -5); }"""


def test_constructors_run_at_compile_time(build):
    for path in build.objects("a.c", program(CONSTRUCTED % "0", "x + value")):
        assert ".init_array" not in build.readelf(path, "--sections"), path.name
        build.assert_prints("6 10", [path])


def test_no_constructor_runs_ahead_of_one_that_cannot(build):
    build.assert_prints("6 10", build.objects("a.c", program(CONSTRUCTED % 'printf("%s", "") ', "x + value")))


def test_callers_learn_that_a_large_function_does_not_throw(build):
    stores = " ".join(f"*port = {number};" for number in range(400))
    source = f"""void impossible() noexcept; void last(volatile int *);
        struct Guard {{ bool armed = true; ~Guard() {{ if (armed) impossible(); }} }};
        __attribute__((noinline)) void large(volatile int *port) {{ {stores} last(port); }}
        void last(volatile int *port) {{ *port = 1; }}
        int main() {{ int port; Guard guard; large(&port); guard.armed = false; }}"""
    for path in build.objects("a.cpp", source):
        assert build.undefined(path) == set(), path.name


def test_the_plan_shows_each_pass_that_runs_with_its_condition(work):
    plan = ("plan", "--passes=rust-lto<O3>", "--growth-limit=100")
    steps = {step["name"]: step["passes"] for step in json.loads(work.parpm(*plan, "--json").stdout)["steps"]}
    assert [entry["text"] for entry in steps["IPA on summaries"]] == list(PASSES)
    text = work.parpm(*plan).stdout
    assert all(f"{each.name}: {each.does}\n    sound if {each.sound_if}\n" in text for each in summary_passes.EARLY)


@pytest.mark.parametrize("options", [{"exact": True}, {"passes": "default<O2>,globaldce,mergefunc"}])
def test_other_pipelines_get_llvms_own_ipa_on_the_whole_module(build, options):
    module = build.module("a.c", PROVEN["argument"])
    stats = build.compiler.compile(module, parpm.Options(shard_size=1, **options)).stats
    assert stats["shards"] > 1
    assert "IPA on summaries" not in [stage["name"] for stage in stats["stages"]]


def test_not_throwing_is_carried_up_the_call_graph(build):
    stores = " ".join(f"*port = {number};" for number in range(400))
    chain = "".join(
        f"void f{n + 1}(volatile int *); [[gnu::noinline]] void f{n}(volatile int *port) {{ {stores} f{n + 1}(port); }}"
        for n in range(4)
    )
    source = f"""struct Guard {{ bool armed = true; ~Guard() {{ if (armed) __builtin_printf("unwound"), LAST; }} }};
        {chain} void f4(volatile int *port) {{ *port = 1; END; }}
        void run() {{ int port; Guard guard; f0(&port); guard.armed = false; }}
        int main() {{ try {{ run(); }} catch (int) {{}} }}"""
    proof = f"void impossible() noexcept;\n#define LAST impossible()\n#define END\n{source}"
    assert all("_Z10impossiblev" not in build.undefined(path) for path in build.objects("proof.cpp", proof))
    for name, end in (("direct", "throw 1"), ("indirect", "void (*volatile call)() = [] { throw 1; }; call()")):
        objects = build.objects(f"{name}.cpp", f"#define LAST void()\n#define END {end}\n{source}")
        build.assert_prints("unwound", objects, "-lstdc++")


@pytest.mark.parametrize("selector", ["reg(%d)", "table[%d]", "reg(table[%d] / 4)"])
def test_an_assertion_folds_when_its_constant_is_computed(build, selector):
    arms = " ".join(
        f"case {4 * n}: bank[{n}] = v; return bank[{n + 64}] * {n + 3} + bank[{n + 128}];" for n in range(48)
    )
    users = "".join(f"APART unsigned use{n}(unsigned v) {{ return poke({selector % n}, v) + 1; }}" for n in range(4))
    source = f"""{START} volatile unsigned bank[256]; static const int table[] = {{0, 4, 8, 12}};
        static inline unsigned poke(int which, unsigned v) {{ switch (which) {{ {arms} }} impossible(); return 0; }}
        static inline int reg(int index) {{ return index * 4; }}
        {users} int main(void) {{ printf("%u", use0(1) + use3(1)); }}"""
    build.assert_prints("2", build.objects("a.c", source))
