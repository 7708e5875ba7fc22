"""The state that LLVM keeps per process: registered targets, command-line flags, the fatal-error handler."""

import ctypes
import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NoReturn

from parpm.llvm.capi import library, llvm
from parpm.llvm.flags import name_of
from parpm.llvm.lasting_flags import lasting
from parpm.llvm.toolchains.in_use import version_in_use
from parpm.support.errors import ParpmError, readable

_BACK_ENDS = (
    *("X86", "AArch64", "ARM", "RISCV", "PowerPC", "SystemZ", "LoongArch", "Mips", "Sparc", "WebAssembly"),
    *("AMDGPU", "NVPTX", "SPIRV", "AVR", "BPF", "Hexagon", "Lanai", "M68k", "MSP430", "VE", "XCore", "Xtensa"),
)
# parpm verifies its input itself; left on, this would verify every shard again and abort on a bad module.
_ALWAYS = ("-disable-auto-upgrade-debug-info",)

_FatalHandler = ctypes.CFUNCTYPE(None, ctypes.c_char_p)
_turn = threading.Condition()
_thread = threading.local()
_flags: tuple[str, ...] | None = None
_left_behind: set[str] = set()
_users = 0
_initialised = False


@contextmanager
def llvm_flags(flags: Sequence[str] = ()) -> Iterator[None]:
    """Use LLVM with these flags set. Threads that want other flags wait until the last user leaves."""
    _enter((*_ALWAYS, *flags))
    try:
        yield
    finally:
        _leave()


@contextmanager
def other_flags(flags: Sequence[str]) -> Iterator[None]:
    """Swap the flags that an enclosing `llvm_flags` holds for these, until the block ends."""
    held = _flags or _ALWAYS
    _leave()
    try:
        with llvm_flags(flags):
            yield
    finally:
        _enter(held)


def is_own_process() -> bool:
    """Whether this job runs in a worker process. On a thread, the process is the user's and other jobs share it."""
    return threading.current_thread() is threading.main_thread()


def wants_remarks() -> bool:
    return any(name_of(flag).startswith("pass-remarks") for flag in _flags or ())


def flags_left_behind() -> set[str]:
    """The lasting flags that this process has ever been given."""
    with _turn:
        return set(_left_behind)


@contextmanager
def on_fatal_error(handler: Callable[[str], NoReturn]) -> Iterator[None]:
    """Say what this thread does when LLVM gives up. LLVM exits the process if the handler returns."""
    _thread.fatal_handler = handler
    try:
        yield
    finally:
        del _thread.fatal_handler


@_FatalHandler  # type: ignore[untyped-decorator]
def _report_fatal_error(reason: bytes) -> None:
    _leave()
    getattr(_thread, "fatal_handler", _exit_with)(readable(reason).strip())


def _exit_with(reason: str) -> NoReturn:
    """Report a fatal error that happens outside any job, and exit."""
    print(f"parpm: error: LLVM gave up: {reason}", file=sys.stderr, flush=True)
    os._exit(1)


def _enter(wanted: tuple[str, ...]) -> None:
    global _users
    with _turn:
        _turn.wait_for(lambda: _users == 0 or _flags == wanted)
        if _flags != wanted:
            _set_flags(wanted)
        _users += 1


def _leave() -> None:
    global _users
    with _turn:
        _users -= 1
        _turn.notify_all()


def _set_flags(flags: tuple[str, ...]) -> None:
    global _flags
    _flags = None
    _initialise()
    llvm.ResetFlags()
    for flag in flags:
        if name_of(flag) in version_in_use().absent_flags:
            continue
        # One at a time, so that the error can name the flag.
        arguments = (ctypes.c_char_p * 2)(b"parpm", flag.encode(errors="surrogateescape"))
        if not flag.startswith("-") or not llvm.ParseFlags(2, arguments, b"", 0, llvm.NullStream(), None, None, False):
            raise ParpmError(f"LLVM does not accept the option {flag!r}")
        _left_behind.update(lasting([flag]))
    _flags = flags


def _initialise() -> None:
    global _initialised
    if _initialised:
        return
    for back_end in _BACK_ENDS:
        for part in ("TargetInfo", "Target", "TargetMC", "AsmPrinter", "AsmParser"):
            if register := getattr(library(), f"LLVMInitialize{back_end}{part}", None):
                register()
    # llc's flags reach the target options that the C API leaves out, such as .init_array.
    llvm.RegisterCodeGenFlags(ctypes.create_string_buffer(64))
    llvm.InstallFatalErrorHandler(_report_fatal_error)
    _initialised = True
