"""Limits the memory and the processor time that reading an input may take."""

import _thread
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from parpm.llvm.process_state import is_own_process
from parpm_workers.process_memory import resident_memory

# What reading may take: a base, and more for each MiB of input. Sound modules need a small fraction of either.
_MEMORY_MIB, _MEMORY_MIB_PER_MIB = 512, 256
_CPU_SECONDS, _CPU_SECONDS_PER_MIB = 5, 60
_CHECK_SECONDS = 0.02


@contextmanager
def within_allowance(input_mib: float) -> Iterator[None]:
    """Limit the time and memory of reading. One wrong bit can make LLVM loop, and only ending the worker stops that."""
    if not is_own_process():
        yield
        return
    mib, seconds = _MEMORY_MIB + _MEMORY_MIB_PER_MIB * input_mib, _CPU_SECONDS + _CPU_SECONDS_PER_MIB * input_mib
    most_mib, most_seconds, done = _resident_mib() + mib, time.process_time() + seconds, threading.Event()

    def watch() -> None:
        while not done.wait(_CHECK_SECONDS):
            if (too_large := _resident_mib() > most_mib) or time.process_time() > most_seconds:
                excess = f"{mib:.0f} MiB of memory" if too_large else f"{seconds:.0f} s of processor time"
                # The pool reports the last line that a dead worker printed.
                os.write(2, f"\nthe input is probably damaged, as reading it took over {excess}\n".encode())
                os._exit(1)

    # `Thread.start` waits for ever for a thread that runs out of memory as it starts.
    _thread.start_new_thread(watch, ())
    try:
        yield
    finally:
        done.set()


def _resident_mib() -> float:
    return resident_memory(os.getpid()) / 2**20
