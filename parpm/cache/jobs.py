"""Serves one compile's result, and its portable jobs, from the store."""

import os
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any, NamedTuple, TypedDict

import trio

from parpm.cache.claims import Claimed, claim
from parpm.cache.keys import Environment, decisive, host_processor, key_for
from parpm.cache.named_files import NamedFiles
from parpm.cache.store import Store
from parpm.options import Options
from parpm.support.diagnostics import CacheNotice, Diagnostic, Packed
from parpm.support.errors import ParpmError
from parpm.support.fingerprints import digest
from parpm_workers.job import Job, Outcome
from parpm_workers.pools.pool import Pool

# Only a later job that misses reads these, so each is an entry of its own, under its digest.
_FETCHED_ON_DEMAND = ("bitcode", "offered")
NOT_STORED = "not stored"


class Source(NamedTuple):
    """The module that a job reads, and what it takes to have it if the job misses."""

    key: str
    """Stands for the module. Empty if only its text can."""
    needs: Sequence[str] = ()
    """Files of earlier jobs, to fetch first."""
    write: Callable[[], Awaitable[str]] | None = None
    """Writes the module, and gives the key that holds for that text."""
    notes: str | None = None
    """A file to keep with the job's entry."""


class StoredResult(TypedDict):
    output: bytes
    diagnostics: list[Packed]
    shards: int
    few_shards: object
    stages: object
    """What `parpm explain` shows of the compile that made it."""


class _StoredJob(TypedDict):
    outcome: Outcome
    files: dict[str, bytes]
    digests: dict[str, str]
    """The keys of the files that are fetched on demand. Both are by role."""
    notes: str
    module: str
    """The digest of the text that the job has read."""


class LostEntry(ParpmError):
    """A job was taken from the cache, and one of its files is no longer there, or is damaged."""


