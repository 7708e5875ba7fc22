"""Entries as files that are renamed into place, checked when read, and evicted least recently used first.

Nothing is locked. A tally of the sizes written says when to look at all the files.
"""

import hashlib
import os
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple, TypedDict

from parpm.support.errors import ParpmError
from parpm.support.folders import compile_cache
from parpm.support.settings import SIZE, setting
from parpm_workers import packing

FORMAT_VERSION = 2
DEFAULT_SIZE_LIMIT = 5 << 30
NOTE = "note "
"""A key with this prefix holds no compile's output, and so is not counted among the entries."""
_DIGEST_SIZE = 32
# Nothing with another name is ever counted or deleted, so the folder may hold anyone's files.
_OWN_FOLDER = re.compile(r"[0-9a-f]{2}")
_OWN_FILE = re.compile(r"[0-9a-f]{64}(\.note)?\.parpm(\.[0-9a-f]{16})?")
_TALLY = "tally.parpm"
_ROW_SIZE, _MOST_ROWS = 8, 4096
_BLOCK_SIZE = 4096
# Evicting more than is needed spares the next writes a look at every file.
_FILL_AFTER_EVICTION = 0.9
_ABANDONED_SECONDS = 3600


class CacheUnusable(ParpmError):
    """The cache is full, read-only or otherwise out of order."""


class Usage(TypedDict):
    folder: str
    entries: int
    bytes: int
    limit: int


class _File(NamedTuple):
    used: float
    size: int
    path: str
    is_note: bool
    is_whole: bool

    @property
    def is_entry(self) -> bool:
        return self.is_whole and not self.is_note


