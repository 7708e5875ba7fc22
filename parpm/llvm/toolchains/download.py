"""Fetches pinned packages, and carries on where an earlier attempt stopped."""

import hashlib
import json
import os
import sys
import urllib.request
from collections.abc import Sequence
from http import HTTPStatus
from pathlib import Path
from typing import NamedTuple

from parpm.support.errors import ParpmError
from parpm.support.settings import setting

PINS = Path(__file__).with_name("pins.json")
_CONDA = "https://conda.anaconda.org"
_SILENCE_SECONDS = 60


class Package(NamedTuple):
    path: str
    """The package's path within the channel."""
    size: int
    sha256: str


def packages_of(kit: str) -> list[Package]:
    """Return the kit's pinned packages, of which there are none on some machines."""
    pins = json.loads(PINS.read_bytes()).get(os.uname().machine, {"kits": {}})
    return [Package(path, *pins["packages"][path]) for path in pins["kits"].get(kit, ())]


def megabytes(packages: Sequence[Package]) -> int:
    return round(sum(package.size for package in packages) / 1e6)


def channel() -> str:
    named = setting("conda_channel") or "conda-forge"
    if os.path.isabs(named):
        return Path(named).as_uri()
    return named.rstrip("/") if "://" in named else f"{_CONDA}/{named}"


def fetch(packages: Sequence[Package], folder: Path) -> list[Path]:
    folder.mkdir(exist_ok=True)
    progress = _Progress(sum(package.size for package in packages))
    return [_fetch(package, folder / os.path.basename(package.path), progress) for package in packages]


class _Progress:
    """Shows a download's progress: one line on a terminal, and one for each quarter in a log."""

    def __init__(self, total: int) -> None:
        self._total, self._done, self._steps = total, 0, 100 if sys.stderr.isatty() else 4

    def advance(self, size: int) -> None:
        before, self._done = self._done, self._done + size
        if before * self._steps // self._total != self._done * self._steps // self._total:
            end = "\r" if sys.stderr.isatty() and self._done < self._total else "\n"
            print(f"parpm: {self._done / 1e6:.0f} of {self._total / 1e6:.0f} MB", end=end, file=sys.stderr, flush=True)


def _fetch(package: Package, path: Path, progress: _Progress) -> Path:
    url = f"{channel()}/{package.path}"
    with path.open("a+b") as file:
        if (kept := file.tell()) < package.size:
            request = urllib.request.Request(url, headers={"Range": f"bytes={kept}-"} if kept else {})
            with urllib.request.urlopen(request, timeout=_SILENCE_SECONDS) as response:
                progress.advance(file.seek(file.truncate(kept if response.status == HTTPStatus.PARTIAL_CONTENT else 0)))
                while piece := response.read(min(1 << 20, package.size - file.tell())):
                    progress.advance(file.write(piece))
        else:
            progress.advance(package.size)
        if file.tell() < package.size:
            raise ParpmError(f"{url} ended early")
        file.seek(0)
        if hashlib.file_digest(file, "sha256").hexdigest() == package.sha256:
            return path
    path.unlink()
    raise ParpmError(f"{url} does not have its pinned checksum")
