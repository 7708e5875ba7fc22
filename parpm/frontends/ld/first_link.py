"""Has lld resolve every symbol, and write the merged module instead of optimising it."""

import os
import re
import subprocess
from pathlib import Path
from typing import NamedTuple

from parpm.frontends.plain import Unsupported
from parpm.support.errors import readable
from parpm.support.files import read_input_file

RESOLUTION = ".resolution.txt"


class Merged(NamedTuple):
    bitcode: bytes
    resolution: list[bytes]
    """What lld decided about each symbol of each bitcode file, in order."""
    extracted: bytes
    """Each archive member that it took, and for whom."""


class NoBitcode(Unsupported):
    """There is nothing to optimise, so plain lld leaves nothing out."""


class FirstLink:
    """Runs from the moment it is made, and touches none of the user's files."""

    def __init__(self, command: list[str], folder: Path) -> None:
        self._module, self._extracted, self._messages = (folder / name for name in ("merged", "extracted", "messages"))
        added = [
            *("--lto-emit-llvm", "--lto-newpm-passes=no-op-module", "--disable-verify", "-o", str(self._module)),
            *("--save-temps=resolution", f"--why-extract={self._extracted}", "--color-diagnostics=never"),
            *(f"--{report}={folder / 'unread'}" for report in ("Map", "dependency-file")),
            # lld wants a distributor only for ThinLTO objects, and fails for lack of this one.
            *(f"--thinlto-distributor={folder / 'absent'}", f"--thinlto-remote-compiler={command[0]}"),
        ]
        self.process = start_lld([*command, *added], Path(os.devnull), self._messages)

    def result(self) -> Merged:
        if self.process.wait():
            said = readable(self._messages.read_bytes())
            raise Unsupported("it has ThinLTO objects" if "DTLTO" in said else f"lld said: {first_error(said)}")
        if not self._module.exists():
            raise NoBitcode("it has no bitcode")
        resolution = read_resolution(Path(f"{self._module}{RESOLUTION}"))
        return Merged(read_input_file(self._module), resolution, self._extracted.read_bytes())

    def close(self) -> None:
        self.process.kill()
        self.process.wait()


def read_resolution(path: Path) -> list[bytes]:
    """Without the files' names, since that of an archive's member holds lld's process number."""
    return re.findall(rb"(?m)^-r=.*,(.*,[plxr]*)$", path.read_bytes())


def start_lld(command: list[str], output: Path, messages: Path) -> subprocess.Popen[bytes]:
    """It inherits all that this process did, since an input may be named as /dev/fd/N."""
    try:
        with output.open("wb") as stdout, messages.open("wb") as stderr:
            return subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr, close_fds=False)
    except OSError as error:
        raise Unsupported(f"cannot run {command[0]}: {error.strerror}") from error


def first_error(said: str) -> str:
    return said.partition("error: ")[2].partition("\n")[0] or "nothing"
