"""Runs jobs on threads of this process. LLVM runs in parallel; Python, in passes and in extraction, does not."""

import threading
from contextlib import suppress
from typing import NoReturn

import trio

from parpm.errors import Diagnostic
from parpm.llvm.process_state import flags_left_behind, on_fatal_error
from parpm_workers.job import Job, Outcome
from parpm_workers.jobs.registry import fatal_outcome, run_job
from parpm_workers.pools.pool import Pool


class ThreadPool(Pool):
    """With a size of 1, the serial back end. A crash inside LLVM takes the whole process down."""

    async def run(self, job: Job) -> Outcome:
        sender, receiver = trio.open_memory_channel[Outcome | BaseException](1)
        token = trio.lowlevel.current_trio_token()
        diagnostics: list[Diagnostic] = []

        def deliver(outcome: Outcome | BaseException) -> None:
            with suppress(trio.RunFinishedError):
                token.run_sync_soon(sender.send_nowait, outcome)

        def give_up(reason: str) -> NoReturn:
            deliver(fatal_outcome(job, diagnostics, reason))
            # LLVM's frames cannot be unwound, so this thread stays where it is.
            while True:
                threading.Event().wait()

        def work() -> None:
            on_fatal_error(give_up)
            try:
                deliver(run_job(job, diagnostics))
            except BaseException as error:
                deliver(error)

        threading.Thread(target=work, daemon=True).start()
        outcome = await receiver.receive()
        if isinstance(outcome, BaseException):
            raise outcome
        return _with_flags_left_behind(job, outcome)

    def warm_up(self) -> None:
        """Threads start at once."""


def _with_flags_left_behind(job: Job, outcome: Outcome) -> Outcome:
    """This process cannot be replaced. Asked after the job, since another compile may set its flags meanwhile."""
    left = flags_left_behind()
    if others := sorted(left.difference(job.lasting_flags)):
        message = (
            f"another compile in this process set {' '.join(others)}, which LLVM may still apply, "
            "so the result is not cached. The process back end keeps compiles apart"
        )
        outcome.diagnostics.append(Diagnostic("warning", message))
    return outcome._replace(result={**outcome.result, "uncacheable": True}) if left else outcome
