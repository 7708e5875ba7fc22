"""Sends a batch to the daemon. What the daemon does not take stays unfinished."""

import threading

from parpm.cli.batch import Batch
from parpm.cli.units import Unit
from parpm.daemon.client import try_compile
from parpm.support.errors import ParpmError

# Enough to keep a large pool busy with small modules, and well within the daemon's queue.
_AT_ONCE = 32


def compile_on_daemon(batch: Batch) -> None:
    waiting = iter(batch.unfinished())

    def work() -> None:
        for unit in waiting:
            if not _compile(batch, unit):
                return

    # Daemon threads, so that Ctrl-C need not wait for them: the exit closes their sockets, which cancels their work.
    helpers = [threading.Thread(target=work, daemon=True) for _ in batch.unfinished()[1:_AT_ONCE]]
    for helper in helpers:
        helper.start()
    work()
    for helper in helpers:
        helper.join()


def _compile(batch: Batch, unit: Unit) -> bool:
    """Whether the unit is now finished."""
    try:
        result = try_compile(
            unit.inputs(),
            batch.options,
            use_cache=batch.use_cache,
            verify_cache=batch.verify_cache,
            progress=batch.stage_progress,
            on_diagnostic=batch.stream,
        )
    except ParpmError as error:
        batch.finish(unit, error)
        return True
    if result:
        batch.finish(unit, result)
    return result is not None
