"""Each client's plugins and directory apply to its compile, and to no other."""

import os

import pytest

import parpm
from tests.daemons import eventually, frozen, printed_by, program_printing, replies, send_compile, worker_pids

PLUGIN = """
import builtins, importlib, os, sys
from dataclasses import dataclass
from parpm.plugin import Builder, FunctionPass, Point

{at_import}

@dataclass(frozen=True)
class Mark(FunctionPass):
    at = Point.OPTIMISER_LAST

    def run(self, function, context):
        Builder.at_start(function.entry).inline_asm(f"# mark {{{mark}}}")
"""


def write_plugin(work, mark, at_import="", name="mark.py"):
    return str(work.write(name, PLUGIN.format(mark=mark, at_import=at_import)))


def text_from(daemon, *plugins, cache=True):
    options = parpm.Options(emit="ll", plugins=plugins)
    return daemon.client(cache=cache).compile(program_printing(1), options).output.decode()


def test_a_plugin_gives_the_local_bytes_and_a_working_program(daemon, work):
    options = parpm.Options(plugins=(write_plugin(work, 1),), shard_size=1)
    output = daemon.client().compile(program_printing(12), options).output
    assert output == parpm.compile(program_printing(12), options, workers=1, cache=False).output
    assert printed_by(work, output) == "12"


def test_an_edited_plugin_is_reloaded_even_with_the_same_size_and_date(daemon, work):
    plugin = write_plugin(work, 1)
    before = os.stat(plugin)
    assert "mark 1" in text_from(daemon, plugin)
    write_plugin(work, 2)
    os.utime(plugin, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert "mark 2" in text_from(daemon, plugin)


def test_code_that_a_plugin_imports_by_stealth_is_reloaded_too(daemon, work):
    plugin = write_plugin(work, "importlib.import_module('hid' + 'den').MARK", f"sys.path.append({str(work.folder)!r})")
    for mark in (1, 22):
        work.write("hidden.py", f"MARK = {mark}\n")
        assert f"mark {mark}" in text_from(daemon, plugin)


def test_what_a_plugin_does_to_its_process_reaches_no_other_compile(daemon, work):
    plain = text_from(daemon, cache=False)
    leaky = write_plugin(work, "'leaky'", "builtins.LEAK = 'leaked'", "leaky.py")
    curious = write_plugin(work, "getattr(builtins, 'LEAK', 'clean')", name="curious.py")
    assert "mark leaky" in text_from(daemon, leaky)
    assert "mark clean" in text_from(daemon, curious)
    (used_by_a_plugin,) = worker_pids(daemon)
    assert text_from(daemon, cache=False) == plain
    (worker,) = worker_pids(daemon)
    assert worker != used_by_a_plugin


def test_an_unchanged_plugin_keeps_its_worker_and_writes_in_each_clients_directory(daemon, work):
    write_plugin(work, "open('visited', 'a').write(function.name + ' ')")
    work.write("a.ll", program_printing(1))
    workers = []
    for name in ("first", "second"):
        (folder := work.folder / name).mkdir()
        done = work.parpm("compile", "--daemon", "--no-cache", "../a.ll", "--plugin", "../mark.py", cwd=folder)
        assert done.stderr == ""
        workers += worker_pids(daemon)
    assert [(work.folder / name / "visited").read_text() for name in ("first", "second")] == ["answer main "] * 2
    assert workers[0] == workers[1]


def test_requests_share_a_compile_only_with_equal_plugin_code_and_directory(daemon, work):
    options = {"emit": "ll", "plugins": [write_plugin(work, 1)]}
    # The pool's one turn goes to this compile, which holds the others back.
    text_from(daemon, cache=False)
    with frozen(worker_pids(daemon)):
        connections = [send_compile(daemon, program_printing(2))]

        def join(directory):
            connections.append(send_compile(daemon, program_printing(1), options=options, directory=directory))
            eventually(lambda: sum(job["clients"] for job in daemon.status()["jobs"]["active"]) == len(connections))

        eventually(lambda: daemon.status()["workers"][0]["busy"])
        for directory in ("/", "/", str(work.folder)):
            join(directory)
        write_plugin(work, 2)
        join("/")
        assert [job["clients"] for job in daemon.status()["jobs"]["active"]] == [1, 2, 1, 1]
    outputs = [replies(connection)[-1]["output"] for connection in connections]
    assert b"mark 2" in outputs[-1]


def test_a_plugin_that_kills_its_worker_fails_only_its_compile(daemon, work):
    options = parpm.Options(plugins=(write_plugin(work, "os._exit(3)"),), reproducer_dir=str(work.folder))
    with pytest.raises(parpm.ParpmError, match="exit status 3"):
        daemon.client().compile(program_printing(1), options)
    assert printed_by(work, daemon.client().compile(program_printing(2)).output) == "2"
