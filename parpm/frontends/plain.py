"""Replaces this process with the user's own tool, as if the launcher had never run, and logs which way it went."""

# `signal` imports `enum`, which takes longer than all the rest of a small file's path.
import _signal  # type: ignore[import-not-found]
import os
import sys

from parpm.support.errors import ParpmError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn


class Unsupported(Exception):
    """Only the plain tool does all that the command asks. The message says what stands in the way."""


def run_plain(command: list[str], reason: str, tool: str = "compiler") -> "NoReturn":
    log_decision(command, f"plain {tool} ({reason})")
    replace_process(command, tool)


def replace_process(command: list[str], tool: str) -> "NoReturn":
    # Python ignores these two, and a signal that is ignored stays so in the next program.
    for number in (_signal.SIGPIPE, _signal.SIGXFSZ):
        _signal.signal(number, _signal.SIG_DFL)
    _undo_locale_coercion()
    try:
        _execute(command)
    except OSError as error:
        _signal.signal(_signal.SIGPIPE, _signal.SIG_IGN)
        raise ParpmError(f"cannot run the {tool} {command[0]!r}: {error.strerror}") from error


def log_decision(command: list[str], decision: str) -> None:
    destination = os.environ.get("PARPM_LOG", "")
    if destination in ("", "0"):
        return

    import shlex  # Deferred: it imports `re`.

    line = f"parpm: {decision}: {shlex.join(command)}".replace("\n", "\\n") + "\n"
    if "/" in destination:
        try:
            # One appending write, so that the lines of a parallel build do not mix.
            with open(destination, "ab", buffering=0) as file:
                file.write(os.fsencode(line))
            return
        except OSError as error:
            line = f"parpm: warning: cannot write PARPM_LOG to {destination}: {error.strerror}\n{line}"
    sys.stderr.write(line)
    sys.stderr.flush()


def _execute(command: list[str]) -> "NoReturn":
    """`os.execvp`, which imports `warnings` to read PATH."""
    name = command[0]
    if "/" not in name:
        for folder in os.environ.get("PATH", os.defpath).split(os.pathsep):
            path = os.path.join(folder, name)
            if os.access(path, os.X_OK) and os.path.isfile(path):
                os.execv(path, command)
        raise FileNotFoundError(0, "it is not on PATH")
    os.execv(name, command)


def _undo_locale_coercion() -> None:
    """In the C locale Python sets LC_CTYPE for its children, which would change the quotes in gcc's messages."""
    if os.environ.get("LC_CTYPE", "").upper() not in ("C.UTF-8", "C.UTF8") or not os.path.exists("/proc/self/environ"):
        return
    with open("/proc/self/environ", "rb") as file:
        inherited = [entry for entry in file.read().split(b"\0") if entry.startswith(b"LC_CTYPE=")]
    if inherited:
        os.environb[b"LC_CTYPE"] = inherited[0].partition(b"=")[2]
    else:
        del os.environ["LC_CTYPE"]
