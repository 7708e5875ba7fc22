"""Entries on disk, checked when read, and evicted least recently used first."""

import hashlib
import os
import re
import shutil
import sqlite3
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import diskcache

from parpm import packing
from parpm.cache.entries import Entries
from parpm.errors import ParpmError
from parpm.folders import compile_cache

FORMAT_VERSION = 1
DEFAULT_SIZE_LIMIT = "5G"
_DIGEST_SIZE = 32
_UNITS = {"": 1, "K": 1 << 10, "M": 1 << 20, "G": 1 << 30, "T": 1 << 40}


class CacheUnusable(ParpmError):
    """The cache is full, read-only or otherwise out of order."""


class Store:
    """Safe to share between threads and between processes. Opened on first use, and closed at exit at the latest."""

    def __init__(self, folder: Path | None = None, size_limit: str | None = None) -> None:
        self.folder = folder or compile_cache()
        self.size_limit = parse_size(size_limit or os.environ.get("PARPM_CACHE_SIZE") or DEFAULT_SIZE_LIMIT)
        self._entries_folder = self.folder / f"v{FORMAT_VERSION}"
        self._entries: Entries | None = None
        # Threads lose little by taking turns: even a read locks the index, to note the entry's use.
        self._turn = threading.RLock()

    def get(self, key: str) -> Any:
        """The value, or None if it is absent or damaged."""
        with self._open() as entries:
            entry = entries.get(key, b"", retry=True)
        payload = entry[_DIGEST_SIZE:]
        return packing.unpack(payload) if entry[:_DIGEST_SIZE] == _checksum(key, payload) else None

    def put(self, key: str, value: object) -> None:
        payload = packing.pack(value)
        if len(payload) > self.size_limit:
            return
        entry = _checksum(key, payload) + payload
        with self._open() as entries:
            entries.write(key, entry)

    def trim(self) -> None:
        """A write evicts only a few entries, which may not make up for a large one."""
        with self._open() as entries:
            entries.cull(retry=True)

    def usage(self) -> dict[str, Any]:
        with self._open() as entries:
            return {
                "folder": str(self.folder),
                "entries": len(entries),
                "bytes": entries.volume(),
                "limit": self.size_limit,
            }

    def clear(self) -> int | None:
        """The number of entries removed, if the index could tell."""
        try:
            with self._open() as entries:
                return int(entries.clear(retry=True))
        except CacheUnusable:
            # The index needs room even to delete, and a full disk is the time to clear a cache.
            self._discard()
            if os.path.exists(self._entries_folder) or not os.access(self.folder, os.R_OK | os.W_OK | os.X_OK):
                raise
            return None

    def close(self) -> None:
        """A later use opens the store again."""
        with self._turn:
            if self._entries is not None:
                self._entries.close()
                self._entries = None

    @contextmanager
    def _open(self) -> Iterator[Entries]:
        with self._turn:
            try:
                if self._entries is None:
                    self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                    self._entries = Entries(self._entries_folder, self.size_limit)
                    weakref.finalize(self, _close_if_idle, self._entries, self._turn)
                yield self._entries
            except (OSError, sqlite3.Error, diskcache.Timeout) as error:
                if getattr(error, "sqlite_errorname", "") in ("SQLITE_CORRUPT", "SQLITE_NOTADB"):
                    self._discard()
                raise CacheUnusable(
                    f"cannot use the cache in {self.folder}: {getattr(error, 'strerror', error)}"
                ) from error

    def _discard(self) -> None:
        """Without its index the entries cannot be found or evicted, so the next use starts afresh."""
        with self._turn:
            self.close()
            shutil.rmtree(self._entries_folder, ignore_errors=True)


def _close_if_idle(entries: Entries, turn: "threading.RLock") -> None:
    # It must not wait: in a forked child, the thread whose turn it was is gone.
    if turn.acquire(blocking=False):
        entries.close()
        turn.release()


def parse_size(text: str) -> int:
    size = re.fullmatch(r"(\d+(?:\.\d+)?) ?([KMGT]?)(?:I?B)?", text.strip().upper())
    if not size:
        raise ParpmError(f"{text!r} is not a size; write it like 500M or 5G")
    return int(float(size[1]) * _UNITS[size[2]])


def _checksum(key: str, payload: bytes) -> bytes:
    digest = hashlib.sha256(key.encode())
    digest.update(payload)
    return digest.digest()
