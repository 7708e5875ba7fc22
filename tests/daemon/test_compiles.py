"""A compile through the daemon is a local compile, only sooner."""

import json
import os
import random
import shutil
import sys

import anyio
import pytest

import parpm
from tests.daemons import printed_by, program_printing, replies, send_compile
from tests.programs import function_source, program


def test_output_equals_an_uncached_local_compile_after_each_of_a_series_of_edits(daemon, work):
    chance, options = random.Random(5), parpm.Options(shard_size=400)
    functions = {f"f{index}": function_source(index, 0) for index in range(12)}
    hits = 0
    with parpm.Compiler(workers=1, cache=False) as local:
        for edit in range(1, 5):
            bitcode = work.bitcode(work.write("edited.c", program(functions)))
            result = daemon.client().compile(bitcode, options)
            assert result.output == local.compile(bitcode, options).output
            hits += result.stats["cache"]["hits"]
            index = len(functions) if edit % 2 else chance.randrange(len(functions))
            functions[f"f{index}"] = function_source(index, edit)
    assert result.stats["shards"] > 1 and hits > 0
    again = daemon.client().compile(bitcode, options)
    assert again.stats["cache"]["result"] and again.output == result.output
    assert printed_by(work, result.output) == work.output_of("edited.c")


@pytest.mark.parametrize("flags", [[], ["-O0"], ["-Os", "--no-cache"], ["--emit", "ll"], ["--shard-size", "1"]])
def test_the_command_writes_the_same_bytes_with_and_without_the_daemon(daemon, work, flags):
    work.write("a.ll", program_printing(7))
    before = daemon.status()["jobs"]["completed"]
    assert work.parpm("compile", "a.ll", "-o", "daemon.out", *flags, env={"PARPM_DAEMON": "1"}).stderr == ""
    work.parpm("compile", "a.ll", "-o", "local.out", "--no-cache", "--no-daemon", *flags, env={"PARPM_DAEMON": "1"})
    assert daemon.status()["jobs"]["completed"] == before + 1
    assert (work.folder / "daemon.out").read_bytes() == (work.folder / "local.out").read_bytes()


def test_a_plain_compile_through_the_daemon_imports_nothing_slow(daemon, work):
    work.write("a.ll", program_printing(7))
    done = work.run(sys.executable, "-X", "importtime", "-m", "parpm", "compile", "--daemon", "a.ll")
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "parpm.daemon.client" in imported
    slow = {"trio", "anyio", "structlog", "diskcache", "msgspec", "rich"}
    assert not imported & slow
    assert work.output_of("a.o") == "7"


@pytest.mark.parametrize("flags", [[], ["--stats"]])
def test_a_bad_input_gets_the_local_error_and_leaves_the_output_alone(daemon, work, flags):
    work.write("bad.ll", "define i32 @f() {\n  ret i64 0\n}\n")
    output = work.write("bad.o", "as it was")
    ways = ("--daemon", "--no-daemon")
    through_daemon, local = (work.parpm("compile", "bad.ll", way, *flags, check=False) for way in ways)
    assert (through_daemon.returncode, through_daemon.stderr) == (1, local.stderr)
    assert local.stderr.startswith("parpm: error: bad.ll:2:")
    assert output.read_text() == "as it was"


def test_diagnostics_are_shown_once_and_as_they_are_locally(daemon, work):
    work.write("a.ll", program_printing(7))
    flags = ("compile", "a.ll", "--cpu", "no-such-processor", "--shard-size", "1", "--no-cache")
    through_daemon, local = (work.parpm(*flags, way, check=False) for way in ("--daemon", "--no-daemon"))
    assert "no-such-processor" in local.stderr
    assert (through_daemon.returncode, through_daemon.stderr) == (local.returncode, local.stderr)


def test_progress_comes_before_the_result(daemon):
    *earlier, last = replies(send_compile(daemon, program_printing(3), options={"shard_size": 1}))
    progress = [reply for reply in earlier if reply["type"] == "progress"]
    assert last["type"] == "result"
    assert any(reply["done"] == reply["total"] > 1 for reply in progress)


def test_each_client_gets_the_cache_that_it_names_even_after_deleting_it(daemon, work, monkeypatch):
    def hits_in(folder):
        monkeypatch.setenv("PARPM_CACHE_DIR", str(work.folder / folder))
        result = daemon.client().compile(program_printing(11))
        assert not result.diagnostics
        return result.stats["cache"]["result"]

    assert [hits_in("first"), hits_in("second"), hits_in("first")] == [False, False, True]
    assert json.loads(work.parpm("cache", "stats", "--json").stdout)["entries"] == 1
    shutil.rmtree(work.folder / "first")
    assert [hits_in("first"), hits_in("first")] == [False, True]


def test_a_batch_goes_through_the_daemon_and_survives_a_bad_input(daemon, work):
    for number in (1, 2):
        work.write(f"{number}.ll", program_printing(number))
    work.write("empty.ll", "")
    before = daemon.status()["jobs"]["completed"]
    done = work.parpm("compile", "--daemon", "1.ll", "empty.ll", "2.ll", "--out-dir", "out", check=False)
    assert (done.returncode, done.stderr.splitlines()[0]) == (1, "parpm: error: empty.ll is empty")
    assert [work.output_of(f"out/{number}.o") for number in (1, 2)] == ["1", "2"]
    assert daemon.status()["jobs"]["completed"] == before + 2


def test_a_name_that_is_not_utf8_comes_back_in_the_error(daemon, work):
    path = work.write(os.fsdecode(b"\xff.ll"), "")
    with pytest.raises(parpm.ParpmError) as failure:
        daemon.client().compile(path)
    assert str(failure.value) == f"{path} is empty"


def test_status_counts_jobs_and_hits_and_names_the_workers(start_daemon, work):
    daemon = start_daemon()
    for _ in range(2):
        daemon.client().compile(program_printing(1))
    status = json.loads(work.parpm("daemon", "status", "--json").stdout)
    assert (status["pid"], status["jobs"]["completed"], status["queue"]["length"]) == (daemon.process.pid, 2, 0)
    assert status["cache"]["results"] == {"hits": 1, "lookups": 2, "hit_rate": 0.5}
    (worker,) = status["workers"]
    assert worker["memory_bytes"] > 1 << 20 and status["memory_bytes"] > 1 << 20
    assert f"pid {worker['pid']}, idle" in work.parpm("daemon", "status").stdout


@pytest.mark.parametrize("library", ["asyncio", "trio"])
def test_the_async_client_works_in_either_event_loop(daemon, work, library):
    # Large enough to need several writes.
    source = program_printing(21) + b";" * 1_000_000
    result = anyio.run(daemon.client().compile_async, source, backend=library)
    assert printed_by(work, result.output) == "21"


def test_a_warning_reaches_the_client_before_later_stages_run(daemon):
    stale_debug_info = (
        b"!llvm.dbg.cu = !{!0}\n!0 = distinct !DICompileUnit(language: DW_LANG_C, file: !1)\n"
        b'!1 = !DIFile(filename: "a.c", directory: "")\n'
    )
    received = replies(send_compile(daemon, program_printing(3) + stale_debug_info, options={"shard_size": 1}))
    kinds = [reply["type"] for reply in received]
    assert kinds.count("diagnostic") == 1
    assert "ignoring debug info" in received[kinds.index("diagnostic")]["message"]
    assert "progress" in kinds[kinds.index("diagnostic") :]
    assert kinds[-1] == "result"
