"""`python -m bench.pin`: solves each kit against conda-forge, and writes the packages that parpm then downloads."""

import asyncio
import json
from fnmatch import fnmatchcase
from typing import Any

import rattler
from rattler.exceptions import SolverError

from parpm.llvm.toolchains.download import PINS
from parpm.llvm.toolchains.kits import KITS

_PLATFORMS = {"x86_64": "linux-64", "aarch64": "linux-aarch64"}
_HOST = {"__glibc": "2.34", "__linux": "5.14", "__unix": "0"}


async def _pins(platform: str) -> dict[str, Any]:
    host = [
        rattler.GenericVirtualPackage(rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0"))
        for name, version in _HOST.items()
    ]
    platforms: Any = [platform, "noarch"]
    pins: dict[str, Any] = {"kits": {}, "packages": {}}
    for name, kit in KITS.items():
        wants = [want.replace("linux-64", platform) for want in kit.wants]
        try:
            records = await rattler.solve(["conda-forge"], wants, platforms=platforms, virtual_packages=host)
        except SolverError as error:
            print(f"no {name} for {platform}: {error}")
            continue
        for record in sorted(records, key=lambda record: record.file_name):
            package, path = record.name.normalized, f"{record.subdir}/{record.file_name}"
            # The older format is left only in packages that hold no program.
            unwanted = any(fnmatchcase(package, pattern) for pattern in kit.without) or not path.endswith(".conda")
            if record.sha256 and not unwanted and package in (kit.only or [package]):
                pins["kits"].setdefault(name, []).append(path)
                pins["packages"][path] = [record.size, record.sha256.hex()]
    return pins


def main() -> None:
    pins = {machine: asyncio.run(_pins(platform)) for machine, platform in _PLATFORMS.items()}
    PINS.write_text(json.dumps({machine: found for machine, found in pins.items() if found["kits"]}, indent=1) + "\n")


if __name__ == "__main__":
    main()
