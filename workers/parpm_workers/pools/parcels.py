"""A portable job, or its outcome, packed with its files for another machine."""

import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from parpm_workers import packing


def pack_parcel(message: object, files: Mapping[str, str]) -> bytes:
    """`files` maps roles to paths. One that a failed job did not write is left out."""
    contents = {role: Path(path).read_bytes() for role, path in files.items() if Path(path).exists()}
    # The fastest level still shrinks IR text several times.
    return zlib.compress(packing.pack([message, contents]), level=1)


def open_parcel(parcel: bytes) -> tuple[Any, dict[str, bytes]]:
    """The message, and each file's contents by role."""
    message, contents = packing.unpack(zlib.decompress(parcel))
    return message, contents
