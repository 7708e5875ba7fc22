"""Tells whether files have changed: by their contents where those are small, and by their stamps where not."""

import hashlib
import os
from collections.abc import Iterable
from typing import NamedTuple


class Stamp(NamedTuple):
    """Unlike the date of its last edit, no program can set the time at which a file has `changed`."""

    device: int
    inode: int
    size: int
    edited: int
    changed: int


def stamp(path: str | os.PathLike[str]) -> Stamp:
    found = os.stat(path)
    return Stamp(found.st_dev, found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns)


def digest(contents: Iterable[bytes]) -> str:
    return hashlib.sha256(b"".join(hashlib.sha256(data).digest() for data in contents)).hexdigest()


def source_digest(folders: Iterable[str]) -> str:
    """Of all the Python files below these folders."""
    sources = []
    for folder in folders:
        for parent, children, names in os.walk(folder):
            children[:] = sorted(set(children) - {"__pycache__"})
            for name in sorted(name for name in names if name.endswith(".py")):
                with open(f"{parent}/{name}", "rb", buffering=0) as file:
                    sources.append(file.read())
    return digest(sources)
