"""Plain data as bytes: the one place that knows msgpack."""

from pathlib import Path
from typing import Any

import msgpack


def pack(value: object) -> bytes:
    # Paths that are not UTF-8 reach Python as strings with surrogates.
    return bytes(msgpack.packb(value, unicode_errors="surrogateescape"))


def unpack(data: bytes, *, lists: type | None = None, dicts: type | None = None) -> Any:
    """Decode msgpack. `lists` and `dicts` are classes to use in place of the plain ones."""
    return msgpack.unpackb(data, unicode_errors="surrogateescape", list_hook=lists, object_hook=dicts)


def save(path: Path, value: object) -> None:
    path.write_bytes(pack(value))


def load(path: Path) -> Any:
    return unpack(path.read_bytes())
