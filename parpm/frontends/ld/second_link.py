"""The user's own link, in which lld takes parpm's object for the output of its optimiser.

The inputs stay as they are, so lld resolves every symbol just as it would have. Its passes then erase the merged
module, and one empty ThinLTO module makes it ask a *distributor* for an object, as for a remote compile. That waits
for parpm's.
"""

import json
import os
import re
import socket
import sys
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from parpm.frontends.ld.first_link import RESOLUTION, Merged, first_error, read_resolution, running
from parpm.frontends.ld.linker_scripts import scripts_for
from parpm.frontends.ld.translation import Translation
from parpm.frontends.refusals import FAULT, MESSAGES, OPTION, SURROUNDINGS, Refusal
from parpm.frontends.scratch import Sweeper
from parpm.frontends.step import Scratch
from parpm.shards import elf
from parpm.support.errors import readable
from parpm.support.files import write_output_file

# The third pass keeps what a GPU kernel reaches, so nothing. The first two spare it most of that work.
_ERASE = "internalize,globaldce,hipstdpar-select-accelerator-code,strip"
_DISTRIBUTOR = Path(__file__).with_name("distributor.py")
_SILENCER = "parpm.silencer.bc"


class Finished(NamedTuple):
    status: int
    output: bytes
    messages: bytes


