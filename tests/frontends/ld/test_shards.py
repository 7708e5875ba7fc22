"""A link is read in parts and inlined on shards, and ends up with no call that lld's optimiser removes."""

import json

import pytest

pytestmark = pytest.mark.usefixtures("warm_workers")

HOST = """#include <dlfcn.h>
#include <stdio.h>
void from_host(const char *text) { puts(text); }
int main(void) {
  void *library = dlopen("./lib.so", RTLD_NOW);
  if (!library) return puts(dlerror());
  printf("%d", ((int (*)(const char *, int))dlsym(library, "api"))("called", 3));
}"""
BUMP = "int total[64]; __attribute__((noinline)) void bump(int n) { for (int i = 0; i < n; i++) total[i & 63] += n; }"
API = """void never_defined(const char *), from_host(const char *), bump(int);
extern int total[]; int mode;
int api(const char *text, int n) { mode = 5; bump(n); %s; mode = n; return mode + total[n]; }
int other(void) { return mode++; }"""


def symbols_of(links, path):
    return links.work.tool("llvm-nm", "-j", path).stdout.split()


def test_callees_are_inlined_across_shards_with_no_wait_and_one_trip_through_text(links, work):
    small = links.object("small.c", "int twice(int x) { return 2 * x; } int more(int x) { return twice(x) + 1; }")
    users = "".join(f"__attribute__((noinline)) int use{n}(int x) {{ return more(x) * {n}; }}" for n in (3, 5))
    main = links.object(
        "main.c",
        f'int printf(const char *, ...), more(int); {users} int main(int n) {{ printf("%d", use3(n) + use5(n)); }}',
        "-w",
    )
    assert links.agree(main, small, env={"PARPM_TRACE": "../trace.json"}) == "24"
    assert {"use3", "use5"} <= set(symbols_of(links, "out")) and "more" not in symbols_of(links, "out")
    events = json.loads((work.folder.parent / "trace.json").read_text())["traceEvents"]
    stages = [event["name"] for event in events if event.get("cat") in ("stage", "barrier")]
    assert stages == [
        "early passes",
        "IPA on summaries",
        "inliner",
        "late IPA",
        "late passes and code generation",
        "link",
    ]
    jobs = [event["args"] for event in events if event.get("cat") == "job"]
    assert not any(
        job["waits_for"] or (job["printed"] and job["stage"]) or (job["parsed"] and job["stage"] > 2) for job in jobs
    )


def test_equal_constants_of_two_shards_become_one(links, work):
    table = "{11111, 22222, 33333, 44444, 55555, 66666}"
    pick = "__attribute__((noinline)) int pick%d(int n) { const int table[] = " + table + "; return table[n]; }"
    main = "int printf(const char *, ...), pick1(int), pick2(int);"
    main += 'int main(int n) { printf("%d", pick1(n) + pick2(n + 1)); }'
    objects = [links.object("main.c", main, "-w"), *(links.object(f"{n}.c", pick % n) for n in (1, 2))]
    assert links.agree(*objects) == "55555"
    assert (work.folder / "out").read_bytes().count((66666).to_bytes(4, "little")) == 1


@pytest.mark.parametrize(
    ("statement", "printed", "way"),
    [
        ('if (mode != 5) never_defined("wrong")', "3", "plain linker"),
        ("if (mode != 5) never_defined(text); from_host(text)", "called\n3", "plain linker"),
        ("if (n) from_host(text)", "called\n3", "linked"),
    ],
)
def test_a_library_keeps_only_the_undefined_symbols_that_llds_does(links, work, statement, printed, way):
    work.tool("clang", "-rdynamic", work.write("host.c", HOST), "-ldl", "-o", "host")
    work.write("exports.map", "{ global: api; other; local: *; };")
    words = (
        "-shared",
        "-Wl,--version-script=exports.map",
        links.object("api.c", API % statement),
        links.object("bump.c", BUMP),
    )
    links.plain(*words, output="lib.so")
    assert work.run("./host").stdout == printed
    links.parallel(*words, output="lib.so")
    assert work.run("./host").stdout == printed
    assert (
        links.launcher.was_split()
        if way == "linked"
        else "removes the use of never_defined" in links.launcher.decision()
    )


def test_a_function_that_writes_only_through_its_argument_still_does(links):
    setter = links.object("set.c", "__attribute__((noinline)) void set(int *place, int n) { *place = n; }")
    users = "".join(
        f"__attribute__((noinline)) int use{n}(int n) {{ cell = 0; set(&cell, n); return cell; }}" for n in (1, 2)
    )
    source = f"int printf(const char *, ...), cell; void set(int *, int); {users}"
    source += 'int main(int n) { printf("%d", use1(n) + use2(n + 4)); }'
    assert links.agree(links.object("main.c", source, "-w"), setter) == "6"
