"""Runs portable jobs on a Dask cluster, and the others in worker processes here."""

from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

import trio

from parpm_workers.failures import first_cause
from parpm_workers.job import Job, Outcome, PoolError, WorkerSpec
from parpm_workers.pools.cluster import Cluster
from parpm_workers.pools.dask_client import connect, describe
from parpm_workers.pools.dask_task import run_parcel
from parpm_workers.pools.parcels import open_parcel, pack_parcel
from parpm_workers.pools.pool import Pool

# A turn also extracts its shard here and waits for the network, so one turn for each thread would leave them idle.
_TURNS_PER_THREAD = 2
_POLL_SECONDS = 1


class DaskPool(Pool):
    """A job's files travel inside its task, so the scheduler can send it again when a worker dies."""

    def __init__(
        self, spec: WorkerSpec, variant: str, cluster: Cluster, size: int | None, make_local_pool: Callable[[], Pool]
    ) -> None:
        self._spec, self._address, self._patience = spec, cluster.scheduler, cluster.patience
        self._client = connect(cluster, spec, variant)
        try:
            size = size or max(1, sum(self._client.nthreads().values())) * _TURNS_PER_THREAD
            self._local = make_local_pool()
        except BaseException:
            self._client.close()
            raise
        super().__init__(size, self._local.scratch)
        # For each turn, one that waits for the result and one that asks after the workers.
        self._threads = trio.CapacityLimiter(2 * self.size)
        self.jobs_sent = self.bytes_sent = self.bytes_received = 0

    async def run(self, job: Job) -> Outcome:
        if not job.portable:
            async with self._local.turn(self, 0):
                return await self._local.run(job)
        parcel = await trio.to_thread.run_sync(pack_parcel, job, job.reads)
        self.jobs_sent += 1
        self.bytes_sent += len(parcel)
        reply = await self._run_remotely(parcel, job)
        self.bytes_received += len(reply)
        outcome, contents = await trio.to_thread.run_sync(open_parcel, reply)
        for role, path in job.writes.items():
            if role in contents:
                Path(path).write_bytes(contents[role])
        return Outcome(*outcome)

    def room(self) -> int:
        return min(super().room(), self._local.room())

    def memory_for_jobs(self) -> float:
        return self._local.memory_for_jobs()

    def warm_up(self, variant: str) -> None:
        self._local.warm_up(variant)

    def close(self) -> None:
        self._spec.info("cluster_traffic", jobs=self.jobs_sent, sent=self.bytes_sent, received=self.bytes_received)
        self._local.close()
        with suppress(OSError):
            self._client.close(timeout=self._patience)

    async def _run_remotely(self, parcel: bytes, job: Job) -> bytes:
        try:
            future = self._client.submit(run_parcel, self._spec, self._spec.identity(job.variant), parcel, pure=False)
            try:
                return await self._result_of(future)
            finally:
                # This withdraws a task that has not started, and wakes the thread that waits for it.
                future.release()
        except PoolError:
            raise
        except CancelledError as error:
            raise PoolError(f"lost the connection to the Dask scheduler {self._address}") from error
        except Exception as error:  # Dask's errors share no base class.
            raise PoolError(f"the Dask cluster {self._address} failed in {job.subject}: {describe(error)}") from error

    async def _result_of(self, future: Any) -> bytes:
        try:
            async with trio.open_nursery() as tasks:
                # Also during the fetch: if the result's worker dies, Dask waits for another for as long as it takes.
                tasks.start_soon(self._fail_without_workers)
                reply = await self._in_thread(future.result)
                tasks.cancel_scope.cancel()
        except ExceptionGroup as errors:
            cause = first_cause(errors)
        else:
            return bytes(reply)
        raise cause

    async def _fail_without_workers(self) -> NoReturn:
        last_staffed = trio.current_time()
        while trio.current_time() - last_staffed <= self._patience:
            await trio.sleep(_POLL_SECONDS)
            if await self._in_thread(self._client.nthreads):
                last_staffed = trio.current_time()
        raise PoolError(f"the Dask scheduler {self._address} has lost all its workers")

    async def _in_thread(self, function: Callable[[], Any]) -> Any:
        return await trio.to_thread.run_sync(function, abandon_on_cancel=True, limiter=self._threads)