class JobCache:
    """A store that fails is left alone for the rest of the compile, with one warning."""

    def __init__(self, store: Store, named: NamedFiles, environment: Environment, verify: bool) -> None:
        self.store, self._named, self.environment, self._verify = store, named, environment, verify
        self._serves, self._is_patient = not verify, True
        self._digests: dict[str, str] = {}
        self._notes: dict[str, str] = {}
        """The keys of `_digests` and `_notes` are the paths of files that jobs write."""
        self.warnings: list[Diagnostic] = []

    async def run(self, job: Job, source: Source, pool: Pool) -> tuple[Outcome, bool]:
        """The job's outcome, and whether it came from the cache. Raises `Claimed` if another command is computing it.

        A hit writes the job's files, except those that must be fetched.
        """
        key = source.key and self._key(job, source.key)
        may_share = self._serves and self._is_patient and key and not self.warnings
        # The claim comes first, or another command could finish the job between a miss and the claim.
        with claim(str(self.store.folder), key) if may_share else nullcontext():
            if outcome := await self._served(job, key):
                return outcome, True
            await self._make_present(source.needs)
            if source.write and (of_text := await source.write()) != source.key:
                key = self._key(job, of_text)
                if outcome := await self._served(job, key):
                    return outcome, True
            outcome = await pool.run(job)
            may_keep = outcome.repeatable and self._named.unchanged()
            if may_keep and (what := await self._use(self._keep, job, key, source.notes, outcome)):
                raise _mismatch(f"{what} for {job.subject}")
        return outcome, False

    async def wait_for(self, claimed: Claimed) -> None:
        if not await claimed.released():
            self._is_patient = False

    async def digest_of(self, path: str) -> str:
        """The digest of a file that an earlier job wrote, even if it has not been fetched."""
        return self._digests.get(path) or await trio.to_thread.run_sync(lambda: digest([Path(path).read_bytes()]))

    def notes_for(self, job: Job) -> str:
        """The key of the file that was kept with it. Nothing if there is none, and `NOT_STORED` if the job is not."""
        return self._notes.get(min(job.writes.values()), NOT_STORED)

    async def result_key(self, inputs: Sequence[bytes], options: Options) -> str:
        description = ["result", decisive(options), host_processor() if options.cpu == "native" else None]
        return await trio.to_thread.run_sync(key_for, [description, self.environment], inputs)

    async def result(self, key: str) -> Any:
        return await self._use(self.store.get, key) if self._serves else None

    async def keep_result(self, key: str, result: StoredResult) -> None:
        if not self._named.unchanged():
            return
        stored = await self._use(self.store.get, key) if self._verify else None
        await self._use(self.store.put, key, result)
        if stored and stored["output"] != result["output"]:
            raise _mismatch("result for the whole module")

    def _key(self, job: Job, module: str) -> str:
        return key_for([job.request, list(job.writes), module, self.environment], ())

    async def _served(self, job: Job, key: str) -> Outcome | None:
        outcome: Outcome | None = await self._use(self._recall, job, key) if self._serves and key else None
        return outcome

    async def _make_present(self, paths: Iterable[str]) -> None:
        absent = [path for path in paths if not os.path.exists(path)]
        if absent and not await self._use(self._fetch, absent):
            self._serves = False
            raise LostEntry("the cache has lost an entry")

    def _recall(self, job: Job, key: str) -> Outcome | None:
        stored = self.store.get(key)
        if not stored or not all(map(self.store.touch, stored["digests"].values())):
            return None
        for role, data in stored["files"].items():
            Path(job.writes[role]).write_bytes(data)
        if stored["notes"]:
            self.store.touch(stored["notes"])
        self._remember(job, stored)
        return Outcome(*stored["outcome"])

    def _keep(self, job: Job, key: str, notes: str | None, outcome: Outcome) -> str | None:
        """Returns what differs from an entry that was there, if that is to be verified."""
        paths = job.writes.items()
        stored = self.store.get(key) if self._verify else None
        apart: dict[str, bytes] = {}

        def keep_apart(path: str) -> str:
            data = Path(path).read_bytes()
            apart[of_file := digest([data])] = data
            return of_file

        entry: _StoredJob = {
            "outcome": outcome._replace(overrun=0),
            "files": {role: Path(path).read_bytes() for role, path in paths if role not in _FETCHED_ON_DEMAND},
            "digests": {role: keep_apart(path) for role, path in paths if role in _FETCHED_ON_DEMAND},
            "notes": keep_apart(notes) if notes else "",
            "module": digest([Path(job.reads["module"]).read_bytes()]),
        }
        self.store.put_all({**apart, key: entry})
        self._remember(job, entry)
        if stored and stored["module"] != entry["module"]:
            return "text, which is a fault in parpm's keys,"
        return (
            "result" if stored and (stored["files"], stored["digests"]) != (entry["files"], entry["digests"]) else None
        )

    def _remember(self, job: Job, entry: _StoredJob) -> None:
        self._digests.update((job.writes[role], key) for role, key in entry["digests"].items())
        self._notes[min(job.writes.values())] = entry["notes"]

    def _fetch(self, paths: Iterable[str]) -> bool:
        for path in paths:
            if (data := self.store.get(self._digests[path])) is None:
                return False
            # Another shard may be fetching the same file.
            (partial := Path(f"{path}.{os.urandom(4).hex()}")).write_bytes(data)
            partial.replace(path)
        return True

    async def _use(self, operation: Callable[..., Any], *arguments: object) -> Any:
        if self.warnings:
            return None
        try:
            return await trio.to_thread.run_sync(operation, *arguments)
        except ParpmError as error:
            self.warnings = [CacheNotice("warning", f"{error}; compiling without it")]
            return None


def _mismatch(what: str) -> ParpmError:
    return ParpmError(
        f"the cache held another {what}, and now holds the new one. "
        "A pass that depends on anything besides its IR and options must opt out of the cache."
    )
