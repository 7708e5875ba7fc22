"""Opens a pool for parpm's jobs. It imports nothing slow, so that a worker can start while the rest is imported."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING

from parpm.cache.installation import installation
from parpm.llvm.toolchain import find_toolchain
from parpm.llvm.tools import run_tool
from parpm.support import logs
from parpm.support.errors import ParpmError, readable
from parpm_workers.job import PoolError, Trade
from parpm_workers.pools.backends import Backend, make_pool
from parpm_workers.pools.cluster import Cluster
from parpm_workers.pools.jobserver import Jobserver

if TYPE_CHECKING:
    from parpm_workers.pools.pool import Pool

# LLVM makes and frees millions of small objects: give it huge pages, and keep freed memory at hand.
_ALLOCATOR_SETTINGS = {
    "MIMALLOC_LARGE_OS_PAGES": "1",
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1:glibc.malloc.tcache_count=2000:glibc.malloc.top_pad=0x2000000",
}


def open_pool(
    backend: Backend = "process",
    workers: int | None = None,
    cluster: Cluster | None = None,
    jobserver: Jobserver | None = None,
) -> "Pool":
    """The caller closes it."""
    with pool_errors():
        return make_pool(COMPILING, backend, workers, cluster, jobserver)


@contextmanager
def pool_errors() -> Iterator[None]:
    try:
        yield
    except PoolError as error:
        raise ParpmError(str(error)) from error


def _environment() -> dict[str, str]:
    toolchain = find_toolchain()
    environment = {**_ALLOCATOR_SETTINGS, **os.environ, "PARPM_LLVM": str(toolchain.prefix)}
    allocator = toolchain.allocator()
    # LD_PRELOAD splits at spaces and colons, and a user's own setting comes first.
    if allocator and "LD_PRELOAD" not in environment and not set(str(allocator)) & set(" :"):
        environment["LD_PRELOAD"] = str(allocator)
    return environment


@cache
def _identity() -> str:
    """LLVM counts by its version, since its files have other dates on another machine."""
    found, llvm = installation(), re.search(r"LLVM version (\S+)", readable(run_tool("opt", "--version")))
    return f"parpm {found['version']} (code {found['code']:.8}) with LLVM {llvm[1] if llvm else 'of unknown version'}"


COMPILING = Trade("parpm.driver.work.serve", _environment, _identity, logs.info, logs.debug)
