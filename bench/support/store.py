"""Keep downloads and reference builds in the user's cache, each made once."""

import hashlib
import os
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

from filelock import FileLock

from parpm.support.folders import user_cache


def store_directory() -> Path:
    # Apart from parpm's own cache, so that clearing that for a cold run does not fetch the corpus again.
    override = os.environ.get("PARPM_CORPUS_DIR")
    return Path(override or user_cache("corpus")).absolute()


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def stored(name: str, inputs: Iterable[object], make: Callable[[Path], object]) -> Path:
    """Return the file or folder `name`, calling `make(path)` unless it was made before from equal `inputs`."""
    key = hashlib.sha256(repr([str(item) for item in inputs]).encode()).hexdigest()[:12]
    path = store_directory() / f"{key}-{name}"
    if path.exists():
        return path
    locks = path.parent / "locks"
    locks.mkdir(parents=True, exist_ok=True)
    with FileLock(locks / path.name):
        if not path.exists():
            # Renamed into place, so that an interrupted build is never taken for a finished one.
            with tempfile.TemporaryDirectory(dir=path.parent, prefix="unfinished-") as scratch:
                draft = Path(scratch, name)
                make(draft)
                draft.rename(path)
    return path
