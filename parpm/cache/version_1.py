"""Reads the cache of parpm 0.1 and 0.2: an SQLite index, with the large entries in files of their own."""

import re
import sqlite3
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

_VALUE_FILE = re.compile(r"[0-9a-f]{2}/[0-9a-f]{2}/[0-9a-f]{28}\.val")


def take_entries(
    folder: Path, is_sound: Callable[[str, bytes], bool], take: Callable[[str, bytes | Path, float], None]
) -> int:
    """Hands over each entry with the time of its last use, then removes the index. Returns their number.

    Only an entry's checksum shows that the folder is parpm's. Without one, all is left as it is.
    """
    index = folder / "cache.db"
    try:
        with closing(sqlite3.connect(f"{index.absolute().as_uri()}?mode=ro", uri=True, timeout=0)) as database:
            rows = database.execute("SELECT key, value, filename, access_time FROM Cache")
            entries = [entry for row in rows if (entry := _entry(folder, *row))]
    except (sqlite3.Error, UnicodeDecodeError):
        return 0
    if not any(is_sound(key, _contents(value)) for key, value, _ in entries):
        return 0
    for entry in entries:
        take(*entry)
    for suffix in ("", "-wal", "-shm"):
        Path(f"{index}{suffix}").unlink(missing_ok=True)
    inner = {value.parent for _, value, _ in entries if isinstance(value, Path)}
    for emptied in (*inner, *{each.parent for each in inner}, folder):
        with suppress(OSError):
            emptied.rmdir()
    return len(entries)


def _entry(
    folder: Path, key: object, value: object, file: object, used: object
) -> tuple[str, bytes | Path, float] | None:
    if not isinstance(key, str) or not isinstance(used, float) or not 0 <= used < 1 << 40:
        return None
    if isinstance(file, str) and _VALUE_FILE.fullmatch(file):
        return key, folder / file, used
    return (key, value, used) if isinstance(value, bytes) else None


def _contents(value: bytes | Path) -> bytes:
    with suppress(OSError):
        return value if isinstance(value, bytes) else value.read_bytes()
    return b""
