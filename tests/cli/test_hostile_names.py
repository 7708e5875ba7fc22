"""Whatever a symbol or a path is called, the name stays text wherever it goes."""

import json
import os
import xml.etree.ElementTree as ElementTree

import pytest

from bench.support.own_daemon import own_daemon
from parpm.shards import elf

pytestmark = pytest.mark.thorough

SYMBOLS = [
    *(b'say "hi"', b"it's", b"a,b(c)", b"-o", b"--strip-all", b"@file", b"a@b", b"c@@d", b"<a&b>", b"x=y", b"$(id)"),
    *(b"two\nlines", b"\x1b[2J", b"\xff\xfe", "größe".encode(), b"back\\", b"*", b"#hash", b" padded ", b"%s{0}"),
]
PATH = os.fsdecode(b"-@ \"q\" 'a,b' <&>$(x)\\\n\xff\xc3\xa9")
# As in most locales. The C locale alone lets Python print any name.
STRICT = {"PYTHONIOENCODING": "utf-8:strict"}
SPLIT = ("--shard-size", "1", "--no-cache")


def module_text(linkage):
    """A program that prints 1 + 2 + ..., with one function for each name."""
    names = ['@"' + "".join(f"\\{byte:02X}" for byte in name) + '"' for name in SYMBOLS]
    text = '@format = private constant [3 x i8] c"%d\\00"\ndeclare i32 @printf(ptr, ...)\n'
    for number, name in enumerate(names, 1):
        text += (
            f"define {linkage} i32 {name}(i32 %x) noinline optnone {{\n %y = add i32 %x, {number}\n ret i32 %y\n}}\n"
        )
    text += "define i32 @main() {\n %s0 = add i32 0, 0\n"
    text += "".join(f" %s{number + 1} = call i32 {name}(i32 %s{number})\n" for number, name in enumerate(names))
    return text + f" call i32 (ptr, ...) @printf(ptr @format, i32 %s{len(names)})\n ret i32 0\n}}\n"


@pytest.mark.parametrize("linkage", ["internal", "hidden"])
def test_symbols_reach_the_object_and_the_reports(work, linkage):
    source = work.write("m.ll", module_text(linkage))
    reports = ("--stats", "--stats-json", "stats.json", "--trace", "trace.json")
    table = work.parpm("compile", source, *SPLIT, *reports).stderr
    assert json.loads((work.folder / "stats.json").read_text())["shards"] >= len(SYMBOLS)
    assert work.output_of("m.o") == str(sum(range(len(SYMBOLS) + 1)))
    binding = elf.LOCAL if linkage == "internal" else elf.GLOBAL
    symbols = elf.read_object((work.folder / "m.o").read_bytes()).symbols
    assert set(SYMBOLS) <= {s.name for s in symbols if s.binding == binding and s.place != elf.UNDEFINED}
    assert table.replace("\n", "").isprintable()
    events = json.loads((work.folder / "trace.json").read_text())["traceEvents"]
    named = {name for event in events for name in event["args"].get("functions", [])}
    assert len(named) == len(SYMBOLS) + 1 and all(map(str.isprintable, named))
    assert any("<a&b>" in name for name in named)
    assert "against one core" in work.parpm("project", "trace.json").stdout


@pytest.mark.parametrize("name", ["-o", "@file", '"two\nlines" <a&b>', os.fsdecode(b"\xff")])
def test_a_pipeline_takes_a_name_for_a_pass_and_nothing_else(work, name):
    work.write("file", "dce")
    done = work.parpm("compile", work.write("m.ll", "@x = global i8 0"), f"--passes={name}", check=False)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "unknown pass" in done.stderr or "the pipeline" in done.stderr


def test_paths_of_inputs_outputs_reports_and_folders(work):
    expected = work.compile(work.write("clean.ll", module_text("internal")), *SPLIT)[0].read_bytes()
    folder = work.folder / PATH
    folder.mkdir()
    (folder / f"{PATH}.ll").write_text(module_text("internal"))
    places = {"cwd": folder, "env": {**STRICT, "TMPDIR": str(folder), "PARPM_CACHE_DIR": f"{PATH}.cache"}}
    files = (f"--stats-json={PATH}.stats", f"--trace={PATH}.trace", "--", f"{PATH}.ll")
    work.parpm("compile", "--shard-size", "1", "--stats", *files, **places)
    assert (folder / f"{PATH}.o").read_bytes() == expected
    assert {path.name for path in folder.iterdir()} == {
        PATH + end for end in (".ll", ".o", ".stats", ".trace", ".cache")
    }
    assert "against one core" in work.parpm("project", "--", f"{PATH}.trace", **places).stdout
    assert f"{PATH}.cache" in work.parpm("cache", "stats", **places).stdout
    with own_daemon("-j", "1") as daemon:
        places["env"]["PARPM_SOCKET"] = str(daemon.socket)
        done = work.parpm("compile", "--daemon", *SPLIT, f"-o={PATH}.again", *files, **places)
    assert (done.stderr, (folder / f"{PATH}.again").read_bytes()) == ("", expected)


def test_a_path_titles_a_plot(work):
    work.write(f"{PATH}.ll", "@x = global i8 0")
    flags = ("-j", "1", "--runs", "1", f"--plot={PATH}.svg", "--json")
    report = work.parpm("bench", *flags, "--", f"{PATH}.ll", env=STRICT).stdout
    assert json.loads(report)["input"] == f"{PATH}.ll"
    title = PATH.replace("\n", "?").replace("\udcff", "?") + ".ll"
    assert title in ElementTree.fromstring((work.folder / f"{PATH}.svg").read_bytes()).itertext()
