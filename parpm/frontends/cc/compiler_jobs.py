"""Asks the compiler's driver what a command would run."""

import os
import re
import subprocess
import sys
import termios
import tty
from contextlib import suppress
from typing import NamedTuple

from parpm.frontends.response_files import split_words
from parpm.frontends.stock import cannot_run
from parpm.support.children import child, run_child

_VERSION = re.compile(r"^(?!Apple).*\bclang version (\d+)\.", re.MULTILINE)
# A quoted word may span lines. gcc quotes only the words that need it.
_JOB = re.compile(r'^ (?!\(in-process\)$)(?=["/\w])((?:"(?:[^"\\]|\\.)*"|[^"\n])+)$', re.MULTILINE | re.DOTALL)
_DIAGNOSTIC = re.compile(r"(?:^|(?<=\n\x1b\[0m)).*(?:\b|\dm)(?:warning|note|remark): .*\n(?:\x1b\[0m)?", re.MULTILINE)
_CODE_ACTIONS = frozenset({"-emit-obj", "-S", "-emit-llvm", "-emit-llvm-bc"})
_GCC_COMPILERS = ("cc1", "cc1plus", "cc1obj", "cc1objplus")
_RECORDS_COMMAND = ("-dwarf-debug-flags", "-record-command-line")


class CompilerJobs(NamedTuple):
    """What `-###` printed."""

    clang_major: int | None
    jobs: list[list[str]]
    diagnostics: bytes
    """The driver's own warnings, which running its jobs does not repeat."""
    failed: bool

    @property
    def generates_code(self) -> bool:
        """Whether the command does more than link, preprocess, assemble or answer a question."""
        return any(map(_generates_code, self.jobs))

    @property
    def leaves_all_to_full_lto(self) -> bool:
        """Whether every job that generates code writes only bitcode for full LTO. That holds if there is none."""
        return all("-flto=full" in job and "-ffat-lto-objects" not in job for job in filter(_generates_code, self.jobs))

    @property
    def linker(self) -> str | None:
        last = self.jobs[-1] if self.jobs else []
        return last[0] if "--eh-frame-hdr" in last or "-dynamic-linker" in last or "--hash-style=gnu" in last else None


def ask_driver(command: list[str]) -> CompilerJobs:
    # Last, because the compiler may be several words, as in `ccache clang`.
    end = command.index("--") if "--" in command else len(command)
    asking = [*command[:end], "-###", *command[end:]]
    try:
        status, said = _on_terminal(asking) if sys.stderr.isatty() else _on_pipe(asking)
    except OSError as error:
        raise cannot_run(command, "compiler", error) from error
    return parse_jobs(os.fsdecode(said), failed=status != 0)


def _on_pipe(command: list[str]) -> tuple[int, bytes]:
    done = run_child(command)
    return done.returncode, done.stderr


def _on_terminal(command: list[str]) -> tuple[int, bytes]:
    """The driver chooses colours and line lengths by what its standard error is."""
    ours, theirs = os.openpty()
    with open(ours, "rb", buffering=0) as screen, open(theirs, "wb") as terminal:
        tty.setraw(theirs)
        termios.tcsetwinsize(terminal, termios.tcgetwinsize(sys.stderr))
        said = b""
        with child(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=terminal) as driver:
            terminal.close()
            # A terminal that nobody holds any more ends with an error.
            with suppress(OSError):
                while piece := screen.read(1 << 16):
                    said += piece
            return driver.wait(), said


def parse_jobs(text: str, *, failed: bool) -> CompilerJobs:
    jobs = [_without_our_flag(split_words(line)) for line in _JOB.findall(text.replace("\n\x1b[0m ", "\n "))]
    rest = _JOB.sub("", text.replace("\n\x1b[0m ", "\n\x1b[0m\n "))
    version = _VERSION.search(rest)
    diagnostics = os.fsencode("".join(_DIAGNOSTIC.findall(rest)))
    # Before version 17, -### exits with 0 after an error.
    failed = failed or re.search(r"^\S+: \S*(fatal )?error: ", rest, re.MULTILINE) is not None
    return CompilerJobs(int(version[1]) if version else None, [job for job in jobs if job], diagnostics, failed)


def _without_our_flag(job: list[str]) -> list[str]:
    """An object that records its command line must record the user's."""
    return [
        "".join(word.rsplit(" -###", 1)) if previous in _RECORDS_COMMAND else word
        for previous, word in zip(["", *job], job, strict=False)
    ]


def _generates_code(job: list[str]) -> bool:
    if job[1:2] == ["-cc1"]:
        return not _CODE_ACTIONS.isdisjoint(job)
    return os.path.basename(job[0]) in _GCC_COMPILERS and "-E" not in job and "-fsyntax-only" not in job
