"""`parpm.compile`, its async twin, and `Compiler`."""

import asyncio
import os
import re
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import anyio
import psutil
import pytest

import parpm
from tests.daemons import eventually, frozen, has_ended, printed_by, program_printing, workers_below

ROOT = Path(__file__).parents[2]


@pytest.fixture
def processes():
    """The fork servers and workers started since the test began."""
    earlier = set(psutil.Process().children(recursive=True))
    return lambda: [child.pid for child in set(psutil.Process().children(recursive=True)) - earlier]


@pytest.fixture
def workers():
    """The workers started since the test began, once there is one."""
    earlier = workers_below(os.getpid())
    return lambda: eventually(lambda: list(workers_below(os.getpid()) - earlier))


@pytest.fixture(scope="module")
def compiler():
    with parpm.Compiler(workers=1, cache=False) as shared:
        yield shared


def test_the_public_names_are_exactly_the_documented_ones():
    documented = re.findall(r"^\| `parpm\.(\w+)", (ROOT / "docs/python-api.md").read_text(), re.MULTILINE)
    assert sorted(documented) == sorted(parpm.__all__)
    assert all(getattr(parpm, name) for name in parpm.__all__)
    assert not hasattr(parpm, "no_such_name")


def test_a_worker_can_start_before_anything_slow_is_imported(work):
    modules = "parpm, parpm.cli.compile_command, parpm_workers.__main__, parpm.driver.work.serve"
    loaded = work.run(sys.executable, "-c", f"import sys, {modules}; print(*sys.modules)").stdout.split()
    assert not {"trio", "anyio", "structlog", "diskcache"} & set(loaded)


def test_compile_gives_the_commands_output_uses_the_cache_and_leaves_no_worker(work, processes):
    path = work.write("a.ll", program_printing(42))
    first, second = (parpm.compile(source, parpm.Options(level="1")) for source in (str(path), path.read_bytes()))
    assert processes() == []
    assert first.output == second.output == work.compile(path, "-O1", "--no-cache")[0].read_bytes()
    assert [result.stats["cache"]["result"] for result in (first, second)] == [False, True]
    assert printed_by(work, first.output) == "42"


@pytest.mark.parametrize("library", ["asyncio", "trio"])
def test_compile_async_works_in_either_event_loop(work, processes, library):
    result = anyio.run(parpm.compile_async, program_printing(3), backend=library)
    assert printed_by(work, result.output) == "3"
    assert processes() == []


def test_a_compiler_keeps_its_worker_and_serves_threads_at_once(work, workers):
    with parpm.Compiler(workers=1) as compiler, ThreadPoolExecutor(4) as threads:
        before = workers()
        results = list(threads.map(compiler.compile, map(program_printing, range(4))))
        assert len(before) == 1 and workers() == before
    assert [printed_by(work, result.output) for result in results] == ["0", "1", "2", "3"]
    with pytest.raises(parpm.ParpmError, match="closed"):
        compiler.compile(program_printing(1))


@pytest.mark.parametrize("library", ["asyncio", "trio"])
def test_cancelling_stops_the_worker_and_the_compiler_goes_on(work, workers, library):
    async def cancel_one(compiler):
        with anyio.move_on_after(1) as scope:
            await compiler.compile_async(program_printing(1))
        return scope.cancelled_caught

    with parpm.Compiler(workers=1, cache=False) as compiler:
        with frozen(workers()) as (worker,):
            assert anyio.run(cancel_one, compiler, backend=library)
            eventually(lambda: has_ended(worker))
        assert printed_by(work, compiler.compile(program_printing(2)).output) == "2"


def test_asyncios_own_cancellation_while_the_pool_starts_leaves_no_worker(workers, monkeypatch):
    started, cancelled = threading.Event(), threading.Event()

    class Held(parpm.Compiler):
        def __init__(self, **settings):
            super().__init__(**settings)
            started.set()
            cancelled.wait()

    async def cancel_early():
        task = asyncio.create_task(parpm.compile_async(program_printing(1)))
        await asyncio.to_thread(started.wait)
        task.cancel()
        await asyncio.wait([task])
        return task.cancelled()

    monkeypatch.setattr("parpm.api.Compiler", Held)
    assert asyncio.run(cancel_early())
    (worker,) = workers()
    cancelled.set()
    eventually(lambda: has_ended(worker))


def test_a_callback_that_exits_ends_only_its_own_compile(work):
    with parpm.Compiler(workers=1, cache=False) as compiler:
        with pytest.raises(SystemExit):
            compiler.compile(program_printing(1), progress=lambda *_: sys.exit())
        assert printed_by(work, compiler.compile(program_printing(2)).output) == "2"


def test_closing_fails_the_compiles_that_are_running(workers, processes):
    stages = []
    with ThreadPoolExecutor(1) as thread, parpm.Compiler(workers=1) as compiler, frozen(workers()):
        running = thread.submit(compiler.compile, program_printing(1), progress=lambda *now: stages.append(now))
        eventually(lambda: stages)
        compiler.close()
        with pytest.raises(parpm.ParpmError, match="closed during the compile"):
            running.result()
    assert processes() == []


def test_a_compiler_that_is_never_closed_lets_python_exit_and_cleans_up(work):
    (work.folder / "temporary").mkdir()
    script = f"import parpm; print(len(parpm.Compiler().compile({program_printing(1)!r}).output) > 0)"
    done = work.run(sys.executable, "-W", "error", "-c", script, env={"TMPDIR": str(work.folder / "temporary")})
    assert (done.stdout, done.stderr) == ("True\n", "")
    assert os.listdir(work.folder / "temporary") == []


def test_several_sources_are_linked(compiler, work):
    caller = b"declare i32 @zero()\ndefine i32 @main() {\n  %status = call i32 @zero()\n  ret i32 %status\n}\n"
    callee = work.write("zero.ll", "define i32 @zero() {\n  ret i32 0\n}\n")
    assert printed_by(work, compiler.compile([bytearray(caller), callee]).output) == ""


def test_warnings_are_returned_and_not_printed(compiler, capfd):
    result = compiler.compile(program_printing(1), parpm.Options(features="+unheard-of"))
    assert [(each.severity, "unheard-of" in each.message) for each in result.diagnostics] == [("warning", True)]
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (b"", "<input> is empty"),
        ([program_printing(1), b"nonsense"], "<input 2>:1:"),
        ("-", "cannot read -"),
        (program_printing(1).decode(), "pass IR itself as bytes"),
        ([], "nothing to compile"),
    ],
    ids=["empty", "second", "dash", "text", "none"],
)
def test_a_bad_source_is_a_parpm_error(compiler, source, message):
    with pytest.raises(parpm.ParpmError, match=message):
        compiler.compile(source)