class Store:
    """Safe to share between threads, processes and machines. It holds nothing open."""

    def __init__(self, folder: Path | None = None, size_limit: str | None = None) -> None:
        self.folder = folder or Path(compile_cache())
        limit = SIZE.parse(size_limit, "the cache's size") if size_limit else setting("cache_size")
        self.size_limit: int = DEFAULT_SIZE_LIMIT if limit is None else limit
        self._entries = self.folder / f"v{FORMAT_VERSION}"
        self._tally = self._entries / _TALLY

    def get(self, key: str) -> Any:
        """The value, or None if it is absent or damaged."""
        with self._errors():
            try:
                entry = self._path(key).read_bytes()
            except (FileNotFoundError, PermissionError):
                is_new = not self._tally.exists() and self._adopt_version_1()
                return self.get(key) if is_new else None
        if not _is_sound(key, entry):
            return None
        # A cache that is read-only still serves what it has.
        with suppress(OSError):
            os.utime(self._path(key))
        return packing.unpack(entry[_DIGEST_SIZE:])

    def touch(self, key: str) -> bool:
        """Counts as a use of the entry. False if it is absent."""
        try:
            os.utime(self._path(key))
        except OSError:
            return os.path.exists(self._path(key))
        return True

    def put(self, key: str, value: object) -> None:
        self.put_all({key: value})

    def put_all(self, values: Mapping[str, object]) -> None:
        """In their order, so that an entry that names others can come after them."""
        total = 0
        with self._errors():
            for key, value in values.items():
                payload = packing.pack(value)
                if (size := _on_disk(_DIGEST_SIZE + len(payload))) <= self.size_limit:
                    self._write(key, _checksum(key, payload), payload)
                    total += size
            if total and not self._fits_with(total):
                self._evict()

    def usage(self) -> Usage:
        with self._errors():
            self._adopt_version_1()
            files = list(self._files())
        count, size = sum(file.is_entry for file in files), sum(file.size for file in files)
        return {"folder": str(self.folder), "entries": count, "bytes": size, "limit": self.size_limit}

    def clear(self) -> int:
        """The number of entries removed. It needs no room on the disk."""
        with self._errors():
            files = list(self._files())
            for file in files:
                Path(file.path).unlink(missing_ok=True)
            self._tally.unlink(missing_ok=True)
            return sum(file.is_entry for file in files) + self._adopt_version_1(discard=True)

    def _path(self, key: str) -> Path:
        name = hashlib.sha256(key.encode()).hexdigest()
        return self._entries / name[:2] / (f"{name}.note.parpm" if key.startswith(NOTE) else f"{name}.parpm")

    def _place_for(self, key: str) -> Path:
        path = self._path(key)
        if not path.parent.is_dir():
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def _write(self, key: str, *pieces: bytes) -> None:
        path = self._place_for(key)
        partial = path.with_name(f"{path.name}.{os.urandom(8).hex()}")
        try:
            with partial.open("xb") as file:
                file.writelines(pieces)
            # Another process may have cleared the cache.
            with suppress(FileNotFoundError):
                partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)

    def _fits_with(self, size: int) -> bool:
        """Adds a row to the tally. False too if that is missing, damaged or long."""
        try:
            descriptor = os.open(self._tally, os.O_RDWR | os.O_APPEND | os.O_NOFOLLOW)
        except FileNotFoundError:
            return False
        with open(descriptor, "r+b", buffering=0) as tally:
            tally.write(size.to_bytes(_ROW_SIZE, "little"))
            rows = os.pread(descriptor, _MOST_ROWS * _ROW_SIZE, 0)
        is_sound = _ROW_SIZE < len(rows) < _MOST_ROWS * _ROW_SIZE and not len(rows) % _ROW_SIZE
        return is_sound and sum(memoryview(rows).cast("Q")) <= self.size_limit

    def _evict(self) -> None:
        self._adopt_version_1()
        # Before the look, so that what others write meanwhile is counted twice rather than not at all.
        descriptor = os.open(self._tally, os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_APPEND | os.O_NOFOLLOW, 0o666)
        with open(descriptor, "wb", buffering=0) as tally:
            files = sorted(self._files())
            total = sum(file.size for file in files)
            goal = self.size_limit * _FILL_AFTER_EVICTION if total > self.size_limit else total
            for file in files:
                if total > goal if file.is_whole else file.used < time.time() - _ABANDONED_SECONDS:
                    Path(file.path).unlink(missing_ok=True)
                    total -= file.size
            tally.write(total.to_bytes(_ROW_SIZE, "little"))

    def _files(self) -> Iterator[_File]:
        for folder in _listed(self._entries):
            for file in _listed(folder.path) if _OWN_FOLDER.fullmatch(folder.name) and folder.is_dir() else ():
                if (name := _OWN_FILE.fullmatch(file.name)) and file.is_file(follow_symlinks=False):
                    with suppress(FileNotFoundError):
                        found = file.stat()
                        yield _File(found.st_mtime, _on_disk(found.st_size), file.path, bool(name[1]), not name[2])

    def _adopt_version_1(self, *, discard: bool = False) -> int:
        """Moves that format's entries here, and returns their number."""
        if not (self.folder / "v1/cache.db").is_file():
            return 0
        from parpm.cache.version_1 import take_entries  # Deferred: it brings SQLite.

        def adopt(key: str, value: bytes | Path, used: float) -> None:
            with suppress(FileNotFoundError):
                if isinstance(value, Path):
                    value.unlink() if discard else value.replace(self._place_for(key))
                elif not discard:
                    self._write(key, value)
                os.utime(self._path(key), (used, used))

        if count := take_entries(self.folder / "v1", _is_sound, adopt):
            self._tally.unlink(missing_ok=True)
        return count

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise CacheUnusable(f"cannot use the cache in {self.folder}: {error.strerror}") from error


def _listed(folder: str | Path) -> list[os.DirEntry[str]]:
    try:
        return list(os.scandir(os.fspath(folder)))
    except FileNotFoundError:
        return []


def _on_disk(size: int) -> int:
    return size + -size % _BLOCK_SIZE


def _is_sound(key: str, entry: bytes) -> bool:
    return entry[:_DIGEST_SIZE] == _checksum(key, memoryview(entry)[_DIGEST_SIZE:])


def _checksum(key: str, payload: bytes | memoryview) -> bytes:
    digest = hashlib.sha256(key.encode())
    digest.update(payload)
    return digest.digest()
