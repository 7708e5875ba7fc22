"""Runs portable jobs on a Dask cluster, and the others in worker processes here."""

import time
from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import suppress
from pathlib import Path
from typing import Any

import trio

from parpm import logs
from parpm.errors import ParpmError
from parpm_workers.job import Job, Outcome
from parpm_workers.pools.cluster import Cluster
from parpm_workers.pools.dask_client import connect, describe, patience
from parpm_workers.pools.dask_task import installation, run_parcel
from parpm_workers.pools.parcels import open_parcel, pack_parcel
from parpm_workers.pools.pool import Pool

# A turn also extracts its shard here and waits for the network, so one turn for each thread would leave them idle.
_TURNS_PER_THREAD = 2
_POLL_SECONDS = 1


class DaskPool(Pool):
    """A job's files travel inside its task, so the scheduler can send it again when a worker dies."""

    def __init__(self, cluster: Cluster, size: int | None, make_local_pool: Callable[[], Pool]) -> None:
        self._address = cluster.scheduler
        self._client = connect(cluster)
        try:
            super().__init__(size or max(1, sum(self._client.nthreads().values())) * _TURNS_PER_THREAD)
            # The local workers remove their pool's folder if this process is killed.
            self.scratch.rmdir()
            self._local = make_local_pool()
        except BaseException:
            self._client.close()
            raise
        self.scratch = self._local.scratch
        self._threads = trio.CapacityLimiter(self.size)
        self.jobs_sent = self.bytes_sent = self.bytes_received = 0

    async def run(self, job: Job) -> Outcome:
        if not job.portable:
            async with self._local.turn(self, 0):
                return await self._local.run(job)
        parcel = await trio.to_thread.run_sync(pack_parcel, job, job.reads)
        self.jobs_sent += 1
        self.bytes_sent += len(parcel)
        reply = await self._run_remotely(parcel, job.subject)
        self.bytes_received += len(reply)
        outcome, contents = await trio.to_thread.run_sync(open_parcel, reply)
        for role, path in job.writes.items():
            if role in contents:
                Path(path).write_bytes(contents[role])
        return Outcome.from_data(outcome)

    def start_first_worker(self) -> None:
        self._local.start_first_worker()

    def warm_up(self) -> None:
        self._local.warm_up()

    def close(self) -> None:
        logs.info("cluster_traffic", jobs=self.jobs_sent, sent=self.bytes_sent, received=self.bytes_received)
        self._local.close()
        with suppress(OSError):
            self._client.close(timeout=patience())

    async def _run_remotely(self, parcel: bytes, subject: str) -> bytes:
        try:
            # Dropping the future, as cancellation does, withdraws a task that has not started.
            future = self._client.submit(run_parcel, installation(), parcel, pure=False)
            last_staffed = time.monotonic()
            while (reply := await self._in_thread(_result_if_ready, future)) is None:
                if await self._in_thread(self._client.nthreads):
                    last_staffed = time.monotonic()
                elif time.monotonic() - last_staffed > patience():
                    raise ParpmError(f"the Dask scheduler {self._address} has lost all its workers")
            return bytes(reply)
        except ParpmError:
            raise
        except CancelledError as error:
            raise ParpmError(f"lost the connection to the Dask scheduler {self._address}") from error
        except Exception as error:  # Dask's errors share no base class.
            raise ParpmError(f"the Dask cluster {self._address} failed in {subject}: {describe(error)}") from error

    async def _in_thread(self, function: Callable[..., Any], *arguments: object) -> Any:
        return await trio.to_thread.run_sync(function, *arguments, abandon_on_cancel=True, limiter=self._threads)


def _result_if_ready(future: Any) -> Any:
    # Only the wait has a time limit: fetching a large result may take longer.
    try:
        future.exception(timeout=_POLL_SECONDS)
    except TimeoutError:
        return None
    return future.result()
