"""Download and unpack source packages from PyPI and npm, pinned by checksum."""

import hashlib
import html
import io
import os
import re
import tarfile
import urllib.request
from dataclasses import dataclass
from pathlib import Path
from typing import Literal
from urllib.parse import urldefrag, urljoin

from bench.support.commands import BenchError
from bench.support.store import stored


@dataclass(frozen=True)
class Package:
    registry: Literal["pypi", "npm"]
    name: str
    version: str
    sha256: str

    def unpacked(self) -> Path:
        """Return the package's top folder, fetching it on first use."""
        (top,) = stored(f"{self.name}-{self.version}", [self.sha256], self._unpack).iterdir()
        return top

    def _unpack(self, destination: Path) -> None:
        url = self._npm_url() if self.registry == "npm" else self._sdist_url()
        archive = _download(url)
        digest = hashlib.sha256(archive).hexdigest()
        if digest != self.sha256:
            raise BenchError(f"{url} has SHA-256 {digest}, but {self.name} {self.version} is pinned to {self.sha256}")
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            # Python before 3.11.4 has no filters. The checksum has vouched for the archive already.
            files.extraction_filter = getattr(tarfile, "data_filter", None)
            files.extractall(destination)

    def _npm_url(self) -> str:
        registry = os.environ.get("npm_config_registry") or "https://registry.npmjs.org"  # noqa: SIM112
        return f"{registry.rstrip('/')}/{self.name}/-/{self.name}-{self.version}.tgz"

    def _sdist_url(self) -> str:
        # `pip download` would run the sdist's build to learn its metadata, which takes minutes.
        index = os.environ.get("PIP_INDEX_URL") or "https://pypi.org/simple"
        page = f"{index.rstrip('/')}/{self.name}/"
        file_name = f"{self.name}-{self.version}.tar.gz"
        for link in re.findall(r'href="([^"]+)"', _download(page).decode()):
            url = urldefrag(urljoin(page, html.unescape(link))).url
            if url.endswith(f"/{file_name}"):
                return url
        raise BenchError(f"{page} does not list {file_name}")


NO_PACKAGE = Package("pypi", "", "", "")
"""For a program whose sources are generated."""


def _download(url: str) -> bytes:
    try:
        with urllib.request.urlopen(url, timeout=180) as response:
            return bytes(response.read())
    except OSError as error:
        raise BenchError(
            f"cannot fetch {url}: {error}. PIP_INDEX_URL and npm_config_registry choose other mirrors."
        ) from error
