"""What the commands of builds took: a log for `parpm report`, and each command's last cost.

No failure here may fail a build, so a file that cannot be used is passed over.
"""

import os
import time

from parpm.support.folders import compile_cache

FORMAT_VERSION = 1
LOG_SIZE = 4 << 20
"""A log this large replaces the older one."""
STARTED = time.time()

_SLOTS = 65_521
# Not next to a power of two, or bytes a fixed distance apart could change places unnoticed.
_LARGE_PRIME = 11_400_714_819_323_198_549
# A command's hash, its milliseconds on one core, and whether its module was large.
_HASH_SIZE, _TIME_SIZE, _ROW_SIZE = 8, 4, 13


def log_files() -> tuple[str, str]:
    """The older first. Each line is a dict, as a Python literal."""
    return _path("older.log"), _path("newer.log")


def timed_builds_file() -> str:
    return _path("timed.json")


def record(command: list[str], tool: str, way: str, **facts: object) -> None:
    older, newer = log_files()
    times = {"start": STARTED, "seconds": time.time() - STARTED}
    line = ascii({"tool": tool, "name": _output_of(command), "way": way, **times, **facts})
    try:
        descriptor = _open(newer, os.O_WRONLY | os.O_APPEND)
        try:
            # One appending write, so that the lines of a parallel build do not mix.
            os.write(descriptor, f"\n{line}".encode())
            if os.fstat(descriptor).st_size > LOG_SIZE and os.path.samestat(os.fstat(descriptor), os.stat(newer)):
                os.replace(newer, older)
        finally:
            os.close(descriptor)
    except OSError:
        pass


def last_cost(command: list[str]) -> tuple[float, bool] | None:
    """The seconds that the command would have taken on one core, and whether its module was large."""
    try:
        key, place = _row_of(command)
        with open(_path("costs"), "rb", buffering=0) as file:
            row = os.pread(file.fileno(), _ROW_SIZE, place)
    except OSError:
        return None
    if len(row) < _ROW_SIZE or not row.startswith(key):
        return None
    return int.from_bytes(row[_HASH_SIZE:-1]) / 1000, bool(row[-1])


def remember_cost(command: list[str], seconds: float, is_large: bool) -> None:
    milliseconds = min(max(int(seconds * 1000), 0), 256**_TIME_SIZE - 1)
    try:
        key, place = _row_of(command)
        with open(_open(_path("costs"), os.O_WRONLY), "wb", buffering=0) as file:
            os.pwrite(file.fileno(), key + milliseconds.to_bytes(_TIME_SIZE) + bytes([is_large]), place)
    except OSError:
        pass


def _row_of(command: list[str]) -> tuple[bytes, int]:
    """Importing hashlib would cost more than all the rest."""
    number = int.from_bytes(os.fsencode("\0".join([os.getcwd(), *command]))) % _LARGE_PRIME
    return number.to_bytes(_HASH_SIZE), number % _SLOTS * _ROW_SIZE


def _output_of(command: list[str]) -> str:
    for flag in ("--crate-name", "-o"):
        if flag in command[:-1]:
            return command[command.index(flag) + 1]
    return next((word for word in reversed(command) if not word.startswith("-")), "")


def _path(name: str) -> str:
    return f"{compile_cache()}/builds-v{FORMAT_VERSION}/{name}"


def _open(path: str, flags: int) -> int:
    try:
        return os.open(path, flags | os.O_CREAT, 0o600)
    except FileNotFoundError:
        os.makedirs(compile_cache(), 0o700, exist_ok=True)
        os.makedirs(os.path.dirname(path), exist_ok=True)
        return os.open(path, flags | os.O_CREAT, 0o600)


def open_shared(name: str) -> int:
    """A file beside the log, which all of a user's launchers see."""
    return _open(_path(name), os.O_RDWR)
