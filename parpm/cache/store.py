"""Entries on disk, checked when read, and evicted least recently used first."""

import hashlib
import os
import sqlite3
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from parpm.cache.entries import Entries
from parpm.cache.keeper import Damaged, Keeper, Locked
from parpm.support.errors import ParpmError
from parpm.support.folders import compile_cache
from parpm.support.sizes import parse_size
from parpm_workers import packing

FORMAT_VERSION = 1
DEFAULT_SIZE_LIMIT = "5G"
_DIGEST_SIZE = 32


class CacheUnusable(ParpmError):
    """The cache is full, read-only, locked or otherwise out of order."""


class Store:
    """Safe to share between threads and between processes. Opened on first use, and closed at exit at the latest."""

    def __init__(self, folder: Path | None = None, size_limit: str | None = None) -> None:
        self.folder = folder or Path(compile_cache())
        self.size_limit = parse_size(size_limit or os.environ.get("PARPM_CACHE_SIZE") or DEFAULT_SIZE_LIMIT)
        self._entries_folder = self.folder / f"v{FORMAT_VERSION}"
        # Threads lose little by sharing one: even a read locks the index, to note the entry's use.
        self._keeper: Keeper | None = None
        self._stop: Callable[[], object] = lambda: None
        self._starting = threading.Lock()

    def get(self, key: str) -> Any:
        """The value, or None if it is absent or damaged."""
        entry = self._run(lambda entries: entries.get(key, b""))
        payload = entry[_DIGEST_SIZE:]
        return packing.unpack(payload) if entry[:_DIGEST_SIZE] == _checksum(key, payload) else None

    def put(self, key: str, value: object) -> None:
        payload = packing.pack(value)
        if len(payload) > self.size_limit:
            return
        entry = _checksum(key, payload) + payload
        self._run(lambda entries: entries.write(key, entry))

    def trim(self) -> None:
        """A write evicts only a few entries, which may not make up for a large one."""
        self._run(Entries.cull)

    def usage(self) -> dict[str, Any]:
        count, size = self._run(lambda entries: (len(entries), entries.volume()))
        return {"folder": str(self.folder), "entries": count, "bytes": size, "limit": self.size_limit}

    def clear(self) -> int | None:
        """The number of entries removed, if the index could tell."""
        with self._keeping() as keeper:
            try:
                count = keeper.run(len)
                keeper.run(Entries.empty, lengthy=True)
                return count
            except (OSError, sqlite3.Error, Damaged):
                # The index needs room even to delete, and a full disk is the time to clear a cache.
                keeper.discard()
                if os.path.exists(self._entries_folder) or not os.access(self.folder, os.R_OK | os.W_OK | os.X_OK):
                    raise
                return None

    def close(self) -> None:
        """A later use opens the store again."""
        with self._starting:
            self._keeper = None
            self._stop()

    def _run(self, operation: Callable[[Entries], Any]) -> Any:
        with self._keeping() as keeper:
            return keeper.run(operation)

    @contextmanager
    def _keeping(self) -> Iterator[Keeper]:
        with self._starting:
            if self._keeper is None:
                self._keeper = Keeper(self._entries_folder, self.size_limit)
                self._stop = weakref.finalize(self, self._keeper.stop)
            keeper = self._keeper
        try:
            yield keeper
        except (OSError, sqlite3.Error, Locked, Damaged) as error:
            reason = getattr(error, "strerror", error)
            raise CacheUnusable(f"cannot use the cache in {self.folder}: {reason}") from error


def _checksum(key: str, payload: bytes) -> bytes:
    digest = hashlib.sha256(key.encode())
    digest.update(payload)
    return digest.digest()
