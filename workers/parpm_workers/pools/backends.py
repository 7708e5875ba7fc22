"""Makes a pool by the name of its back end."""

from importlib.util import find_spec
from typing import Literal

from parpm.errors import ParpmError
from parpm.llvm.toolchain import find_toolchain
from parpm_workers.pools.cluster import Cluster
from parpm_workers.pools.cores import usable_cores
from parpm_workers.pools.jobserver import Jobserver
from parpm_workers.pools.pool import Pool

__all__ = ["MAX_WORKERS", "Backend", "Cluster", "make_pool"]

Backend = Literal["process", "thread", "serial", "dask"]
MAX_WORKERS = 1024


def make_pool(
    backend: Backend = "process",
    workers: int | None = None,
    *,
    cluster: Cluster | None = None,
    jobserver: Jobserver | None = None,
) -> Pool:
    """The caller closes it. Each back end is imported only when chosen. `jobserver` limits worker processes here."""
    size = min(usable_cores(), MAX_WORKERS) if workers is None else workers
    if not 1 <= size <= MAX_WORKERS:
        raise ParpmError(f"the number of workers must be from 1 to {MAX_WORKERS}, not {size}")
    if (backend == "dask") != (cluster is not None):
        raise ParpmError("--backend dask and --scheduler ADDRESS go together")
    find_toolchain()
    if cluster:
        if find_spec("distributed") is None:
            raise ParpmError("the Dask back end needs an extra: pip install 'parpm[dask]'")
        from parpm_workers.pools.dask_pool import DaskPool

        return DaskPool(cluster, workers, lambda: _processes(min(size, usable_cores()), jobserver))
    if backend == "process":
        return _processes(size, jobserver)
    if backend in ("thread", "serial"):
        from parpm_workers.pools.threads import ThreadPool

        return ThreadPool(size if backend == "thread" else 1)
    raise ParpmError(f"unknown back end {backend!r}")


def _processes(size: int, jobserver: Jobserver | None) -> Pool:
    if jobserver:
        from parpm_workers.pools.jobserver_pool import JobserverPool

        return JobserverPool(size, jobserver)
    from parpm_workers.pools.processes import ProcessPool

    return ProcessPool(size)
