"""Files that jobs leave for each other, which hold one value of a declared type."""

from pathlib import Path
from typing import TypeVar

import msgspec

Value = TypeVar("Value")


def save(path: Path, value: object) -> None:
    path.write_bytes(msgspec.msgpack.encode(value))


def load(path: Path, kind: type[Value]) -> Value:
    return msgspec.msgpack.decode(path.read_bytes(), type=kind)
