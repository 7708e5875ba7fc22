"""`python -m bench pin`: solves each kit against conda-forge, and writes the packages that parpm then downloads."""

import argparse
import json
from typing import Any

from parpm.llvm.toolchains.download import PINS, channel
from parpm.llvm.toolchains.kits import KITS, PLATFORMS
from parpm.llvm.toolchains.solve import solve
from parpm.support.errors import ParpmError

_OLDEST_GLIBC = "2.34"


def repinned(machine: str, earlier: dict[str, Any]) -> dict[str, Any]:
    """A kit that the channel lacks keeps its pins, so that a partial mirror cannot take a machine's downloads away."""
    pins: dict[str, Any] = {"kits": {}, "packages": {}}
    for name, kit in KITS.items():
        try:
            found = {path: [size, sha256] for path, size, sha256 in solve(kit, channel(), machine, _OLDEST_GLIBC)}
        except ParpmError as error:
            print(f"{name} for {machine} stays as it is: {error}")
            found = {path: earlier["packages"][path] for path in earlier.get("kits", {}).get(name, ())}
        if found:
            pins["kits"][name] = list(found)
            pins["packages"] |= found
    return pins


def main(words: list[str]) -> None:
    argparse.ArgumentParser(prog="python -m bench pin", description=__doc__).parse_args(words)
    earlier = json.loads(PINS.read_bytes())
    pins = {machine: repinned(machine, earlier.get(machine, {})) for machine in PLATFORMS}
    PINS.write_text(json.dumps({machine: found for machine, found in pins.items() if found["kits"]}, indent=1) + "\n")
