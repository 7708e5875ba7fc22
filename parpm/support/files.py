"""Reads the user's inputs and replaces the user's outputs, with errors that name the file."""

import os
import stat
import sys
from pathlib import Path

from parpm.support.errors import ParpmError

MAX_INPUT_SIZE = 2 << 30
STANDARD_STREAM = "-"


def read_input_file(path: str | os.PathLike[str]) -> bytes:
    try:
        with open(
            sys.stdin.fileno() if path == STANDARD_STREAM else path, "rb", closefd=path != STANDARD_STREAM
        ) as file:
            chunks, size = [], os.fstat(file.fileno()).st_size
            # In pieces, since a pipe does not tell its size and may never end.
            read = 0
            while max(size, read) <= MAX_INPUT_SIZE and (chunk := file.read(max(size, 1 << 20))):
                chunks.append(chunk)
                read += len(chunk)
    except OSError as error:
        raise ParpmError(f"cannot read {path}: {error.strerror}") from error
    if max(size, read) > MAX_INPUT_SIZE:
        raise ParpmError(f"{path} is over the limit of {MAX_INPUT_SIZE >> 30} GiB for an input")
    return b"".join(chunks)


def check_writable(path: str | os.PathLike[str]) -> None:
    """Fail now rather than after minutes of compiling."""
    if path == STANDARD_STREAM:
        return
    target = Path(os.path.realpath(path))
    if target.is_dir():
        raise ParpmError(f"cannot write {path}: it is a folder")
    if not _is_special(path) and not os.access(target.parent, os.W_OK | os.X_OK):
        cause = "Permission denied" if target.parent.is_dir() else "its folder does not exist"
        raise ParpmError(f"cannot write {path}: {cause}")


def write_output_file(path: str | os.PathLike[str], data: bytes, *, through_links: bool = True) -> None:
    """Afterwards the file is either as it was or complete."""
    try:
        if path == STANDARD_STREAM:
            sys.stdout.buffer.write(data)
            sys.stdout.buffer.flush()
        elif _is_special(path):
            Path(path).write_bytes(data)
        else:
            replace_file(Path(os.path.realpath(path) if through_links else path), data)
    except OSError as error:
        raise ParpmError(f"cannot write {path}: {error.strerror}") from error


def _is_special(path: str | os.PathLike[str]) -> bool:
    """Renaming over /dev/null or a pipe would destroy it."""
    return os.path.exists(path) and not stat.S_ISREG(os.stat(path).st_mode)


def replace_file(target: Path, *pieces: bytes, mode: int = 0o666) -> None:
    """By a rename, so whatever had the name, a link included, is not written to."""
    partial = target.with_name(f".parpm-{os.urandom(8).hex()}.tmp")
    try:
        with open(os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            file.writelines(pieces)
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)
