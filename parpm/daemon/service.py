"""The daemon's compiles: which are let in, which share their work, and the count of them."""

import os
import traceback
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import trio

from parpm.cache.installation import with_python
from parpm.cache.named_files import NamedFiles
from parpm.cache.store import Store
from parpm.daemon.protocol import MAX_INPUTS_SIZE
from parpm.daemon.requests import CompileRequest, Refusal
from parpm.daemon.settings import Settings
from parpm.daemon.shared_compile import SharedCompile
from parpm.daemon.status import HitRate, Status, Worker
from parpm.driver.compilation import compile_inputs
from parpm.driver.variants import toolchain_for, variant_of
from parpm.options import Options
from parpm.passes.bundle import packed_plugins
from parpm.results import Result
from parpm.support import logs
from parpm.support.errors import ParpmError
from parpm.support.inputs import Input
from parpm.support.measurements import CacheUse
from parpm.version import __version__
from parpm_workers.failures import first_cause
from parpm_workers.job import PoolError
from parpm_workers.pools.pool import job_directory
from parpm_workers.pools.processes import ProcessPool
from parpm_workers.process_memory import resident_memory

MAX_QUEUED_BYTES = 2 * MAX_INPUTS_SIZE


class Service:
    def __init__(self, settings: Settings, pool: ProcessPool, tasks: trio.Nursery) -> None:
        self.settings = settings
        self.installation = with_python()
        self._pool, self._tasks = pool, tasks
        self._compiles: list[SharedCompile] = []
        self._admitted = self._admitted_bytes = 0
        self._last_options = Options()
        self._counts: Counter[str] = Counter()
        self._started = self._last_active = trio.current_time()

    @property
    def idle_seconds(self) -> float:
        return 0 if self._admitted else trio.current_time() - self._last_active

    def keep_warm(self) -> None:
        """Replace the workers that have died or been recycled."""
        # If the machine has no room for one now, the next compile that needs it says so.
        with suppress(PoolError, ParpmError):
            self._pool.warm_up(variant_of(toolchain_for([], self._last_options)))

    def is_outdated(self) -> bool:
        """Whether parpm has changed on disk. New workers would then run code that the cache keys know nothing of."""
        try:
            return with_python() != self.installation
        except ParpmError:
            return True

    @contextmanager
    def place_in_queue(self, request: CompileRequest) -> Iterator[None]:
        if self._admitted >= self.settings.queue or self._admitted_bytes + request.size > MAX_QUEUED_BYTES:
            self._counts["refused"] += 1
            raise Refusal("busy", f"the daemon is busy: its queue is full at {self._admitted} compiles")
        self._admitted += 1
        self._admitted_bytes += request.size
        try:
            yield
        finally:
            self._admitted -= 1
            self._admitted_bytes -= request.size
            self._last_active = trio.current_time()

    @contextmanager
    def join(self, identity: object, request: CompileRequest, inputs: Sequence[Input]) -> Iterator[SharedCompile]:
        """The compile for this request. It is cancelled when its last client leaves."""
        shared = next((other for other in self._compiles if other.identity == identity), None)
        if shared:
            self._counts["shared"] += 1
        else:
            shared = SharedCompile(identity, inputs[0].name)
            self._compiles.append(shared)
            self._tasks.start_soon(self._run, shared, request, inputs)
        shared.clients += 1
        try:
            yield shared
        finally:
            shared.clients -= 1
            if not shared.clients:
                shared.scope.cancel()
                self._retire(shared, "cancelled")

    def status(self) -> Status:
        counts, now = self._counts, trio.current_time()
        workers: list[Worker] = [
            {"pid": worker.pid, "busy": self._pool.is_busy(worker), "memory_bytes": worker.memory()}
            for worker in self._pool.workers
        ]
        return {
            "pid": os.getpid(),
            "version": __version__,
            "uptime_seconds": now - self._started,
            "memory_bytes": resident_memory(os.getpid()),
            "jobs": {
                "active": [
                    {"name": job.name, "stage": job.stage, "clients": job.clients, "seconds": now - job.started}
                    for job in self._compiles
                ],
                "completed": counts["completed"],
                "failed": counts["failed"],
                "cancelled": counts["cancelled"],
                "shared": counts["shared"],
                "refused": counts["refused"],
            },
            "queue": {"length": self._admitted, "limit": self.settings.queue, "waiting": self._pool.turns.waiting},
            "workers": workers,
            "cache": {
                "results": _hit_rate(counts["result_hits"], counts["result_lookups"]),
                "shards": _hit_rate(counts["shard_hits"], counts["shard_lookups"]),
            },
        }

    async def _run(self, shared: SharedCompile, request: CompileRequest, inputs: Sequence[Input]) -> None:
        job_directory.set(request.directory)
        self._last_options = Options(llvm=request.options.llvm)
        try:
            with shared.scope:
                outcome = await self._outcome(shared, request, inputs)
                shared.finish(outcome)
                self._retire(shared, "failed" if isinstance(outcome, ParpmError) else "completed")
        except Exception:  # Raised in one group with the cancellation, where `_outcome` cannot catch it.
            traceback.print_exc()
        self.keep_warm()

    async def _outcome(
        self, shared: SharedCompile, request: CompileRequest, inputs: Sequence[Input]
    ) -> Result | ParpmError:
        try:
            with trio.move_on_after(self.settings.deadline):
                folder = Path(request.cache_folder) if request.cache_folder else None
                store = Store(folder, request.cache_size) if request.use_cache else None
                result = await compile_inputs(
                    inputs,
                    request.options,
                    self._pool,
                    store=store,
                    verify_cache=request.verify_cache,
                    on_diagnostics=shared.report_diagnostics,
                    progress=shared.report_progress,
                )
                if store:
                    self._count_hits(result.stats["cache"])
                return result
            return ParpmError(f"the compile passed the daemon's deadline of {self.settings.deadline:g} s")
        except Exception as error:  # One compile's failure, even from a bug, must not end the others.
            if isinstance(cause := first_cause(error), ParpmError):
                return cause
            traceback.print_exception(error)
            return ParpmError(f"internal error in the daemon, whose log has the details: {cause!r}")

    def _count_hits(self, cache: CacheUse) -> None:
        self._counts.update(
            result_lookups=1, result_hits=int(cache["result"]), shard_lookups=cache["jobs"], shard_hits=cache["hits"]
        )

    def _retire(self, shared: SharedCompile, how: str) -> None:
        if shared in self._compiles:
            self._compiles.remove(shared)
            self._counts[how] += 1
            logs.info("compile_ended", input=shared.name, outcome=how, seconds=trio.current_time() - shared.started)


async def identity_of(request: CompileRequest, inputs: Sequence[Input]) -> object:
    """Equal for requests that one compile can answer."""
    options = request.options
    try:
        plugins = await trio.to_thread.run_sync(packed_plugins, options.plugins)
    except ParpmError:
        # Its own compile will say what is wrong.
        return object()
    named = await trio.to_thread.run_sync(NamedFiles(options, request.directory).digests)
    if named is None:
        return object()
    cache = (request.use_cache, request.verify_cache, request.cache_folder, request.cache_size)
    # Plugins and LLVM's flags may name files.
    return (options, plugins, named, cache, request.directory if plugins or options.llvm_args else None, inputs)


def _hit_rate(hits: int, lookups: int) -> HitRate:
    return {"hits": hits, "lookups": lookups, "hit_rate": hits / lookups if lookups else None}
