"""The files that a compile's LLVM flags and pass parameters may name.

LLVM does not say which of its options are paths, so every value is taken for one.
"""

import errno
import os
import re
import stat
from collections.abc import Iterator
from pathlib import Path

from parpm.llvm.flags import name_of
from parpm.llvm.lasting_flags import lasting
from parpm.options import Options
from parpm.support.fingerprints import digest

# These read files whose names they work out themselves.
_INDIRECT = re.compile(r"load|polly-import.*|.*-channel-base")
# Each process sees something else under these names.
_PER_PROCESS = re.compile(r"-|/+(dev/(fd/|std)|proc/).*")
_NO_SUCH_FILE = (errno.ENOENT, errno.ENOTDIR, errno.ENAMETOOLONG)


class NamedFiles:
    """The files that options name, as they are now. Relative paths start at `directory`, or else at this process's."""

    def __init__(self, options: Options, directory: str | None) -> None:
        self._paths = {name: os.path.join(directory or "", name) for name in sorted(set(_values(options))) if name}
        self._indirect = any(_INDIRECT.fullmatch(name_of(flag)) for flag in options.llvm_args)
        self._stamps = self._look()

    @property
    def needs_this_machine(self) -> bool:
        """A path that leads nowhere here may lead somewhere on another machine."""
        return self._stamps != {} or any("/" in name for name in self._paths)

    def digests(self) -> dict[str, str] | None:
        """The digests of the files that exist, or None if their contents cannot stand for what LLVM will read."""
        if self._stamps is None:
            return None
        try:
            return {name: digest([Path(self._paths[name]).read_bytes()]) for name in self._stamps}
        except OSError:
            return None

    def unchanged(self) -> bool:
        """Whether the files are as they were. An edit during the compile, or the compile itself, may change one."""
        return self._look() == self._stamps

    def _look(self) -> dict[str, tuple[int, ...]] | None:
        if self._indirect or any(map(_PER_PROCESS.fullmatch, self._paths)):
            return None
        stamps: dict[str, tuple[int, ...]] = {}
        for name, path in self._paths.items():
            try:
                found = os.stat(path)
            except OSError as error:
                if error.errno in _NO_SUCH_FILE:
                    continue
                return None
            except ValueError:  # It holds a NUL, at which LLVM would end it.
                return None
            if not stat.S_ISREG(found.st_mode):
                return None
            stamps[name] = (found.st_dev, found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns)
        return stamps


def _values(options: Options) -> Iterator[str]:
    for flag in lasting(options.llvm_args):
        value = flag.partition("=")[2]
        yield from (value, *value.split(","))
    for parameters in re.findall(r"<([^(),]*)>", options.passes or ""):
        for parameter in parameters.split(";"):
            yield parameter.split("=", 1)[-1]
