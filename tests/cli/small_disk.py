"""A file system that really fills up: a small tmpfs in a mount namespace, which needs no root."""

import os
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

SIZE = 4 << 20
_MOUNT_AND_WAIT = f'mount -t tmpfs -o size={SIZE},mode=700 small "$0" && echo mounted && exec cat'


class SmallDisk:
    def __init__(self, path, pid):
        self.path = path
        """Where commands that start with `enter` find it."""
        self.enter = ["nsenter", f"--target={pid}", "--user", "--mount", "--preserve-credentials", "--"]
        self.view = Path(f"/proc/{pid}/root{path}")
        """Where the test finds it."""

    def fill(self, leaving=0):
        self.empty()
        with (self.view / "filler").open("wb", buffering=0) as filler:
            with suppress(OSError):
                while True:
                    filler.write(bytes(SIZE))
            filler.truncate(os.fstat(filler.fileno()).st_size - leaving)

    def empty(self):
        (self.view / "filler").unlink(missing_ok=True)

    def files(self):
        return {path for path in self.view.rglob("*") if path.is_file() and path.name != "filler"}


@contextmanager
def small_disk(path):
    path.mkdir()
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", _MOUNT_AND_WAIT, path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline() == b"mounted\n", "this test needs user and mount namespaces"
        yield SmallDisk(path, holder.pid)
