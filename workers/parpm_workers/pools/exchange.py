"""Sends a job to a worker process, and waits for its outcome."""

from collections.abc import Callable

import trio

from parpm_workers.failures import cause_of_exit
from parpm_workers.job import Job, Outcome
from parpm_workers.pools.pool import job_directory
from parpm_workers.pools.worker_process import WorkerProcess
from parpm_workers.wire import current_directory, frame, receive_message


class WorkerDied(Exception):
    """The message says how, with the worker's last words if it had any."""

    def __init__(self, how: str, printed: str) -> None:
        last_words = printed.rpartition("\n")[2]
        super().__init__(f"{how}: {last_words}" if last_words else how)
        self.how, self.printed = how, printed


async def exchange(worker: WorkerProcess, job: Job, watch: Callable[[], float]) -> Outcome:
    """`watch` is called while the job runs, and gives the seconds until its next call."""

    async def receive(size: int) -> bytes:
        while True:
            try:
                return worker.socket.recv(size)
            except BlockingIOError:
                await trio.lowlevel.wait_readable(worker.socket)

    # An exchange that is cut short leaves half a message in the socket.
    worker.isolation_key, worker.reusable = job.isolation_key, False
    try:
        if worker.is_awaited:
            await trio.lowlevel.wait_readable(worker.forked)
        if not worker.has_process():
            raise EOFError
        unsent = memoryview(frame([job, job_directory.get() or current_directory()]))
        while unsent:
            try:
                unsent = unsent[worker.socket.send(unsent) :]
            except BlockingIOError:
                await trio.lowlevel.wait_writable(worker.socket)
        await _wait_watching(worker, watch)
        fields, exiting = await receive_message(receive)
    except (EOFError, ConnectionError):
        raise WorkerDied(cause_of_exit(worker.exit_status()), worker.take_printed().strip()) from None
    outcome = Outcome(*fields)
    worker.reusable = not exiting and not outcome.spent
    return outcome._replace(printed=worker.take_printed())


async def _wait_watching(worker: WorkerProcess, watch: Callable[[], float]) -> None:
    while True:
        with trio.move_on_after(watch()):
            return await trio.lowlevel.wait_readable(worker.socket)
