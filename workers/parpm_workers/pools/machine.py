"""How many cores and how much memory this process may use, by the machine and by its control groups."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_MEMBERSHIP, _HIERARCHY = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# The limit, the usage, and the part of that which the kernel can take back at once. In cgroups 1, and in 2.
_MEMORY_FILES = {
    True: ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
    False: ("memory.max", "memory.current", "inactive_file"),
}


def usable_cores(membership: Path = _MEMBERSHIP, hierarchy: Path = _HIERARCHY) -> int:
    counts = [len(os.sched_getaffinity(0))]
    for folder, is_version_1 in _control_groups("cpu", membership, hierarchy):
        with suppress(OSError):
            files = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if is_version_1 else ("cpu.max",)
            quota, period = " ".join((folder / name).read_text() for name in files).split()
            if quota not in ("max", "-1"):
                counts.append(math.ceil(int(quota) / int(period)))
    return min(counts)


def free_memory(
    membership: Path = _MEMBERSHIP, hierarchy: Path = _HIERARCHY, machine: Path = Path("/proc/meminfo")
) -> float:
    """The bytes that the machine and its control groups have free, or infinity if nothing says."""
    amounts = [math.inf]
    with suppress(OSError, KeyError):
        amounts.append(_numbers(machine)["MemAvailable:"] * 1024)
    for folder, is_version_1 in _control_groups("memory", membership, hierarchy):
        limit, usage, reclaimable = _MEMORY_FILES[is_version_1]
        with suppress(OSError, ValueError):
            free = int((folder / limit).read_text()) - int((folder / usage).read_text())
            if free < min(amounts):
                amounts.append(free + _numbers(folder / "memory.stat").get(reclaimable, 0))
    return min(amounts)


def _control_groups(controller: str, membership: Path, hierarchy: Path) -> Iterator[tuple[Path, bool]]:
    """The folders of this process's and of those above it, and whether each is of version 1."""
    for line in membership.read_text().splitlines() if membership.exists() else ():
        _, controllers, group = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            own = Path(group.lstrip("/"))
            yield from ((hierarchy / controllers / folder, bool(controllers)) for folder in (own, *own.parents))


def _numbers(table: Path) -> dict[str, int]:
    return {name: int(number) for name, number, *_ in map(str.split, table.read_text().splitlines())}
