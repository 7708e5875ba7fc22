"""What runs on a Dask worker: unpacks a job, runs it in a child process, and packs the outcome."""

import shutil
import threading
from pathlib import Path

import trio
from distributed import get_worker

from parpm_workers.job import Job, Outcome, PoolError, WorkerSpec
from parpm_workers.pools.parcels import open_parcel, pack_parcel
from parpm_workers.pools.processes import ProcessPool
from parpm_workers.pools.worker_source import WorkerSource

# Dask watches only its own process's memory, not the child's.
_RECYCLE_ABOVE = 2 << 30
_thread = threading.local()


def refusal(worker: str, found: str, expected: str) -> str:
    return f"the Dask worker {worker} has {found}, but this client has {expected}. Install the same on both."


def identity_here(spec: WorkerSpec, variant: str) -> str:
    return spec.identity(spec.counterpart(variant))


def run_parcel(spec: WorkerSpec, expected: str, parcel: bytes) -> bytes:
    fields, contents = open_parcel(parcel)
    sent = Job(*fields)
    sent = sent._replace(variant=spec.counterpart(sent.variant))
    # The client has checked the workers that it saw, but this one may have joined since.
    if (found := spec.identity(sent.variant)) != expected:
        worker = get_worker()
        raise PoolError(refusal(f"{worker.name} at {worker.address}", found, expected))
    pool = _own_pool(spec)
    folder = pool.scratch / "job"
    job = sent._replace(reads=_moved(sent.reads, folder / "read"), writes=_moved(sent.writes, folder / "write"))
    try:
        folder.mkdir(parents=True)
        for role, content in contents.items():
            Path(job.reads[role]).write_bytes(content)
        return pack_parcel(trio.run(_run, pool, job), job.writes)
    finally:
        shutil.rmtree(folder, ignore_errors=True)


async def _run(pool: ProcessPool, job: Job) -> Outcome:
    async with pool.turn(job.subject, 0):
        return await pool.run(job)


def _own_pool(spec: WorkerSpec) -> ProcessPool:
    """Each of Dask's threads keeps one child. The pool replaces it when a job has another isolation key."""
    if not hasattr(_thread, "pool"):
        _thread.pool = ProcessPool(WorkerSource(spec), 1, recycle_above=_RECYCLE_ABOVE)
    pool: ProcessPool = _thread.pool
    return pool


def _moved(paths: dict[str, str], prefix: Path) -> dict[str, str]:
    return {role: f"{prefix}{number}" for number, role in enumerate(paths)}
