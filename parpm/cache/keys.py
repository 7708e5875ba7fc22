"""Cache keys. Each covers the program that does the work as well as the work."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path

from parpm.cache.installation import installation
from parpm.support.fingerprints import digest
from parpm_workers import packing

_installation = cache(installation)


def key_for(description: object, contents: Iterable[bytes]) -> str:
    return digest([packing.pack([_installation(), description]), *contents])


@cache
def host_processor() -> list[str]:
    """What `--cpu native` depends on."""
    first = Path("/proc/cpuinfo").read_text().partition("\n\n")[0]
    return [line for line in first.splitlines() if not line.lower().startswith(("cpu mhz", "bogomips"))]
