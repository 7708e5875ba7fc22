"""Sends a job to a worker process, and waits for its outcome."""

import math

import trio

from parpm_workers.failures import cause_of_exit
from parpm_workers.job import Job, Outcome, PoolError
from parpm_workers.pools.pool import job_directory
from parpm_workers.pools.worker_process import WorkerProcess
from parpm_workers.wire import current_directory, frame, receive_message

_MEMORY_CHECK_SECONDS = 0.1


class WorkerDied(Exception):
    """The message says how, with the worker's last words if it had any."""

    def __init__(self, how: str, printed: str) -> None:
        last_words = printed.rpartition("\n")[2]
        super().__init__(f"{how}: {last_words}" if last_words else how)
        self.how, self.printed = how, printed


async def exchange(worker: WorkerProcess, job: Job, memory_limit: float = math.inf) -> Outcome:
    async def receive(size: int) -> bytes:
        await trio.lowlevel.wait_readable(worker.socket)
        return worker.socket.recv(size)

    # An exchange that is cut short leaves half a message in the socket.
    worker.realm, worker.reusable = job.realm, False
    try:
        unsent = memoryview(frame([job, job_directory.get() or current_directory()]))
        while unsent:
            await trio.lowlevel.wait_writable(worker.socket)
            unsent = unsent[worker.socket.send(unsent) :]
        await _wait_within_memory(worker, job, memory_limit)
        fields, exiting = await receive_message(receive)
    except (EOFError, ConnectionError):
        status = await trio.to_thread.run_sync(worker.wait, abandon_on_cancel=True)
        raise WorkerDied(cause_of_exit(status), worker.take_printed().strip()) from None
    outcome = Outcome(*fields)
    worker.reusable = not exiting and not outcome.spent
    return outcome._replace(printed=worker.take_printed())


async def _wait_within_memory(worker: WorkerProcess, job: Job, limit: float) -> None:
    """Watched, because a limit on address space would also count what allocators reserve and never touch."""
    while limit < math.inf:
        with trio.move_on_after(_MEMORY_CHECK_SECONDS):
            return await trio.lowlevel.wait_readable(worker.socket)
        if worker.memory() > limit:
            raise PoolError(f"a worker passed its memory limit of {limit / 2**20:.0f} MiB in {job.subject}")
