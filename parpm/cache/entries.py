"""DiskCache, adapted to hold only bytes and to use one connection that any thread can close."""

import errno
import os
import sqlite3
from pathlib import Path
from typing import Any

import diskcache


class Entries(diskcache.Cache):  # type: ignore[misc]
    """For one thread at a time. DiskCache's own connections are per thread, and no other thread can close them."""

    _connection: sqlite3.Connection | None = None

    def __init__(self, folder: Path, size_limit: int) -> None:
        if os.path.expandvars(folder) != str(folder):
            raise OSError(errno.EINVAL, "DiskCache would take the `$` in its name for an environment variable")
        settings = {"size_limit": size_limit, "eviction_policy": "least-recently-used"}
        try:
            super().__init__(str(folder), timeout=5, disk=_BytesOnly, **settings)
        except BaseException:
            self.close()
            raise

    def write(self, key: str, data: bytes) -> None:
        self.disk.newest_file = None
        try:
            self.set(key, data, retry=True)
        except (OSError, sqlite3.Error):
            # DiskCache leaves the value's file outside its index, where it would keep the disk full for ever.
            if self.disk.newest_file:
                self.disk.remove(self.disk.newest_file)
            raise

    def close(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None

    @property
    def _con(self) -> sqlite3.Connection:
        if self._connection is None:
            path = os.path.join(self.directory, diskcache.core.DBNAME)
            self._connection = sqlite3.connect(
                path, timeout=self.timeout, isolation_level=None, check_same_thread=False
            )
            # Some pragmas last only as long as a connection.
            for key, value in list(vars(self).items()):
                if key.startswith("sqlite_"):
                    self.reset(key, value, update=False)
        return self._connection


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
