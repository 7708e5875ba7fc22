"""A cache that another process keeps locked costs a warning, and a busy one costs nothing."""

import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pytest

import parpm
from parpm.cache import keeper
from parpm.cache.store import CacheUnusable, Store
from tests.programs import many_functions

HOLDER = """
import sqlite3, sys
index = sqlite3.connect(sys.argv[1], isolation_level=None)
index.executescript(sys.argv[2])
print(flush=True)
sys.stdin.read()
"""
WRITER = "BEGIN IMMEDIATE"
SOLE_USER = "PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE"


@contextmanager
def locked(cache_folder, how=WRITER):
    command = [sys.executable, "-c", HOLDER, cache_folder / "v1" / "cache.db", how]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline()
        yield


@pytest.fixture(autouse=True)
def one_entry(cache_folder):
    with closing(Store()) as store:
        store.put("key", "value")


def test_a_compile_warns_once_and_goes_on(work, cache_folder):
    module = work.bitcode(work.write("m.c", many_functions(8)))
    with locked(cache_folder):
        done = work.parpm("compile", module, "-j2", "--shard-size=100", "-o", "out.o")
    assert done.stderr.count("\n") == 1
    assert done.stderr.endswith("keeps it locked; compiling without it\n")
    assert work.output_of("out.o") == work.output_of("m.c")


@pytest.mark.parametrize(("action", "how"), [("stats", SOLE_USER), ("clear", WRITER)])
def test_the_cache_command_fails_and_deletes_nothing(work, cache_folder, action, how):
    with locked(cache_folder, how):
        done = work.parpm("cache", action, check=False)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "locked" in done.stderr
    assert Store().get("key") == "value"


def test_every_use_of_an_open_store_gives_up_and_works_again_later(cache_folder):
    with closing(Store()) as store:
        uses = [lambda: store.get("key"), lambda: store.put("large", bytes(100_000)), store.trim, store.clear]
        assert store.get("key") == "value"
        with locked(cache_folder):
            with ThreadPoolExecutor(8) as threads:
                failures = [use.exception() for use in map(threads.submit, uses * 2)]
            assert all(isinstance(failure, CacheUnusable) for failure in failures)
            with pytest.raises(CacheUnusable):
                store.put("large", bytes(100_000))
            store.close()
        assert store.get("key") == "value"
        assert store.usage()["entries"] == 1
    assert not list(cache_folder.rglob("*.val"))


def test_a_lock_taken_during_a_compile_is_one_warning_and_the_next_compile_is_cached(work, cache_folder):
    module, options = work.bitcode(work.write("m.c", many_functions(8))), parpm.Options(shard_size=100)
    index = sqlite3.connect(cache_folder / "v1" / "cache.db", isolation_level=None, check_same_thread=False)
    with parpm.Compiler(workers=2) as compiler:
        with closing(index):
            result = compiler.compile(
                module, options, progress=lambda *_: index.in_transaction or index.execute(WRITER)
            )
        assert [said.message.endswith("compiling without it") for said in result.diagnostics] == [True]
        assert compiler.compile(module, options).diagnostics == []
        assert compiler.compile(module, options).stats["cache"]["result"]


def test_an_index_that_keeps_changing_is_waited_for(cache_folder, monkeypatch):
    looks, look = [], keeper.wait

    def commit_and_look(*arguments):
        """Others get the lock each time, for longer than a lock that stands still is waited for."""
        looks.append(None)
        if len(looks) < 26:
            index.executescript(f"{WRITER}; UPDATE Settings SET value = {len(looks)} WHERE key = 'hits'; COMMIT")
        else:
            index.close()
        return look(*arguments)

    index = sqlite3.connect(cache_folder / "v1" / "cache.db", isolation_level=None)
    index.executescript(f"{SOLE_USER}; COMMIT")
    monkeypatch.setattr(keeper, "wait", commit_and_look)
    with closing(Store()) as store:
        assert store.get("key") == "value"
    assert len(looks) >= 26


def test_many_processes_share_a_new_cache(work, tmp_path):
    script = """if True:
        import os
        from parpm.cache.store import Store
        store = Store()
        for number in range(100):
            store.put(f"{os.getpid()}.{number}", bytes(number * 1000))
            assert store.get(f"{os.getpid()}.{number}") == bytes(number * 1000)
    """
    environment = {"PARPM_CACHE_DIR": str(tmp_path / "new")}
    with ThreadPoolExecutor(12) as threads:
        list(threads.map(lambda _: work.run(sys.executable, "-c", script, env=environment), range(12)))
    assert Store(tmp_path / "new").usage()["entries"] == 1200
