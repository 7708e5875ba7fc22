"""What a link says, writes and leaves is lld's, and parpm's services work as they do for a compile."""

import json
import os
from pathlib import Path

import pytest

from tests.frontends.harness import clang
from tests.programs import function_source, many_functions, program
from tests.workers.farm import Farm

MIDDLING = {"PARPM_SHARD_SIZE": "150"}
COUNTER = """
from parpm.plugin import ModulePass, Point
class Count(ModulePass):
    at = Point.LINK_TIME
    def run(self, module, context):
        print("sees", *sorted(f.name for f in module.functions if f.name in ("main", "far")))
"""


@pytest.fixture
def main(links):
    return links.object("main.c", many_functions(8))


def read(work, name):
    return (work.folder / name).read_bytes()


@pytest.mark.parametrize("level", "0123")
@pytest.mark.usefixtures("warm_workers")
def test_in_one_piece_the_program_is_llds(links, work, main, level):
    links.plain(main, f"-O{level}", output="plain")
    links.parallel(main, f"-O{level}", env={"PARPM_EXACT": "1", "PARPM_SHARD_SIZE": "1000000"})
    assert links.launcher.decision() == "linked (in one piece)"
    for name in ("plain", "out"):
        work.tool("llvm-objcopy", "-Obinary", "--only-section=.text", name, f"{name}.text")
    assert read(work, "out.text") == read(work, "plain.text") != b""


@pytest.mark.usefixtures("warm_workers")
def test_the_launcher_passes_compiles_through_and_splits_the_link(links, work, launcher):
    work.write("m.c", many_functions(8))
    env = {"PARPM_MIN_SIZE": "0", **MIDDLING}
    launcher.clang("-O2", "-flto", "-c", "m.c", env=env)
    assert launcher.decision() == "plain compiler (-flto leaves optimisation to the linker)"
    for source in ("m.o", "m.c"):
        launcher.clang("-O2", "-flto", "-fuse-ld=lld", source, "-o", "out", env=env)
        assert launcher.was_split()
        assert work.run("./out").stdout == work.output_of("-O2", "m.c")
    launcher.clang("-O2", "-flto", "-fuse-ld=bfd", "m.o", env=env, check=False)
    assert "the linker is not lld" in launcher.decision()


@pytest.mark.parametrize(
    ("compiled", "linked", "reason"),
    [
        ("-flto=thin", "", "ThinLTO objects"),
        ("-fsanitize=cfi-icall -fvisibility=hidden -fno-sanitize-ignorelist", "", "CFI"),
        ("", "-Wl,--lto-newpm-passes=globaldce", "--lto-newpm-passes=globaldce is not known"),
        ("", "-Wl,-mllvm,-enable-ipra", "-enable-ipra is not known"),
        ("", "-r -nostdlib", "-r makes an object"),
    ],
)
def test_anything_else_is_the_real_link(links, work, compiled, linked, reason):
    main = links.object("main.c", many_functions(4), *compiled.split())
    links.plain(main, *linked.split())
    expected = read(work, "out")
    links.parallel(main, *linked.split())
    decision = links.launcher.decision()
    assert decision.startswith("plain linker") and reason in decision
    assert read(work, "out") == expected


@pytest.mark.parametrize(
    "source",
    [
        "int missing(void); int main(void) { return missing(); }",
        "int ballast_one(int x) { return x; } int main(void) {}",
        'int main(void) { __asm__("nonsense"); }',
    ],
)
def test_a_failure_is_llds(links, work, source):
    main, outcomes = links.object("main.c", source, "-g"), []
    for link in (links.plain, links.parallel):
        work.write("out", "an earlier program")
        done = link(main, check=False)
        files = {name: read(work, name) for name in links.files() if name != links.launcher.log.name}
        outcomes.append((done.returncode, done.stderr, files))
    assert outcomes[0] == outcomes[1] and "ld.lld: error" in outcomes[0][1]


@pytest.mark.usefixtures("warm_workers")
def test_reports_and_warnings_name_the_users_files(links, work, main):
    library = links.archive("lib.a", links.object("far.c", "int far(void) { return 1; }"))
    options = "-Wl,-Map=map,--dependency-file=deps,--why-extract=why,--trace,-u,far,-z,nonsense"
    outcomes = []
    for link in (links.plain, links.parallel):
        done = link(main, library, options)
        outcomes.append((done.stdout, done.stderr, read(work, "deps"), read(work, "why")))
    assert links.launcher.was_split()
    assert outcomes[0] == outcomes[1] and "warning" in outcomes[0][1]
    assert b"out.lto.o:(.text.main)" in read(work, "map") and b"parpm" not in read(work, "map")


def test_the_same_bytes_for_any_workers_and_cache_and_an_edit_redoes_little(links, work):
    functions = {f"f{index}": function_source(index, 0) for index in range(60)}
    links.parallel(links.object("main.c", program(functions)), env=MIDDLING)
    functions["f59"] = functions["f59"].replace("return x +", 'puts("edited"); return x -')
    main, outputs = links.object("main.c", program(functions)), set()
    for settings in ({"PARPM_STATS_JSON": "stats"}, {}, {"PARPM_CACHE": "0", "PARPM_JOBS": "3"}):
        links.parallel(main, env={**MIDDLING, **settings})
        outputs.add(read(work, "out"))
    assert all(" shards)" in line for line in links.launcher.decisions()) and len(outputs) == 1
    cache = json.loads(read(work, "stats"))["cache"]
    assert cache["jobs"] > cache["hits"] > cache["jobs"] / 2


