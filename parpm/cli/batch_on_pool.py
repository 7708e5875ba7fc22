"""Compiles a batch on one pool, so that one module's barriers overlap another's shards."""

import trio

from parpm.cache.store import Store
from parpm.cli.batch import Batch
from parpm.driver.compilation import compile_inputs
from parpm.driver.stopping import StoppableLoop
from parpm.driver.variants import with_toolchain
from parpm.results import Result
from parpm.support.errors import ParpmError
from parpm_workers.pools.pool import Pool


def compile_on_pool(batch: Batch, pool: Pool) -> None:
    loop, waiting, store = StoppableLoop(), iter(batch.unfinished()), Store() if batch.use_cache else None

    async def work() -> None:
        for unit in waiting:
            outcome: Result | ParpmError
            try:
                with loop.blocking():
                    inputs, options = unit.inputs(), with_toolchain(unit.inputs(), batch.options)
                outcome = await compile_inputs(
                    inputs, options, pool, store=store, verify_cache=batch.verify_cache, progress=batch.stage_progress
                )
            except ParpmError as error:
                outcome = error
            with loop.blocking():
                batch.finish(unit, outcome)

    async def compile_all() -> None:
        async with trio.open_nursery() as tasks:
            # A compile always has a job ready. With one for each worker, a worker keeps to the module it has loaded.
            for _ in range(pool.size):
                tasks.start_soon(work)

    loop.run(compile_all)
