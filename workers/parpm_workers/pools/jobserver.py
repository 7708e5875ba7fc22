"""A client of GNU make's jobserver: a pipe that holds one byte for each job that may still start."""

import os
import re
import stat
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Protocol

# make before 4.2 says --jobserver-fds. A backslash escapes a space in a path.
_AUTH = re.compile(r"(?:^|\s)--jobserver-(?:auth|fds)=((?:\\.|\S)*)")
_DESCRIPTORS = re.compile(r"(-?\d{1,9}),(-?\d{1,9})")
_THIS_PROCESS = Path("/proc/self")


class NoMoreJobs(Exception):
    """make limits the build's jobs, but gives this process no way to ask for more than its own."""


class Tokens(Protocol):
    """A source of tokens. Each is the right to run one more job than the one that a command is sure of."""

    def fileno(self) -> int | None:
        """Readable when one may be free. Without it, the pool asks from time to time."""

    def take(self) -> bytes | None: ...
    def give_back(self, token: bytes) -> None: ...
    def close(self) -> None: ...


class Jobserver:
    """Python runs a signal's handler between bytecodes, so `map` moves a token and records that in a single one."""

    def __init__(self, path: str | Path) -> None:
        if not stat.S_ISFIFO(os.stat(path).st_mode):
            raise OSError(0, "it is not a pipe")
        # Opened anew, since making an inherited descriptor non-blocking would do so for make too.
        self._descriptor = os.open(path, os.O_RDWR | os.O_NONBLOCK)
        self._held: list[bytes] = []

    def fileno(self) -> int:
        return self._descriptor

    def take(self) -> bytes | None:
        """A token, if one is free now."""
        try:
            self._held.extend(map(os.read, [self._descriptor], [1]))
        except BlockingIOError:
            return None
        return self._held[-1]

    def give_back(self, token: bytes) -> None:
        # After `close` it has gone back already, and the descriptor's number may be another file's.
        if token in self._held:
            next(map(os.write, [self._descriptor], map(self._held.pop, [self._held.index(token)])))

    def close(self) -> None:
        """Gives back what is still held."""
        os.write(self._descriptor, b"".join(self._held))
        self._held.clear()
        os.close(self._descriptor)


def find_jobserver(makeflags: str) -> Jobserver | None:
    """The jobserver that this value of MAKEFLAGS names, or None if it names none."""
    # Variables set on make's command line follow a lone `--`. Of the options, the last counts.
    options = f" {makeflags}".partition(" -- ")[0]
    if not (mentions := _AUTH.findall(options)):
        # With one job, make has no tokens to hand out.
        if [word for word in options.split() if word.startswith("-j")][-1:] == ["-j1"]:
            raise NoMoreJobs("make runs one job at a time")
        return None
    auth = re.sub(r"\\(.)", r"\1", mentions[-1])
    try:
        if auth.startswith("fifo:"):
            return Jobserver(auth.removeprefix("fifo:"))
        if (ends := _DESCRIPTORS.fullmatch(auth)) and (path := _find_pipe(ends[1], ends[2])):
            return Jobserver(path)
    except (OSError, ValueError) as error:
        raise NoMoreJobs(f"cannot open make's jobserver {auth}: {error}") from error
    raise NoMoreJobs(f"make's jobserver {auth} is closed to this command; start its recipe with +")


def _find_pipe(reader: str, writer: str) -> Path | None:
    for process in _this_process_and_make():
        with suppress(OSError):
            ends = [os.stat(process / "fd" / number) for number in (reader, writer)]
            # The numbers may have been reused, even for a pipe of this process's own, which it did not inherit.
            is_own = process == _THIS_PROCESS and not all(os.get_inheritable(int(end)) for end in (reader, writer))
            if stat.S_ISFIFO(ends[0].st_mode) and os.path.samestat(*ends) and not is_own:
                return process / "fd" / reader
    return None


def _this_process_and_make() -> Iterator[Path]:
    """make 4.3 names its pipe to every recipe, but leaves it open only in those that run make again."""
    process = _THIS_PROCESS
    yield process
    with suppress(OSError):
        while (parent := (process / "stat").read_bytes().rpartition(b")")[2].split()[1].decode()) != "0":
            process = Path("/proc", parent)
            if (process / "comm").read_bytes().strip() in (b"make", b"gmake"):
                yield process
                return


def free_tokens(jobserver: Tokens, most: int) -> int:
    """How many could be had just now."""
    tokens = list(islice(iter(jobserver.take, None), most))
    for token in tokens:
        jobserver.give_back(token)
    return len(tokens)
