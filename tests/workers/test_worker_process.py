"""The pool's handle on a worker names any cause of death, and leaks nothing if the worker cannot start."""

import os
import signal
import sys
import tempfile

import pytest
import trio
import trio.testing

from parpm.driver.pools import COMPILING, open_pool
from parpm.driver.variants import variant_of
from parpm.llvm.toolchains.choice import find_toolchain
from parpm.support.errors import ParpmError
from parpm_workers.job import Job
from parpm_workers.pools.exchange import WorkerDied, exchange
from parpm_workers.pools.worker_source import WorkerSource


@pytest.mark.parametrize(
    ("number", "cause"), [(signal.SIGKILL, "SIGKILL"), (signal.SIGRTMIN + 1, f"signal {signal.SIGRTMIN + 1}")]
)
async def test_a_signal_is_reported_whether_or_not_python_has_a_name_for_it(number, cause):
    source = WorkerSource(COMPILING)
    worker = source.start(variant_of(find_toolchain()))
    try:
        os.kill(worker.pid, number)
        with pytest.raises(WorkerDied, match=f"^{cause}$"):
            await exchange(worker, Job(None, "nothing", {}, {}), watch=lambda: 1)
    finally:
        source.close([worker])
        source.scratch.rmdir()


async def test_a_job_that_waits_for_the_fork_goes_on_if_another_task_learns_of_it_first():
    source = WorkerSource(COMPILING)
    worker = source.start(variant_of(find_toolchain()))

    async def ask_for_the_pid():
        await trio.testing.wait_all_tasks_blocked()
        # This holds up the event loop until the fork.
        assert worker.pid

    def watch():
        tasks.cancel_scope.cancel()
        return 1

    try:
        with trio.fail_after(20):
            async with trio.open_nursery() as tasks:
                tasks.start_soon(ask_for_the_pid)
                await exchange(worker, Job(None, "nothing", {}, {}), watch)
    finally:
        source.close([worker])
        source.scratch.rmdir()


def test_a_worker_that_cannot_start_leaves_no_descriptor_open(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "executable", str(tmp_path / "missing"))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    before = set(os.listdir("/proc/self/fd"))
    with pytest.raises(ParpmError, match="cannot start a worker"):
        open_pool("process", 1)
    assert set(os.listdir("/proc/self/fd")) <= before
    assert list(tmp_path.iterdir()) == []