@pytest.mark.usefixtures("warm_workers")
def test_a_link_that_was_killed_does_not_hold_up_the_next(links, work, main):
    work.write("out.resolution.txt", "/gone/parpm.silencer.bc\n")
    links.parallel(main, env=MIDDLING)
    assert links.launcher.was_split() and "out.resolution.txt" not in links.files()
    work.write("out.resolution.txt", "the user's own")
    links.parallel(main, env=MIDDLING)
    assert "in the way" in links.launcher.decision() and read(work, "out.resolution.txt") == b"the user's own"


@pytest.mark.usefixtures("warm_workers")
def test_fat_objects_and_a_profile(links, work):
    profile = work.write("counts.txt", ":ir\nmain\n1\n1\n5\n")
    work.tool("llvm-profdata", "merge", profile, "-o", "counts")
    main = links.object("main.c", many_functions(8), "-ffat-lto-objects", "-fprofile-use=counts")
    assert links.agree(main, "-ffat-lto-objects", "-fprofile-use=counts")
    assert [kind for _, kind, _, name in work.symbols("out") if name == "entries"] in ([], ["LOCAL"])


def test_statistics_and_traces(links, work, main):
    done = links.parallel(main, "-Wl,--stats", env={"PARPM_TRACE": "trace.json", **MIDDLING})
    assert "late passes and code generation" in done.stderr
    assert "16" in work.parpm("project", "trace.json").stdout


def test_plugins_see_the_whole_program_and_keep_their_points(links, work, main):
    work.write("count.py", COUNTER)
    marks = Path(__file__).parents[3] / "examples/plugins/insert_asm.py"
    far = links.object("far.c", "int far(void) { return 1; }")
    done = links.parallel(main, far, "-Wl,-u,far", env={"PARPM_PLUGINS": f"count.py:{marks}", **MIDDLING})
    assert links.launcher.was_split() and "sees far main" in done.stderr
    assert "nop" in work.tool("llvm-objdump", "--disassemble-symbols=far", "out").stdout
    said = work.parpm("plan", "--plugin", "count.py").stderr
    assert "count does not run: it attaches to lto<On>" in said


def test_the_daemon_and_a_cluster_give_the_same_program(links, work, main, tmp_path_factory):
    env = {"PARPM_CACHE": "0", "XDG_RUNTIME_DIR": str(tmp_path_factory.mktemp("run")), **MIDDLING}
    links.parallel(main, env=env)
    expected = read(work, "out")
    try:
        links.parallel(main, env={**env, "PARPM_DAEMON": "1"})
        status = json.loads(work.parpm("daemon", "status", "--json", env=env).stdout)
    finally:
        work.parpm("daemon", "stop", env=env, check=False)
    assert status["jobs"]["completed"] == 1 and read(work, "out") == expected
    with Farm(tmp_path_factory.mktemp("farm")) as farm:
        farm.add_worker("one")
        links.parallel(main, env={**env, "PARPM_SCHEDULER": farm.address})
    assert read(work, "out") == expected
    assert [" shards)" in line for line in links.launcher.decisions()] == [True] * 3


def test_a_link_keeps_within_makes_tokens(links, work, main):
    os.mkfifo(work.folder / "tokens")
    tokens = os.open(work.folder / "tokens", os.O_RDWR | os.O_NONBLOCK)
    os.write(tokens, b"+")
    env = {"MAKEFLAGS": "-j2 --jobserver-auth=fifo:tokens", "PARPM_JOBS": "6", "PARPM_TRACE": "trace", **MIDDLING}
    links.parallel(main, env=env)
    jobs = [event for event in json.loads(read(work, "trace"))["traceEvents"] if event.get("cat") == "job"]
    assert len(jobs) > 6 and len({job["tid"] for job in jobs}) <= 2
    assert os.read(tokens, 9) == b"+"
    os.close(tokens)


BUILDS = {
    "cmake": (
        ("CMakeLists.txt", "cmake_minimum_required(VERSION 3.16)\nproject(p C)\nadd_executable(out main.c)\n"),
        "cmake -GNinja -Bbuild -DCMAKE_BUILD_TYPE=Release -DCMAKE_C_FLAGS=-flto=full "
        "-DCMAKE_EXE_LINKER_FLAGS=-fuse-ld=parpm",
    ),
    "meson": (
        ("meson.build", "project('p', 'c')\nexecutable('out', 'main.c')\n"),
        "env CC_LD=parpm meson setup build --buildtype=release -Db_lto=true",
    ),
}


@pytest.mark.system_tools
@pytest.mark.parametrize("system", BUILDS)
def test_build_systems_as_the_manual_has_them(links, work, launcher, main, system):
    project, configure = BUILDS[system]
    work.write(*project)
    work.run(*configure.split(), env={"CC": clang()})
    work.run("ninja", "-Cbuild", env=launcher.environment({"PARPM_MIN_SIZE": "0", **MIDDLING}))
    assert launcher.was_split()
    assert work.run("build/out").stdout == work.output_of("-O2", "main.c")
