"""Runs the user's own tool as if the launcher had never run, and notes which way the command went."""

# `signal` imports `enum`, which takes longer than all the rest of a small file's path.
import _signal  # type: ignore[import-not-found]
import os
import sys

from parpm.frontends import history
from parpm.frontends.core_locks import occupy_core
from parpm.frontends.settings import Settings
from parpm.support.errors import ParpmError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn

# Python ignores these two, and a signal that is ignored stays so in the next program.
_IGNORED = (_signal.SIGPIPE, _signal.SIGXFSZ)
_RELAYED = (_signal.SIGINT, _signal.SIGTERM, _signal.SIGHUP, _signal.SIGQUIT)


class Unsupported(Exception):
    """Only the plain tool does all that the command asks. The message says what stands in the way."""


def run_plain(command: list[str], reason: str, settings: Settings, tool: str = "compiler") -> "NoReturn":
    log_decision(command, f"plain {tool} ({reason})")
    if not settings.history:
        replace_process(command, tool)
    occupy_core()
    status, seconds = _run_to_its_end(command, tool)
    history.record(command, tool, "plain", reason=reason)
    if status == 0:
        history.remember_cost(command, seconds, is_large=False)
    if status < 0:
        if -status != _signal.SIGKILL:
            _signal.signal(-status, _signal.SIG_DFL)
        os.kill(os.getpid(), -status)
    os._exit(status)


def _run_to_its_end(command: list[str], tool: str) -> tuple[int, float]:
    """Its status, and its seconds of processor time. A signal that would end this process goes to it."""
    relayed = [number for number in _RELAYED if _signal.getsignal(number) != _signal.SIG_IGN]
    _undo_locale_coercion()
    blocked = _signal.pthread_sigmask(_signal.SIG_BLOCK, relayed)
    try:
        child = os.posix_spawn(_program(command[0]), command, os.environ, setsigmask=blocked, setsigdef=_IGNORED)
        for number in relayed:
            _signal.signal(number, lambda arrived, _: os.kill(child, arrived))
    except OSError as error:
        raise _cannot_run(command, tool, error) from error
    finally:
        _signal.pthread_sigmask(_signal.SIG_SETMASK, blocked)
    # It stays a zombie until no handler can name its pid.
    os.waitid(os.P_PID, child, os.WEXITED | os.WNOWAIT)
    _signal.pthread_sigmask(_signal.SIG_BLOCK, relayed)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if -status in relayed:
        _signal.signal(-status, _signal.SIG_DFL)
        _signal.pthread_sigmask(_signal.SIG_UNBLOCK, [-status])
    return status, sum(os.times()[2:4])


def replace_process(command: list[str], tool: str) -> "NoReturn":
    for number in _IGNORED:
        _signal.signal(number, _signal.SIG_DFL)
    _undo_locale_coercion()
    try:
        os.execv(_program(command[0]), command)
    except OSError as error:
        _signal.signal(_signal.SIGPIPE, _signal.SIG_IGN)
        raise _cannot_run(command, tool, error) from error


def _cannot_run(command: list[str], tool: str, error: OSError) -> ParpmError:
    return ParpmError(f"cannot run the {tool} {command[0]!r}: {error.strerror}")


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


def _program(name: str) -> str:
    """As `os.execvp` finds it, which imports `warnings` to read PATH."""
    if "/" not in name:
        for folder in os.environ.get("PATH", os.defpath).split(os.pathsep):
            path = os.path.join(folder, name)
            if os.access(path, os.X_OK) and os.path.isfile(path):
                return path
        raise FileNotFoundError(0, "it is not on PATH")
    return name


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
