"""Runs the user's own tool as if the launcher had never run, and notes which way the command went."""

# `signal` imports `enum`, which takes longer than all the rest of a small file's path.
import _signal  # type: ignore[import-not-found]
import os
import sys
import time

from parpm.frontends import history
from parpm.frontends.command import Command
from parpm.frontends.core_locks import occupy_core
from parpm.frontends.refusals import Refusal
from parpm.support.errors import ParpmError
from parpm.support.orphans import end_with
from parpm.support.settings import setting

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn

# Python ignores these two, and a signal that is ignored stays so in the next program.
_IGNORED = (_signal.SIGPIPE, _signal.SIGXFSZ)
_RELAYED = (_signal.SIGINT, _signal.SIGTERM, _signal.SIGHUP, _signal.SIGQUIT)


def run_stock(command: Command, refusal: Refusal) -> "NoReturn":
    _log_refusal(command, refusal)
    if not command.settings.history:
        replace_process(command.stock, command.role)
    occupy_core()
    status = _run_to_its_end(command.stock, command.role)
    _record_refusal(command, refusal, status)
    if status < 0:
        if -status != _signal.SIGKILL:
            _signal.signal(-status, _signal.SIG_DFL)
        os.kill(os.getpid(), -status)
    os._exit(status)


def note_stock_run(command: Command, refusal: Refusal, status: int) -> None:
    """Log and record a command that parpm began and the stock tool finished."""
    _log_refusal(command, refusal)
    if command.settings.history:
        _record_refusal(command, refusal, status)


def _log_refusal(command: Command, refusal: Refusal) -> None:
    log_decision(command.stock, f"plain {command.role} ({refusal})")


def _record_refusal(command: Command, refusal: Refusal, status: int) -> None:
    cause = refusal.cause
    why = {"reason": str(refusal), "cause": cause.name, "remedy": cause.remedy}
    history.record(command.words, command.role, "plain", **why, launcher=time.process_time())
    if status == 0:
        history.remember_cost(command.words, sum(os.times()[2:4]), is_large=False)


def _run_to_its_end(command: list[str], tool: str) -> int:
    """Run the command and return its status. A signal that would end this process goes to it, SIGKILL too."""
    relayed = [number for number in _RELAYED if _signal.getsignal(number) != _signal.SIG_IGN]
    parent, (failure, failure_writer) = os.getpid(), os.pipe()
    blocked = _signal.pthread_sigmask(_signal.SIG_BLOCK, relayed)
    if (child := os.fork()) == 0:
        try:
            end_with(parent, _signal.SIGKILL)
            for number in relayed:
                _signal.signal(number, _signal.SIG_DFL)
            _signal.pthread_sigmask(_signal.SIG_SETMASK, blocked)
            replace_process(command, tool)
        except ParpmError as error:
            os.write(failure_writer, os.fsencode(str(error))[:4096])
        finally:
            os._exit(1)
    os.close(failure_writer)
    message = os.read(failure, 4096)
    os.close(failure)
    if message:
        os.waitpid(child, 0)
        _signal.pthread_sigmask(_signal.SIG_SETMASK, blocked)
        raise ParpmError(os.fsdecode(message))
    for number in relayed:
        _signal.signal(number, lambda arrived, _: os.kill(child, arrived))
    _signal.pthread_sigmask(_signal.SIG_SETMASK, blocked)
    # It stays a zombie until no handler can name its pid.
    os.waitid(os.P_PID, child, os.WEXITED | os.WNOWAIT)
    _signal.pthread_sigmask(_signal.SIG_BLOCK, relayed)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if -status in relayed:
        _signal.signal(-status, _signal.SIG_DFL)
        _signal.pthread_sigmask(_signal.SIG_UNBLOCK, [-status])
    return status


def replace_process(command: list[str], tool: str) -> "NoReturn":
    for number in _IGNORED:
        _signal.signal(number, _signal.SIG_DFL)
    _undo_locale_coercion()
    try:
        os.execv(_program(command[0]), command)
    except OSError as error:
        _signal.signal(_signal.SIGPIPE, _signal.SIG_IGN)
        raise cannot_run(command, tool, error) from error


def cannot_run(command: list[str], tool: str, error: OSError) -> ParpmError:
    return ParpmError(f"cannot run the {tool} {command[0]!r}: {error.strerror}")


def log_decision(command: list[str], decision: str) -> None:
    destination = setting("log")
    if destination in (None, "0"):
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
    """Find a program as `os.execvp` would, which imports `warnings` to read PATH."""
    if "/" not in name:
        for folder in os.environ.get("PATH", os.defpath).split(os.pathsep):
            path = os.path.join(folder, name)
            if os.access(path, os.X_OK) and os.path.isfile(path):
                return path
        raise FileNotFoundError(0, "it is not on PATH")
    return name


def _undo_locale_coercion() -> None:
    """Restore LC_CTYPE. In the C locale Python sets it for children, which changes the quotes in gcc's messages."""
    if os.environ.get("LC_CTYPE", "").upper() not in ("C.UTF-8", "C.UTF8") or not os.path.exists("/proc/self/environ"):
        return
    with open("/proc/self/environ", "rb") as file:
        inherited = [entry for entry in file.read().split(b"\0") if entry.startswith(b"LC_CTYPE=")]
    if inherited:
        os.environb[b"LC_CTYPE"] = inherited[0].partition(b"=")[2]
    else:
        del os.environ["LC_CTYPE"]
