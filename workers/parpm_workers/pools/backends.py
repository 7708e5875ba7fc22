"""Makes a pool by the name of its back end."""

from typing import Literal

from parpm.errors import ParpmError
from parpm.llvm.toolchain import find_toolchain
from parpm_workers.pools.cores import usable_cores
from parpm_workers.pools.pool import Pool

Backend = Literal["process", "thread", "serial"]
MAX_WORKERS = 1024


def make_pool(backend: Backend = "process", workers: int | None = None) -> Pool:
    """The caller closes it. Each back end is imported only when chosen."""
    size = min(usable_cores(), MAX_WORKERS) if workers is None else workers
    if not 1 <= size <= MAX_WORKERS:
        raise ParpmError(f"the number of workers must be from 1 to {MAX_WORKERS}, not {size}")
    find_toolchain()
    if backend == "process":
        from parpm_workers.pools.processes import ProcessPool

        return ProcessPool(size)
    if backend in ("thread", "serial"):
        from parpm_workers.pools.threads import ThreadPool

        return ThreadPool(size if backend == "thread" else 1)
    raise ParpmError(f"unknown back end {backend!r}")
