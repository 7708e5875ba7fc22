"""Many clients on one pool: fairness, shared work, cancellation, and the limits of queue, time and memory."""

import json
import os
import signal

import psutil
import pytest
import trio

import parpm
from bench.soak.daemon import WORKER_DESCRIPTORS
from tests.daemons import (
    eventually,
    frozen,
    has_ended,
    printed_by,
    program_printing,
    replies,
    send_compile,
    worker_pids,
)
from tests.programs import many_functions


def wait_for_queue(daemon, length):
    return eventually(lambda: sum(job["clients"] for job in daemon.status()["jobs"]["active"]) == length)


def test_a_small_compile_overtakes_a_large_one(start_daemon, work):
    daemon = start_daemon("-v", "--log-format", "json")
    large = work.bitcode(work.write("large.c", many_functions(12))).read_bytes()
    with frozen(worker_pids(daemon)):
        connections = [send_compile(daemon, large, "large", options={"shard_size": 1})]
        wait_for_queue(daemon, 1)
        connections.append(send_compile(daemon, program_printing(1), "small"))
        wait_for_queue(daemon, 2)
    assert [replies(connection)[-1]["type"] for connection in connections] == ["result", "result"]
    events = map(json.loads, daemon.log.read_text().splitlines())
    assert [event["input"] for event in events if event["event"] == "compile_ended"] == ["small", "large"]


def test_identical_requests_share_one_compile_which_outlives_the_first_client(daemon, work):
    with frozen(worker_pids(daemon)):
        first = send_compile(daemon, program_printing(5))
        wait_for_queue(daemon, 1)
        twins = [send_compile(daemon, program_printing(5), directory=folder) for folder in ("/", str(work.folder))]
        other_input = send_compile(daemon, program_printing(6))
        other_options = send_compile(daemon, program_printing(5), options={"emit": "ll"})
        wait_for_queue(daemon, 5)
        assert sorted(job["clients"] for job in daemon.status()["jobs"]["active"]) == [1, 1, 3]
        first.close()
        wait_for_queue(daemon, 4)
    outputs = [replies(connection)[-1]["output"] for connection in (*twins, other_input)]
    assert [printed_by(work, output) for output in outputs] == ["5", "5", "6"]
    assert b"define" in replies(other_options)[-1]["output"]


async def test_a_client_that_leaves_cancels_its_compile_and_the_worker_is_replaced(daemon):
    before = daemon.status()["jobs"]["cancelled"]
    with frozen(worker_pids(daemon)) as (worker,):
        async with trio.open_nursery() as tasks:
            tasks.start_soon(daemon.client().compile_async, program_printing(5))
            await trio.to_thread.run_sync(eventually, lambda: daemon.status()["workers"][0]["busy"])
            tasks.cancel_scope.cancel()
        eventually(lambda: has_ended(worker))
    assert eventually(lambda: worker_pids(daemon)) != [worker]
    assert daemon.status()["jobs"]["cancelled"] == before + 1


def test_a_compile_survives_the_death_of_its_worker(daemon, work):
    with frozen(worker_pids(daemon)) as (worker,):
        connection = send_compile(daemon, program_printing(8))
        eventually(lambda: daemon.status()["workers"][0]["busy"])
        os.kill(worker, signal.SIGKILL)
    assert printed_by(work, replies(connection)[-1]["output"]) == "8"


def test_a_worker_that_dies_while_idle_is_replaced(daemon):
    (worker,) = worker_pids(daemon)
    os.kill(worker, signal.SIGKILL)
    eventually(lambda: worker_pids(daemon) != [worker])
    assert [has_ended(pid) for pid in worker_pids(daemon)] == [False]


def test_a_worker_that_alternates_between_split_modules_leaks_no_descriptors(daemon):
    for _ in range(4):
        connections = [send_compile(daemon, program_printing(n), options={"shard_size": 1}) for n in range(2, 10)]
        assert {replies(connection)[-1]["type"] for connection in connections} == {"result"}
    assert psutil.Process(*worker_pids(daemon)).num_fds() <= WORKER_DESCRIPTORS


def test_a_full_queue_answers_busy_and_the_command_compiles_locally(start_daemon, work):
    daemon = start_daemon("--queue", "1")
    work.write("a.ll", program_printing(2))
    with frozen(worker_pids(daemon)):
        accepted = send_compile(daemon, program_printing(1))
        wait_for_queue(daemon, 1)
        with pytest.raises(parpm.DaemonBusy):
            daemon.client().compile(b";" * 5_000_000)
        assert "the daemon is busy" in work.parpm("compile", "--daemon", "a.ll").stderr
    assert work.output_of("a.o") == "2"
    assert replies(accepted)[-1]["type"] == "result"
    assert printed_by(work, daemon.client().compile(program_printing(3)).output) == "3"


def test_a_compile_fails_at_the_deadline_and_its_worker_is_killed(start_daemon):
    daemon = start_daemon("--deadline", "0.5")
    with frozen(worker_pids(daemon)) as (worker,):
        with pytest.raises(parpm.ParpmError, match=r"deadline of 0\.5 s"):
            daemon.client().compile(program_printing(1))
        assert has_ended(worker)


def test_a_worker_over_the_memory_cap_fails_its_compile(start_daemon):
    daemon = start_daemon("--worker-memory", "8M")
    eventually(lambda: daemon.status()["workers"][0]["memory_bytes"] > 8 << 20)
    with frozen(worker_pids(daemon)) as (worker,):
        with pytest.raises(parpm.ParpmError, match="memory limit of 8 MiB"):
            daemon.client().compile(program_printing(1))
        assert has_ended(worker)


def test_only_a_worker_that_holds_too_much_memory_is_recycled(daemon, start_daemon, work):
    for each, recycles in ((daemon, False), (start_daemon("--recycle-memory", "8M"), True)):
        before = worker_pids(each)
        assert printed_by(work, each.client().compile(program_printing(4 + recycles)).output) == str(4 + recycles)
        after = worker_pids(each)
        assert len(after) == 1 and (after != before) == recycles
