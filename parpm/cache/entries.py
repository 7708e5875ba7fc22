"""DiskCache, adapted to hold only bytes and to leave nothing behind when it fails."""

import errno
import os
import shutil
import sqlite3
from pathlib import Path
from typing import Any

import diskcache


class Entries(diskcache.Cache):  # type: ignore[misc]
    """For one thread only. An operation that finds the index locked soon raises `diskcache.Timeout`."""

    def __init__(self, folder: Path, size_limit: int) -> None:
        if os.path.expandvars(folder) != str(folder):
            raise OSError(errno.EINVAL, "DiskCache would take the `$` in its name for an environment variable")
        settings = {"size_limit": size_limit, "eviction_policy": "least-recently-used"}
        index = folder / diskcache.core.DBNAME
        if not index.exists() or not index.stat().st_size:
            _remove_values(folder)
        try:
            super().__init__(str(folder), timeout=0.5, disk=_BytesOnly, **settings)
        except BaseException:
            self.close()
            raise

    def write(self, key: str, data: bytes) -> None:
        self.disk.newest_file = None
        try:
            self.set(key, data)
        except (OSError, sqlite3.Error):
            # DiskCache leaves the value's file outside its index, where it would keep the disk full for ever.
            if self.disk.newest_file:
                self.disk.remove(self.disk.newest_file)
            raise

    def empty(self) -> None:
        """Also of the files and the counts that the index has lost track of."""
        self.clear()
        _remove_values(Path(self.directory))
        self.check(fix=True)
        # Some damage shows only in use.
        self.write("trial", b"")
        self.get("trial")
        self.cull()
        self.delete("trial")


def _remove_values(folder: Path) -> None:
    """To whoever still has one of them in an index, it is a miss."""
    for values in folder.glob("[0-9a-f][0-9a-f]"):
        shutil.rmtree(values, ignore_errors=True)


class _BytesOnly(diskcache.Disk):  # type: ignore[misc]
    """Refuses to unpickle: whoever can write to the cache must not be able to run code."""

    def filename(self, key: Any, value: Any) -> Any:
        names = super().filename(key, value)
        self.newest_file = names[0]
        return names

    def fetch(self, mode: int, filename: str | None, value: Any, read: bool) -> bytes:
        if mode not in (diskcache.core.MODE_RAW, diskcache.core.MODE_BINARY):
            return b""
        stored = super().fetch(mode, filename, value, read)
        return stored if isinstance(stored, bytes) else b""

    def get(self, key: Any, raw: bool) -> Any:
        return key
