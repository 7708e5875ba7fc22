"""Files that must go when a command ends, even if it is killed."""

import os
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from parpm.frontends.refusals import SURROUNDINGS, Refusal

# On a line of input, as on its end.
_REMOVE = 'read _; rm -rf -- "$@"'


class Sweeper:
    """A shell that removes some paths on `close`, or else once every process that holds `lifeline` has ended."""

    def __init__(self) -> None:
        self._input, self.lifeline = os.pipe()
        self._shell: subprocess.Popen[bytes] | None = None

    def watch(self, paths: Sequence[str | Path]) -> None:
        quiet = subprocess.DEVNULL
        command = ["/bin/sh", "-c", _REMOVE, "sh", *paths]
        environment = {"PATH": os.environ.get("PATH", "") + os.pathsep + os.defpath}
        self._shell = subprocess.Popen(
            command, stdin=self._input, stdout=quiet, stderr=quiet, env=environment, start_new_session=True
        )

    def close(self) -> None:
        os.write(self.lifeline, b"\n")
        if self._shell:
            self._shell.wait()
        os.close(self.lifeline)
        os.close(self._input)


@contextmanager
def temporary_folder() -> Iterator[Path]:
    with ExitStack() as stack:
        try:
            sweeper = stack.enter_context(closing(Sweeper()))
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="parpm-cc-"))).resolve()
            sweeper.watch([folder])
        except OSError as error:
            raise Refusal(SURROUNDINGS, f"cannot make a temporary folder: {error.strerror}") from error
        yield folder


def write_script(path: Path, lines: str) -> None:
    """Write an executable shell script."""
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(os.fsencode(f"#!/bin/sh\n{lines}\n"))
    path.chmod(0o700)
    if not os.access(path, os.X_OK):
        raise Refusal(SURROUNDINGS, f"no program can run from {path.parent}")
