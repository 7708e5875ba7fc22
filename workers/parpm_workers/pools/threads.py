"""Runs jobs on threads of this process. Native code runs in parallel, and Python does not."""

import importlib
import threading
from contextlib import suppress
from typing import NoReturn, cast

import trio

from parpm_workers.job import Code, Job, Outcome, WorkerSpec
from parpm_workers.pools.pool import Pool
from parpm_workers.pools.scratch import make_scratch


class ThreadPool(Pool):
    """Runs jobs on threads. With one, it is the serial back end. A crash takes the whole process down."""

    def __init__(self, spec: WorkerSpec, size: int) -> None:
        self._code = cast(Code, importlib.import_module(spec.code))
        super().__init__(size, make_scratch())

    async def run(self, job: Job) -> Outcome:
        sender, receiver = trio.open_memory_channel[Outcome | BaseException](1)
        token = trio.lowlevel.current_trio_token()

        def deliver(outcome: Outcome | BaseException) -> None:
            with suppress(trio.RunFinishedError):
                token.run_sync_soon(sender.send_nowait, outcome)

        def give_up(outcome: Outcome) -> NoReturn:
            deliver(outcome)
            # Native frames cannot be unwound, so this thread stays where it is.
            while True:
                threading.Event().wait()

        def work() -> None:
            try:
                self._code.serve(job, deliver, give_up)
            except BaseException as error:
                deliver(error)

        threading.Thread(target=work, daemon=True).start()
        outcome = await receiver.receive()
        if isinstance(outcome, BaseException):
            raise outcome
        return outcome

    def warm_up(self, variant: str) -> None:
        """Threads start at once."""
