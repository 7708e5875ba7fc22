"""How many cores this process may use."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path


def usable_cores(membership: Path = Path("/proc/self/cgroup"), hierarchy: Path = Path("/sys/fs/cgroup")) -> int:
    return min([len(os.sched_getaffinity(0)), *_cgroup_limits(membership, hierarchy)])


def _cgroup_limits(membership: Path, hierarchy: Path) -> Iterator[int]:
    """The CPU quotas of this process's control group and of those above it, in either version of cgroups."""
    for line in membership.read_text().splitlines() if membership.exists() else ():
        _, controllers, group = line.split(":", 2)
        if controllers and "cpu" not in controllers.split(","):
            continue
        files = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
        own = Path(group.lstrip("/"))
        for folder in (own, *own.parents):
            with suppress(OSError):
                quota, period = " ".join(
                    (hierarchy / controllers / folder / name).read_text() for name in files
                ).split()
                if quota not in ("max", "-1"):
                    yield math.ceil(int(quota) / int(period))
