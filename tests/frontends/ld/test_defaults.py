"""A link drops nothing of its command, and touches only what it made."""

import os
import signal
import subprocess

import pytest

from tests.daemons import eventually
from tests.frontends.ld.conftest import FINELY

pytestmark = pytest.mark.usefixtures("warm_workers")

CALLEE, CALLER = "int g(int x) { return x * 7; }", "int g(int); int main(int c, char **v) { return g(c) - 7; }"


def names_in(work, path="out"):
    return {name for *_, name in work.symbols(path)}


@pytest.mark.parametrize(("flags", "has_lto"), [([], True), (["-Wl,--no-fat-lto-objects"], False)])
@pytest.mark.parametrize("folders", [0, 1500], ids=["short", "in a response file"])
def test_fat_objects_get_lto_unless_the_user_says_not(links, work, flags, has_lto, folders):
    objects = [links.object(name, text, "-ffat-lto-objects") for name, text in (("g.c", CALLEE), ("m.c", CALLER))]
    padding = [f"-L{work.folder}/a/long/name/of/a/folder/{number}" for number in range(folders)]
    links.parallel(*objects, "-ffat-lto-objects", *flags, *padding)
    assert links.launcher.was_split() and ("g" not in names_in(work)) == has_lto


def test_a_response_file_that_is_not_utf_8_goes_to_lld(links, work):
    work.write("options", "--lto-O0\r\n".encode("utf-16"))
    work.write("outer", "@options")
    objects = [links.object("g.c", CALLEE), links.object("m.c", CALLER)]
    done = work.parpm("ld", "-e", "main", *objects, "@outer", "-o", "out", env=links.launcher.environment(FINELY))
    assert (done.stderr, links.launcher.decision()[:30]) == ("", "plain linker (a response file ")
    assert "g" in names_in(work)


def test_llvms_flags_take_effect_in_llds_order(links, work):
    flags = "-Wl,-mllvm,-align-all-functions=9,-plugin-opt=-align-all-functions=5"
    for link in (links.plain, links.parallel):
        link(links.object("m.c", "int main(void) {}"), flags)
        symbols = (line.split() for line in work.tool("llvm-nm", "out").stdout.splitlines() if "ballast" in line)
        assert [int(address, 16) % 512 for address, _, _ in symbols] == [0, 0]
    assert links.launcher.was_split()


@pytest.mark.usefixtures("own_workers")
def test_a_library_calls_its_own_strlen(links, work):
    api = """char *find(const char *, int); unsigned long strlen(const char *);
    __attribute__((noinline)) int both(const char *s) { return strlen(s); }
    int api(const char *s) { return both(s) * 10 + (find(s, 0) - s); }"""
    find = "char *strchr(const char *, int); char *find(const char *s, int c) { return strchr(s, c); }"
    own = "__attribute__((noinline)) unsigned long strlen(const char *s) { return *(volatile char *)s - 'a' + 2; }"
    objects = [links.object(f"{name}.c", text) for name, text in (("api", api), ("find", find), ("own", own))]
    work.write("exports", "{ global: api; local: *; };")
    work.write("host.c", 'int api(const char *), printf(const char *, ...); int main() { printf("%d", api("abcde")); }')
    for link in (links.plain, links.parallel):
        link(*objects, "-shared", "-Wl,--version-script=exports", output="own.so")
        assert work.output_of("host.c", "./own.so") == "22"
    assert links.launcher.was_split()


PLACED = """int printf(const char *, ...); extern char first[], last[];
__attribute__((noinline)) int hot(int x) { return x * 3; }
int main(int c, char **v) { printf("%d %d", hot(c), (char *)hot >= first && (char *)hot < last); }"""


@pytest.mark.parametrize(
    ("files", "inside"),
    [("out.lto.o(", 1), ("*out.lto.o(", 1), ('"out.lto.o"(', 1), ("*.lto.o(", 1), ("*(EXCLUDE_FILE(out.lto.o) ", 0)],
)
def test_a_script_names_the_object_as_lld_does(links, work, files, inside):
    work.write("in ner.ld", f"first = .; {files}.text.hot) last = .;")
    work.write("place.ld", 'SECTIONS { .fast : { INCLUDE "in ner.ld" } } INSERT AFTER .text; /* /tmp/* */')
    words, lists = (links.object("main.c", PLACED), "-Wl,-T,place.ld,--dependency-file=deps"), []
    assert links.agree(*words) == f"3 {inside}"
    for link in (links.parallel, links.plain):
        link(*words)
        lists.append((work.folder / "deps").read_text())
    assert lists[0] == lists[1]


def test_a_script_whose_pattern_cannot_be_kept_goes_to_lld(links, work):
    work.write("place.ld", "SECTIONS { .fast : { first = .; o*.o(.text.hot) last = .; } } INSERT AFTER .text;")
    links.parallel(links.object("main.c", PLACED), "-Wl,-T,place.ld")
    assert "a script's o*.o" in links.launcher.decision() and work.run("./out").stdout == "3 1"


def test_the_object_is_handed_over_under_a_name_of_its_own(links, work):
    # lld's process number is all else that tells two links' files apart, and containers repeat it.
    wrapper = work.write("lld", '#!/bin/sh\necho "$2" >> requests\nexec ld.lld "$@"\n')
    wrapper.chmod(0o755)
    main = links.object("m.c", "int main(void) {}")
    for _ in range(2):
        links.parallel(main, env={"PARPM_LINKER": str(wrapper)})
        assert links.launcher.was_split()
    lines = (work.folder / "requests").read_text().split()
    assert len({os.path.basename(line) for line in lines if line.endswith(".bc")}) == 2


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
@pytest.mark.usefixtures("own_workers")
def test_a_stopped_link_leaves_nothing_beside_its_output(links, work, number):
    waiting = (
        "import time\nfrom parpm.plugin import ModulePass, Point\nclass Wait(ModulePass):\n    at = Point.LINK_TIME\n"
    )
    work.write("wait.py", waiting + "    def run(self, module, context): time.sleep(600)\n")
    (output := work.folder / "bin").mkdir()
    command = ["ld.parpm", links.object("m.c", "void _start(void) {}"), "-o", output / "program"]
    with subprocess.Popen(command, cwd=work.folder, env={**os.environ, "PARPM_PLUGINS": "wait.py"}) as link:
        eventually(lambda: list(output.iterdir()))
        link.send_signal(number)
    assert eventually(lambda: not list(output.iterdir()))
