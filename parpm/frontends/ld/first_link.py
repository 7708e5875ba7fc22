"""Has lld resolve every symbol, and write the merged module instead of optimising it."""

import os
import re
import subprocess
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from parpm.frontends.refusals import MESSAGES, NO_WORK, THIN_LTO, TOOLCHAIN, Refusal
from parpm.support.children import child
from parpm.support.errors import readable
from parpm.support.files import read_input_file

RESOLUTION = ".resolution.txt"


class Merged(NamedTuple):
    path: Path
    bitcode: bytes
    resolution: list[bytes]
    """What lld decided about each symbol of each bitcode file, in order."""
    extracted: bytes
    """Each archive member that it took, and for whom."""
    objects: list[str]
    """The objects that lld linked, by the names that a linker script knows."""
    other_files: list[str]
    """What else it read, such as archives and scripts."""


def merge(command: list[str], folder: Path, meanwhile: Callable[[], None]) -> Merged:
    """Touches none of the user's files."""
    module, extracted, traced, messages = (folder / name for name in ("merged", "extracted", "traced", "messages"))
    added = [
        *("--lto-emit-llvm", "--lto-newpm-passes=no-op-module", "--disable-verify", "-o", str(module)),
        *("--save-temps=resolution", f"--why-extract={extracted}", "--color-diagnostics=never", "--trace", "--verbose"),
        *(f"--{report}={folder / 'unread'}" for report in ("Map", "dependency-file")),
        # lld wants a distributor only for ThinLTO objects, and fails for lack of this one.
        *(f"--thinlto-distributor={folder / 'absent'}", f"--thinlto-remote-compiler={command[0]}"),
    ]
    with running([*command, *added], traced, messages) as lld:
        meanwhile()
        status = lld.wait()
    said = messages.read_bytes()
    if status:
        if "DTLTO" in (error := first_error(said)):
            raise Refusal(THIN_LTO, "it has ThinLTO objects")
        raise Refusal(MESSAGES, f"lld said: {error}")
    if not module.exists():
        raise Refusal(NO_WORK, "it has no bitcode")
    objects = [re.sub(r"\((.*)\)$", r":\1", line) for line in os.fsdecode(traced.read_bytes()).split("\n")]
    read = dict.fromkeys(line.partition(": ")[2] for line in os.fsdecode(said).split("\n")).keys() - objects
    resolution, others = read_resolution(Path(f"{module}{RESOLUTION}")), sorted(filter(os.path.isfile, read))
    return Merged(module, read_input_file(module), resolution, extracted.read_bytes(), objects, others)


def read_resolution(path: Path) -> list[bytes]:
    """Read lld's resolutions without the files' names, since an archive member's holds lld's process number."""
    return re.findall(rb"(?m)^-r=.*,(.*,[plxr]*)$", path.read_bytes())


@contextmanager
def running(command: list[str], output: Path, messages: Path) -> Iterator[subprocess.Popen[bytes]]:
    """Run lld with all the descriptors that this process inherited, since an input may be named as /dev/fd/N."""
    with ExitStack() as stack:
        try:
            with output.open("wb") as stdout, messages.open("wb") as stderr:
                streams = {"stdin": subprocess.DEVNULL, "stdout": stdout, "stderr": stderr}
                process = stack.enter_context(child(command, close_fds=False, **streams))
        except OSError as error:
            raise Refusal(TOOLCHAIN, f"cannot run {command[0]}: {error.strerror}") from error
        yield process


def first_error(said: bytes) -> str:
    return readable(said).partition("error: ")[2].partition("\n")[0] or "nothing"
