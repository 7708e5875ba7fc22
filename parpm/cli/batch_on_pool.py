"""Compiles a batch on one pool, so that one module's barriers overlap another's shards."""

from collections.abc import Iterator

import trio

from parpm.cache.store import Store
from parpm.cli.batch import Batch
from parpm.cli.units import Unit
from parpm.driver.compilation import compile_inputs
from parpm.driver.variants import with_toolchain
from parpm.results import Result
from parpm.support.errors import ParpmError
from parpm_workers.pools.pool import Pool


def compile_on_pool(batch: Batch, pool: Pool) -> None:
    trio.run(_compile_all, batch, iter(batch.unfinished()), pool, Store() if batch.use_cache else None)


async def _compile_all(batch: Batch, waiting: Iterator[Unit], pool: Pool, store: Store | None) -> None:
    async def work() -> None:
        for unit in waiting:
            outcome: Result | ParpmError
            try:
                outcome = await compile_inputs(
                    unit.inputs(),
                    with_toolchain(unit.inputs(), batch.options),
                    pool,
                    store=store,
                    verify_cache=batch.verify_cache,
                    progress=batch.stage_progress,
                )
            except ParpmError as error:
                outcome = error
            batch.finish(unit, outcome)

    async with trio.open_nursery() as tasks:
        # A compile always has a job ready. With one for each worker, a worker keeps to the module that it has loaded.
        for _ in range(pool.size):
            tasks.start_soon(work)
