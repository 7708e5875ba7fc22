"""Measure the wall time, CPU time and memory of commands and all their descendants."""

import contextlib
import ctypes
import os
import resource
import shlex
import signal
import statistics
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil

from parpm.support.children import child
from parpm.support.errors import ParpmError

Command = Sequence[str | Path]
Steps = Sequence[Sequence[Command]]  # steps run in order; the commands of one step run together

SAMPLE_SECONDS = 0.02
PR_SET_CHILD_SUBREAPER = 36


class CommandFailed(ParpmError):
    """A program exited with an error or ran out of time."""

    def __init__(self, command: Command, outcome: int | str, errors: str = "") -> None:
        """`outcome` is the exit status, negative for a signal, or says why there is none."""
        self.command, self.errors = command, errors
        self.status = outcome if isinstance(outcome, int) else None
        said = outcome if self.status is None else f"exited with status {self.status}"
        super().__init__(f"`{shlex.join(map(str, command))}` {said}\n{errors[-3000:]}".rstrip())


@dataclass(frozen=True)
class Timing:
    wall: float
    cpu: float


@dataclass(frozen=True)
class Memory:
    """Peak bytes, summed over processes. PSS counts a shared page once; RSS counts it in each process."""

    pss: int
    rss: int


def spread(samples: Sequence[float]) -> float:
    """Return the samples' range as a fraction of their median."""
    return (max(samples) - min(samples)) / statistics.median(samples)


def kill_if_running(process: subprocess.Popen[str] | subprocess.Popen[bytes]) -> None:
    """Kill the group that `process` leads, since a compiler driver's children outlive the driver."""
    if process.poll() is None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def run_steps(steps: Steps) -> None:
    for commands in steps:
        with contextlib.ExitStack() as stack:
            running = []
            for command in commands:
                # A file, since a full pipe would stall one command while another is waited for.
                log = stack.enter_context(tempfile.TemporaryFile())
                process = stack.enter_context(
                    child(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, process_group=0)
                )
                stack.callback(kill_if_running, process)
                running.append((command, process, log))
            for command, process, log in running:
                if process.wait() != 0:
                    log.seek(0)
                    errors = log.read().decode(errors="replace")
                    raise CommandFailed(command, process.returncode, errors)


def time_steps(steps: Steps, cores: int) -> Timing:
    cpu_before = _children_cpu()
    with _adopting_orphans(), _confined_to(cores):
        start = time.perf_counter()
        run_steps(steps)
        wall = time.perf_counter() - start
    return Timing(wall, _children_cpu() - cpu_before)


def peak_memory(steps: Steps, cores: int) -> Memory:
    """Run the steps while sampling memory. Reading PSS walks page tables, so never time this run."""
    samples = [Memory(0, 0)]
    finished = threading.Event()
    unrelated = set(psutil.Process().children(recursive=True))

    def sample() -> None:
        while not finished.wait(SAMPLE_SECONDS):
            usage = []
            for process in set(psutil.Process().children(recursive=True)) - unrelated:
                with contextlib.suppress(psutil.Error):  # it has just exited
                    usage.append(process.memory_full_info())
            samples.append(Memory(sum(item.pss for item in usage), sum(item.rss for item in usage)))

    sampler = threading.Thread(target=sample)
    sampler.start()
    try:
        time_steps(steps, cores)
    finally:
        finished.set()
        sampler.join()
    return Memory(max(item.pss for item in samples), max(item.rss for item in samples))


def _children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


@contextlib.contextmanager
def _confined_to(cores: int) -> Iterator[None]:
    """Without this, -j 1 on a larger machine would run its coordinator on a second core for free."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(allowed)[:cores])
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


@contextlib.contextmanager
def _adopting_orphans() -> Iterator[None]:
    """Reap workers that a command exits without waiting for; the kernel counts CPU time only for reaped children."""
    prctl = ctypes.CDLL(None).prctl
    unrelated = set(psutil.Process().children())
    prctl(PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1))
    try:
        yield
        psutil.wait_procs(set(psutil.Process().children()) - unrelated, timeout=10)
    finally:
        prctl(PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(0))
