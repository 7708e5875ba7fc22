"""Works out a kit's packages from a channel's index: to pin them, and on a machine for which none are pinned."""

import asyncio
import tempfile
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import rattler
from rattler.exceptions import FetchRepoDataError, GatewayError, InvalidChannelError, SolverError

from parpm.llvm.toolchains.download import Package
from parpm.llvm.toolchains.kits import PLATFORMS, Kit
from parpm.support.errors import ParpmError


def solve(kit: Kit, channel: str, machine: str, glibc: str) -> list[Package]:
    platform = PLATFORMS[machine]
    try:
        # A thread of its own, since the caller may be inside an event loop.
        with ThreadPoolExecutor(1) as thread, tempfile.TemporaryDirectory() as indexes:
            records = thread.submit(asyncio.run, _records(kit, channel, platform, glibc, Path(indexes))).result()
    except (FetchRepoDataError, GatewayError, InvalidChannelError, SolverError) as error:
        raise ParpmError(f"{channel} cannot supply it for {platform}: {' '.join(str(error).split())}") from error
    packages = []
    for record in sorted(records, key=lambda record: record.file_name):
        name = record.name.normalized
        # The older format is left only in packages that hold no program.
        unwanted = any(fnmatchcase(name, pattern) for pattern in kit.without) or not record.file_name.endswith(".conda")
        if unwanted or name not in (kit.only or [name]):
            continue
        if not (record.sha256 and record.size):
            raise ParpmError(f"{channel} has no checksum for {record.file_name}")
        packages.append(Package(f"{record.subdir}/{record.file_name}", record.size, record.sha256.hex()))
    return packages


async def _records(kit: Kit, channel: str, platform: str, glibc: str, indexes: Path) -> list[rattler.RepoDataRecord]:
    host = [
        rattler.GenericVirtualPackage(rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0"))
        for name, version in {"__glibc": glibc, "__linux": "5.14", "__unix": "0"}.items()
    ]
    wants = [want.replace("linux-64", platform) for want in kit.wants]
    platforms: Any = [platform, "noarch"]
    return await rattler.solve([channel], wants, rattler.Gateway(indexes), platforms, virtual_packages=host)
