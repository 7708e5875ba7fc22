"""What runs on a Dask worker: unpacks a job, runs it in a child process, and packs the outcome."""

import hashlib
import re
import shutil
import threading
from functools import cache
from pathlib import Path

import trio

import parpm
import parpm_workers
from parpm.errors import ParpmError, readable
from parpm.llvm.tools import run_tool
from parpm.version import __version__
from parpm_workers.job import Job, Outcome
from parpm_workers.pools.parcels import open_parcel, pack_parcel
from parpm_workers.pools.processes import ProcessPool

# Dask watches only its own process's memory, not the child's.
_RECYCLE_ABOVE = 2 << 30
_thread = threading.local()


@cache
def installation() -> str:
    """All that must be equal on two machines for them to produce the same bytes."""
    code = hashlib.sha256()
    for package in (parpm, parpm_workers):
        for path in sorted(Path(package.__path__[0]).rglob("*.py")):
            code.update(path.read_bytes())
    llvm = re.search(r"LLVM version (\S+)", readable(run_tool("opt", "--version")))
    return f"parpm {__version__} (code {code.hexdigest()[:8]}) with LLVM {llvm[1] if llvm else 'of unknown version'}"


def refusal(worker: str, found: str, expected: str) -> str:
    return f"the Dask worker {worker} has {found}, but this client has {expected}. Install the same on both."


def run_parcel(expected: str, parcel: bytes) -> bytes:
    # The client has checked the workers that it saw, but this one may have joined since.
    if installation() != expected:
        from distributed import get_worker

        worker = get_worker()
        raise ParpmError(refusal(f"{worker.name} at {worker.address}", installation(), expected))
    fields, contents = open_parcel(parcel)
    sent = Job(*fields)
    pool = _own_pool()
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


def _own_pool() -> ProcessPool:
    """Each of Dask's threads keeps one child. The pool replaces it when a job is in another realm."""
    if not hasattr(_thread, "pool"):
        _thread.pool = ProcessPool(1, recycle_above=_RECYCLE_ABOVE)
    pool: ProcessPool = _thread.pool
    return pool


def _moved(paths: dict[str, str], prefix: Path) -> dict[str, str]:
    return {role: f"{prefix}{number}" for number, role in enumerate(paths)}
