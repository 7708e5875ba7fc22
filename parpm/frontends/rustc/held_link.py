"""Holds rustc at its call of the linker, so that the bitcode that it is about to link can become objects."""

import json
import os
import shlex
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import suppress

from parpm.frontends.scratch import write_script
from parpm.frontends.step import Scratch
from parpm.support.children import child

# An empty answer ends the link without an error, so that rustc tidies up and says nothing.
_STAND_IN = """import json, subprocess, sys
questions, answers = (open(int(sys.argv[1]), mode, closefd=False) for mode in "wr")
def ask(question):
    print(json.dumps(question), file=questions, flush=True)
    return json.loads(answers.readline() or sys.exit(1)) or sys.exit(0)
command = ask(sys.argv[2:])
try: done = subprocess.run(command, capture_output=True, close_fds=False)
except OSError as error: done = subprocess.CompletedProcess([], 1, b"", f"cannot run {command[0]}: {error}".encode())
ask(done.returncode)
sys.stdout.buffer.write(done.stdout)
sys.stderr.buffer.write(done.stderr)
sys.exit(done.returncode)
"""
_FOR_LLDS_LTO = ("-Wl,-plugin-opt=", "-plugin-opt=")


class HeldLink:
    def __init__(self, command: list[str], linker: str, scratch: Scratch) -> None:
        """Starts rustc."""
        self._linker = linker
        # With the linker's own name, from which rustc works out its kind.
        script = scratch.folder / "bin" / os.path.basename(linker)
        self._line, theirs = socket.socketpair()
        scratch.cleanup.enter_context(self._line)
        self._lines = scratch.cleanup.enter_context(self._line.makefile("rb"))
        with theirs:
            theirs.set_inheritable(True)
            stand_in = shlex.join([sys.executable, "-I", "-S", "-c", _STAND_IN, str(theirs.fileno())])
            write_script(script, f'exec {stand_in} "$@"')
            self.process = scratch.cleanup.enter_context(child([*command, f"-Clinker={script}"], close_fds=False))
        threading.Thread(target=self._hang_up_after_rustc, daemon=True).start()

    def calls(self) -> Iterator[list[str]]:
        """The arguments of each, until rustc ends. It tries again if the linker refuses an option."""
        return map(json.loads, self._lines)

    def link(self, arguments: list[str]) -> int:
        """The linker's exit status. rustc learns of it only through `pass_on`."""
        self._answer([self._linker, *(word for word in arguments if not word.startswith(_FOR_LLDS_LTO))])
        return int(self._lines.readline() or 1)

    def pass_on(self) -> None:
        self._answer(["pass on"])

    def skip(self) -> None:
        self._answer([])

    def _answer(self, command: list[str]) -> None:
        with suppress(ConnectionError):
            self._line.sendall(json.dumps(command).encode() + b"\n")

    def _hang_up_after_rustc(self) -> None:
        """A program that a macro has started may hold the other end for ever."""
        self.process.wait()
        with suppress(OSError):
            self._line.shutdown(socket.SHUT_RDWR)
