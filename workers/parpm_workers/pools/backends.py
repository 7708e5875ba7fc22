"""Makes a pool by the name of its back end."""

import shutil
from contextlib import ExitStack
from importlib.util import find_spec
from typing import TYPE_CHECKING, Literal

from parpm_workers.job import PoolError, WorkerSpec
from parpm_workers.pools.budget import Budget
from parpm_workers.pools.cluster import Cluster
from parpm_workers.pools.jobserver import Tokens, free_tokens
from parpm_workers.pools.machine import usable_cores
from parpm_workers.pools.worker_process import WorkerProcess
from parpm_workers.pools.worker_source import WorkerSource

if TYPE_CHECKING:
    from parpm_workers.pools.pool import Pool

Backend = Literal["process", "thread", "serial", "dask"]
MAX_WORKERS = 1024


def make_pool(
    spec: WorkerSpec,
    variant: str,
    backend: Backend,
    workers: int | None,
    cluster: Cluster | None,
    jobserver: Tokens | None,
    budget: Budget,
    *,
    warm: bool = False,
) -> "Pool":
    """The caller closes it. Each back end is imported only when chosen. `jobserver` limits worker processes here.

    It gets ready for jobs of `variant`, and runs any. A `warm` pool starts all the workers that it has room for.
    """
    size = min(usable_cores(), MAX_WORKERS) if workers is None else workers
    if not 1 <= size <= MAX_WORKERS:
        raise PoolError(f"the number of workers must be from 1 to {MAX_WORKERS}, not {size}")
    if (backend == "dask") != (cluster is not None):
        raise PoolError("--backend dask and --scheduler ADDRESS go together")
    if cluster:
        if find_spec("distributed") is None:
            raise PoolError("the Dask back end needs an extra: pip install 'parpm[dask]'")
        from parpm_workers.pools.dask_pool import DaskPool

        return DaskPool(
            spec,
            variant,
            cluster,
            workers,
            lambda: _processes(spec, variant, min(size, usable_cores()), jobserver, budget, warm),
        )
    if backend == "process":
        return _processes(spec, variant, size, jobserver, budget, warm)
    from parpm_workers.pools.threads import ThreadPool

    # A thread cannot be stopped when memory runs short.
    return ThreadPool(spec, size if backend == "thread" and budget.limit is None else 1)


def _processes(
    spec: WorkerSpec, variant: str, size: int, jobserver: Tokens | None, budget: Budget, warm: bool
) -> "Pool":
    with ExitStack() as unless_made:
        source, started = WorkerSource(spec, shares=budget.may_share), list[WorkerProcess]()
        unless_made.callback(shutil.rmtree, source.scratch, ignore_errors=True)
        unless_made.callback(source.close, started)
        # They get ready while this process imports trio.
        wanted = budget.first_workers(size) if warm else 1
        for _ in range(1 + free_tokens(jobserver, wanted - 1) if jobserver and wanted > 1 else wanted):
            started.append(source.start(variant))
        from parpm_workers.pools import jobserver_pool, processes

        unless_made.pop_all()
    if jobserver:
        return jobserver_pool.JobserverPool(source, size, started, jobserver, budget)
    return processes.ProcessPool(source, size, started, budget=budget)
