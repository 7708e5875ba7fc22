"""Compiles a batch on one pool, so that one module's barriers overlap another's shards."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import trio

from parpm.cli.batch import Batch
from parpm.cli.units import Unit
from parpm.compilation import compile_inputs
from parpm.errors import ParpmError
from parpm.results import Result
from parpm_workers.pools.pool import Pool

if TYPE_CHECKING:
    from parpm.cache.store import Store


def compile_on_pool(batch: Batch, pool: Pool) -> None:
    store = None
    if batch.use_cache:
        from parpm.cache.store import Store  # Deferred: --no-cache need not wait for SQLite.

        store = Store()
    trio.run(_compile_all, batch, iter(batch.unfinished()), pool, store)


async def _compile_all(batch: Batch, waiting: Iterator[Unit], pool: Pool, store: "Store | None") -> None:
    async def work() -> None:
        for unit in waiting:
            outcome: Result | ParpmError
            try:
                outcome = await compile_inputs(
                    unit.inputs(),
                    batch.options,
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
