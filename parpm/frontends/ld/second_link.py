"""The user's own link, in which lld takes parpm's object for the output of its optimiser.

The inputs stay as they are, so lld resolves every symbol just as it would have. Its passes then erase the merged
module, and one empty ThinLTO module makes it ask a *distributor* for an object, as for a remote compile. That waits
for parpm's.
"""

import glob
import json
import os
import re
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from parpm.frontends.ld.first_link import RESOLUTION, Merged, first_error, read_resolution, start_lld
from parpm.frontends.ld.translation import Translation
from parpm.frontends.plain import Unsupported
from parpm.shards import elf
from parpm.support.errors import ParpmError, readable
from parpm.support.files import write_output_file

# The third pass keeps what a GPU kernel reaches, so nothing. The first two spare it most of that work.
_ERASE = "internalize,globaldce,hipstdpar-select-accelerator-code,strip"
_DISTRIBUTOR = (
    "import os,sys;line=int(sys.argv[1]);os.write(line,os.fsencode(sys.argv[2])+bytes(1));sys.exit(not os.read(line,1))"
)
_STEM, _SILENCER = "parpm.lto", "parpm.silencer.bc"


class Finished(NamedTuple):
    status: int
    output: bytes
    messages: bytes


class SecondLink:
    """Starts at once, so that lld reads its inputs while parpm's first barrier has only one core to use."""

    def __init__(self, command: list[str], translation: Translation, merged: Merged, folder: Path) -> None:
        self._command, self._translation, self._merged, self._folder = command, translation, merged, folder
        self._resolution = Path(translation.output + RESOLUTION)
        if os.path.lexists(self._resolution) and not _is_left_over(self._resolution):
            raise Unsupported(f"{self._resolution} is in the way")
        self._extracted = Path(translation.reports.get("why-extract") or folder / "extracted again")
        self._line, self._lld_end = socket.socketpair()
        self._process: subprocess.Popen[bytes] | None = None
        self._starting, self._closed = threading.Lock(), False
        self._thread = ThreadPoolExecutor(1)
        self._wanted = self._thread.submit(self._run_until_it_asks)

    def finish(self, code: bytes) -> Finished:
        """Raises `Unsupported` if this link was not the first one's twin."""
        try:
            self._wanted.result().write_bytes(code)
            self._line.sendall(b"1")
        except (OSError, ParpmError) as error:
            raise Unsupported(f"cannot hand lld the object: {error}") from error
        status = self._process.wait() if self._process else 1
        if status == 0:
            self._check_afterwards()
        for path in map(Path, self._translation.reports.values()):
            if path.is_file() and (mended := self._with_lld_names(written := path.read_bytes())) != written:
                write_output_file(path, mended)
        output, messages = (self._with_lld_names((self._folder / name).read_bytes()) for name in ("out", "err"))
        return Finished(status, output, messages)

    def close(self) -> None:
        with self._starting:
            self._closed = True
        if self._process:
            self._process.kill()
            self._process.wait()
        for end in (self._line, self._lld_end):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
        self._thread.shutdown()
        self._line.close()
        self._lld_end.close()
        self._tidy()

    def _run_until_it_asks(self) -> Path:
        """The file in which lld expects the object."""
        from parpm.llvm.placeholders import placeholders_for  # Deferred: it loads LLVM, on this thread.

        silencer, request = self._folder / _SILENCER, self._folder / f"{_STEM}.bc"
        for path, bitcode in zip((silencer, request), placeholders_for(self._merged.bitcode), strict=True):
            path.write_bytes(bitcode)
        colour = ["--color-diagnostics=always"] if sys.stderr.isatty() else []
        lld, *arguments = self._command
        with self._starting, self._lld_end:
            if self._closed:
                raise Unsupported("the link was given up")
            self._lld_end.set_inheritable(True)
            command = [lld, *colour, str(silencer), str(request), *arguments, *self._added_options()]
            self._process = start_lld(command, self._folder / "out", self._folder / "err")
        asked = b""
        while not asked.endswith(b"\0"):
            if not (piece := self._line.recv(4096)):
                raise Unsupported(f"lld said: {first_error(readable((self._folder / 'err').read_bytes()))}")
            asked += piece
        order = json.loads(Path(os.fsdecode(asked[:-1])).read_bytes())
        self._check_before(order["common"]["linker_output"], order["common"]["args"], len(order["jobs"]))
        self._tidy()
        return Path(order["jobs"][0]["outputs"][0])

    def _added_options(self) -> list[str]:
        distributor = ("-I", "-S", "-c", _DISTRIBUTOR, self._lld_end.fileno())
        return [
            *(f"--lto-newpm-passes={_ERASE}", "--disable-verify", "--lto-partitions=1", "--thinlto-cache-dir="),
            *(f"--thinlto-distributor={sys.executable}", f"--thinlto-remote-compiler={self._command[0]}"),
            *(f"--thinlto-distributor-arg={word}" for word in distributor),
            *("--save-temps=resolution", f"--why-extract={self._extracted}", f"--lto-obj-path={self._folder / 'own'}"),
        ]

    def _check_before(self, output: str, code_generation: list[str], jobs: int) -> None:
        if output != self._translation.output or ("-fpic" in code_generation) != self._translation.is_pic:
            raise Unsupported("lld reads its options differently")
        if jobs != 1 or read_resolution(self._resolution) != self._merged.resolution:
            raise Unsupported("the second link chose other definitions")

    def _check_afterwards(self) -> None:
        written = self._folder / "out" if str(self._extracted) == "-" else self._extracted
        # Code generation's own library calls may extract more.
        if self._merged.extracted not in written.read_bytes():
            raise Unsupported("the second link extracted other archive members")
        own = (self._folder / "own").read_bytes()
        for section in elf.read_object(own).sections if own else ():
            if section.size and section.flags & elf.ALLOC and section.type != elf.NOTE:
                raise Unsupported(f"lld generated {readable(section.name)} itself")

    def _with_lld_names(self, text: bytes) -> bytes:
        """As if lld had made the object itself, and had never been given the placeholders."""
        output, folder = self._translation.output, self._folder
        made = folder / f"{os.path.basename(output)}.lto.{_STEM}.o"
        text = text.replace(os.fsencode(made), os.fsencode(f"{output}.lto.o"))
        # With a distributor, LLVM's own messages give an archive's member a serial number.
        text = re.sub(rb"(?<=\d\))\.\d+\.%X\.o" % (self._process.pid if self._process else 0), b"", text)
        # In a dependency file, an empty line follows a file's own rule.
        placeholder = rb"(?m)^.*%s/.*\n(?:(?<=:\n)\n)?" % re.escape(os.fsencode(folder.name))
        return re.sub(placeholder, b"", text) if os.fsencode(folder.name) in text else text

    def _tidy(self) -> None:
        """lld leaves these beside its output."""
        if self._process:
            output, number = self._translation.output, self._process.pid
            pattern = os.path.join(glob.escape(os.path.dirname(output)), f"{_STEM}.*.{number}.native.o*")
            for path in (str(self._resolution), f"{output}.{number}.dist-file.json", *glob.glob(pattern)):
                with suppress(OSError):
                    os.unlink(path)


def _is_left_over(resolution: Path) -> bool:
    """From a link of parpm's that was killed."""
    with suppress(OSError), resolution.open("rb") as file:
        return os.path.basename(file.readline()) in (b"", f"{_SILENCER}\n".encode())
    return False
