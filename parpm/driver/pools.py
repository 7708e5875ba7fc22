"""Opens a pool for parpm's jobs. It imports nothing slow, so that a worker can start while the rest is imported."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING

from parpm.cache.installation import installation
from parpm.driver.variants import counterpart, toolchain_of, variant_of
from parpm.llvm.toolchains.choice import find_toolchain
from parpm.llvm.toolchains.toolchain import Toolchain
from parpm.support import logs
from parpm.support.children import run_child
from parpm.support.errors import ParpmError, readable
from parpm.support.settings import setting
from parpm_workers.job import PoolError, WorkerSpec
from parpm_workers.pools.backends import Backend, make_pool
from parpm_workers.pools.budget import Budget
from parpm_workers.pools.cluster import Cluster
from parpm_workers.pools.jobserver import Tokens

if TYPE_CHECKING:
    from parpm_workers.pools.pool import Pool

# LLVM makes and frees millions of small objects: give it huge pages, and keep freed memory at hand.
_ALLOCATOR_SETTINGS = {
    "MIMALLOC_LARGE_OS_PAGES": "1",
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1:glibc.malloc.tcache_count=2000:glibc.malloc.top_pad=0x2000000",
}
LARGE_INPUT = 200_000
"""An input of more bytes is likely to be split, so all workers start before it is read."""
_PRINT_VERSION = "from parpm.llvm.library_facts import version; print(version())"


def open_pool(
    backend: Backend = "process",
    workers: int | None = None,
    cluster: Cluster | None = None,
    jobserver: Tokens | None = None,
    toolchain: Toolchain | None = None,
    *,
    warm: bool = False,
    memory: int | None = None,
    is_library: bool = False,
) -> "Pool":
    """The caller closes it. It serves any toolchain, and gets ready for this one, or else the usual one."""
    if cluster and (patience := setting("cluster_timeout")):
        cluster = cluster._replace(patience=patience)
    budget = Budget(memory or setting("memory"), includes_caller=not is_library)
    with pool_errors():
        variant = variant_of(toolchain or find_toolchain())
        return make_pool(COMPILING, variant, backend, workers, cluster, jobserver, budget, warm=warm)


@contextmanager
def pool_errors() -> Iterator[None]:
    try:
        yield
    except PoolError as error:
        raise ParpmError(str(error)) from error


def _environment(variant: str) -> dict[str, str]:
    toolchain = toolchain_of(variant)
    return {**with_fast_allocator(toolchain), "PARPM_LLVM": str(toolchain.library)}


def with_fast_allocator(toolchain: Toolchain) -> dict[str, str]:
    """The environment for a process that runs this LLVM."""
    environment = {**_ALLOCATOR_SETTINGS, **os.environ}
    allocator = toolchain.allocator()
    # LD_PRELOAD splits at spaces and colons, and a user's own setting comes first.
    if allocator and "LD_PRELOAD" not in environment and not set(str(allocator)) & set(" :"):
        environment["LD_PRELOAD"] = str(allocator)
    return environment


@cache
def _identity(variant: str) -> str:
    """LLVM counts by its version and its build, since its files have other dates on another machine."""
    found, toolchain = installation(), toolchain_of(variant)
    asked = run_child([sys.executable, "-P", "-c", _PRINT_VERSION], env=_environment(variant))
    llvm = readable(asked.stdout).strip() or "of unknown version"
    return f"parpm {found['version']} (code {found['code']:.8}) with LLVM {llvm} ({toolchain.library.name})"


COMPILING = WorkerSpec("parpm.driver.work.serve", _environment, counterpart, _identity, logs.info, logs.debug)
