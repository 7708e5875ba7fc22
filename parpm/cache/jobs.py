"""Serves one compile's result, and its portable jobs, from the store."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import trio

from parpm.cache.keys import host_processor, key_for
from parpm.cache.named_files import NamedFiles
from parpm.cache.store import Store
from parpm.llvm.lasting_flags import counting
from parpm.options import Options
from parpm.support.diagnostics import CacheNotice, Diagnostic
from parpm.support.errors import ParpmError
from parpm_workers.job import Job, Outcome
from parpm_workers.pools.pool import Pool


class JobCache:
    """A store that fails is left alone for the rest of the compile, with one warning."""

    def __init__(self, store: Store, named: NamedFiles, surroundings: object, verify: bool) -> None:
        self._store, self._named, self._surroundings, self._verify = store, named, surroundings, verify
        self.warnings: list[Diagnostic] = []

    @classmethod
    async def open(
        cls, store: Store, options: Options, named: NamedFiles, llvm: object, *, verify: bool
    ) -> "JobCache | None":
        """None if no key can cover what the compile depends on."""
        if counting(options.llvm_args):
            return None
        digests = await trio.to_thread.run_sync(named.digests)
        return None if digests is None else cls(store, named, [llvm, digests], verify)

    async def run(self, job: Job, pool: Pool) -> tuple[Outcome, bool]:
        """The job's outcome, and whether it came from the cache."""
        description = [job.request, list(job.writes), self._surroundings]
        contents = (Path(path).read_bytes() for path in job.reads.values())
        # On a thread, or hashing every shard's text would hold up all the workers.
        key = await trio.to_thread.run_sync(key_for, description, contents)
        stored = await self._use(self._store.get, key)
        if stored and not self._verify:
            for role, path in job.writes.items():
                Path(path).write_bytes(stored["files"][role])
            return Outcome(*stored["outcome"]), True
        outcome = await pool.run(job)
        if outcome.repeatable and self._named.unchanged():
            files = {role: Path(path).read_bytes() for role, path in job.writes.items()}
            await self._use(self._store.put, key, {"outcome": outcome, "files": files})
            if stored and stored["files"] != files:
                raise _mismatch(job.subject)
        return outcome, False

    async def result_key(self, inputs: Sequence[bytes], options: Options, plugins: bytes) -> str:
        settings = {**options.to_data(), "reproducer_dir": None, "llvm": None, "parts": None}
        description = ["result", settings, host_processor() if options.cpu == "native" else None, self._surroundings]
        return await trio.to_thread.run_sync(key_for, description, [*inputs, plugins])

    async def result(self, key: str) -> Any:
        return None if self._verify else await self._use(self._store.get, key)

    async def keep_result(self, key: str, result: dict[str, Any]) -> None:
        if not self._named.unchanged():
            return
        stored = await self._use(self._store.get, key) if self._verify else None
        await self._use(self._store.put, key, result)
        if stored and stored["output"] != result["output"]:
            raise _mismatch("the whole module")

    async def _use(self, operation: Callable[..., Any], *arguments: object) -> Any:
        if self.warnings:
            return None
        try:
            return await trio.to_thread.run_sync(operation, *arguments)
        except ParpmError as error:
            self.warnings = [CacheNotice("warning", f"{error}; compiling without it")]
            return None


def _mismatch(subject: str) -> ParpmError:
    return ParpmError(
        f"the cache held another result for {subject}, and now holds the new one. "
        "A pass that depends on anything besides its IR and options must opt out of the cache."
    )
