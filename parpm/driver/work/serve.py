"""Runs a job of any kind, and turns its failure into a reply. This is the code that a pool is told of."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, NoReturn

from parpm.driver import jobs
from parpm.driver.jobs import AnyJob, Request, from_data
from parpm.driver.variants import toolchain_of
from parpm.driver.work import barrier, debug, front, machine, shard
from parpm.driver.work.context import JobContext
from parpm.llvm.module import disposal_postponed
from parpm.llvm.process_state import is_own_process, llvm_flags, on_fatal_error
from parpm.llvm.toolchains.in_use import use_in_this_process
from parpm.support.errors import ParpmError, PassFailed
from parpm_workers.job import Job, Outcome

_WORK: dict[type[AnyJob], Callable[[Any, JobContext], object]] = {
    jobs.Open: front.open_input,
    jobs.Merge: barrier.merge_shards,
    jobs.OpenPart: front.open_part,
    jobs.LayOut: front.lay_out_parts,
    jobs.Extract: shard.extract_shard,
    jobs.Optimise: shard.optimise_shard,
    jobs.Describe: debug.describe_module,
    jobs.Locate: debug.locate,
    jobs.Decide: barrier.decide,
    jobs.Link: barrier.link_shards,
    jobs.Conclude: machine.conclude,
}


def prepare() -> None:
    # A library that does not load is reported by the first job.
    with suppress(ParpmError), llvm_flags():
        pass


def serve(job: Job, reply: Callable[[Outcome], None], give_up: Callable[[Outcome], NoReturn]) -> None:
    request = from_data(job.request, Request[AnyJob])
    with disposal_postponed():
        reply(_run(job, request, give_up))


def _run(job: Job, request: Request[AnyJob], give_up: Callable[[Outcome], NoReturn]) -> Outcome:
    context = JobContext(job, request.lasting_flags, request.journal)
    with on_fatal_error(
        lambda reason: give_up(context.failure(PassFailed(f"LLVM gave up in {job.subject}: {reason}")))
    ):
        try:
            if not is_own_process():
                use_in_this_process(toolchain_of(job.variant))
            return context.success(_WORK[type(request.job)](request.job, context))
        except ParpmError as error:
            return context.failure(error)
        except OSError as error:
            return context.failure(ParpmError(f"cannot use the temporary folder: {error.strerror or error}"))
        except MemoryError:
            return context.failure(ParpmError(f"out of memory in {job.subject}"))