class SecondLink:
    """Starts at once, so that lld reads its inputs while parpm compiles."""

    def __init__(self, command: list[str], translation: Translation, merged: Merged, scratch: Scratch) -> None:
        self._translation, self._merged, self._folder = translation, merged, scratch.folder
        folder, output, cleanup = scratch.folder, translation.output, scratch.cleanup
        self._resolution = Path(output + RESOLUTION)
        if os.path.lexists(self._resolution) and not _is_left_over(self._resolution):
            raise Refusal(SURROUNDINGS, f"{self._resolution} is in the way")
        self._extracted = Path(translation.reports.get("why-extract") or folder / "extracted again")
        # lld names the files that it exchanges after this and its process number, which containers repeat.
        stem = f"parpm-{os.urandom(8).hex()}"
        self._object_name = f"{folder}/{os.path.basename(output)}.lto.{stem}.o"
        self._scripts = scripts_for(merged, f"{output}.lto.o", self._object_name, folder)
        if self._scripts and translation.remaps_inputs:
            raise Refusal(OPTION, "a script names the LTO object, and the link remaps its inputs")

        self._line, lld_end = map(cleanup.enter_context, socket.socketpair())
        sweeper = cleanup.enter_context(closing(Sweeper()))
        placeholders = [str(folder / _SILENCER), str(folder / f"{stem}.bc")]
        colour = ["--color-diagnostics=always"] if sys.stderr.isatty() else []
        link = [command[0], *colour, *placeholders, *command[1:], *self._added_options(command[0], lld_end.fileno())]
        prelude = [sys.executable, "-P", "-m", "parpm.frontends.ld.prelude", str(scratch.toolchain.library)]
        for descriptor in (lld_end.fileno(), sweeper.lifeline):
            os.set_inheritable(descriptor, True)
        self._lld = cleanup.enter_context(
            running([*prelude, str(merged.path), *placeholders, *link], folder / "out", folder / "err")
        )
        lld_end.close()
        os.set_inheritable(sweeper.lifeline, False)
        self._object = Path(output).with_name(f"{stem}.1.{self._lld.pid}.native.o")
        order = f"{output}.{self._lld.pid}.dist-file.json"
        sweeper.watch([self._resolution, order, self._object, f"{self._object}.thinlto.bc"])

    def finish(self, code: bytes) -> Finished:
        """Refuses the link if it was not the first one's twin."""
        if not self._line.recv(1):
            raise Refusal(MESSAGES, f"lld said: {first_error((self._folder / 'err').read_bytes())}")
        self._check_before()
        try:
            with self._object.open("xb") as file:
                file.write(code)
            self._line.sendall(b"1")
        except OSError as error:
            raise Refusal(SURROUNDINGS, f"cannot hand lld the object: {error}") from error
        if (status := self._lld.wait()) == 0:
            self._check_afterwards()
        for path in map(Path, self._translation.reports.values()):
            if path.is_file() and (mended := self._with_lld_names(written := path.read_bytes())) != written:
                write_output_file(path, mended)
        output, messages = (self._with_lld_names((self._folder / name).read_bytes()) for name in ("out", "err"))
        return Finished(status, output, messages)

    def _added_options(self, lld: str, line: int) -> list[str]:
        distributor = ("-I", "-S", _DISTRIBUTOR, line, self._folder, self._resolution)
        return [
            *(f"--lto-newpm-passes={_ERASE}", "--disable-verify", "--lto-partitions=1", "--thinlto-cache-dir="),
            *(f"--thinlto-distributor={sys.executable}", f"--thinlto-remote-compiler={lld}"),
            *(f"--thinlto-distributor-arg={word}" for word in distributor),
            *("--save-temps=resolution", f"--why-extract={self._extracted}", f"--lto-obj-path={self._folder / 'own'}"),
            *(f"--remap-inputs={_as_glob(script)}={copy}" for script, copy in self._scripts.items()),
        ]

    def _check_before(self) -> None:
        order = json.loads((self._folder / "order").read_bytes())
        common, jobs = order["common"], order["jobs"]
        if (
            common["linker_output"] != self._translation.output
            or ("-fpic" in common["args"]) != self._translation.is_pic
        ):
            raise Refusal(OPTION, "lld reads its options differently")
        if len(jobs) != 1 or read_resolution(self._folder / "resolution") != self._merged.resolution:
            raise Refusal(FAULT, "the second link chose other definitions")
        if Path(jobs[0]["outputs"][0]) != self._object:
            raise Refusal(FAULT, "lld expects the object elsewhere")

    def _check_afterwards(self) -> None:
        written = self._folder / "out" if str(self._extracted) == "-" else self._extracted
        # Code generation's own library calls may extract more.
        if self._merged.extracted not in written.read_bytes():
            raise Refusal(FAULT, "the second link extracted other archive members")
        own = (self._folder / "own").read_bytes()
        for section in elf.read_object(own).sections if own else ():
            if section.size and section.flags & elf.ALLOC and section.type != elf.NOTE:
                raise Refusal(FAULT, f"lld generated {readable(section.name)} itself")

    def _with_lld_names(self, text: bytes) -> bytes:
        """Reword lld's text as if it had made the object itself, and never had the placeholders or copied scripts."""
        folder = os.fsencode(self._folder.name)
        text = text.replace(os.fsencode(self._object_name), os.fsencode(f"{self._translation.output}.lto.o"))
        for script, copy in self._scripts.items():
            text = text.replace(_as_prerequisite(str(copy)), _as_prerequisite(script))
        # With a distributor, LLVM's own messages give an archive's member a serial number.
        text = re.sub(rb"(?<=\d\))\.\d+\.%X\.o" % self._lld.pid, b"", text)
        # In a dependency file, an empty line follows a file's own rule.
        placeholder = rb"(?m)^.*%s/.*\n(?:(?<=:\n)\n)?" % re.escape(folder)
        return re.sub(placeholder, b"", text) if folder in text else text


def _as_glob(path: str) -> str:
    """An equals sign would end it."""
    return re.sub(r"[][*?{}\\]", r"\\\g<0>", path).replace("=", "?")


def _as_prerequisite(path: str) -> bytes:
    """The path as lld writes it in a dependency file."""
    return os.fsencode(re.sub(r"[ #]", r"\\\g<0>", os.path.normpath(path)).replace("$", "$$"))


def _is_left_over(resolution: Path) -> bool:
    """Whether the file was left by a link of parpm's that ended with its machine."""
    with suppress(OSError), resolution.open("rb") as file:
        return os.path.basename(file.readline()) == f"{_SILENCER}\n".encode()
    return False
