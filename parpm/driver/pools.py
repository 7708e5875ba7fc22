"""Opens a pool for parpm's jobs. It imports nothing slow, so that a worker can start while the rest is imported."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING

from parpm.cache.installation import first_installation, installation, python_places
from parpm.driver.variants import counterpart, toolchain_of, variant_of
from parpm.llvm.toolchains.allocator import worker_environment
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
    return {**worker_environment(toolchain), "PARPM_LLVM": str(toolchain.library)}


@cache
def _identity(variant: str) -> str:
    """LLVM counts by its version and its build, since its files have other dates on another machine."""
    found, toolchain = installation(), toolchain_of(variant)
    asked = run_child([sys.executable, "-P", "-c", _PRINT_VERSION], env=_environment(variant))
    llvm = readable(asked.stdout).strip() or "of unknown version"
    return f"parpm {found['version']} (code {found['code']:.8}) with LLVM {llvm} ({toolchain.library.name})"


def _revision() -> object:
    return [first_installation(), python_places()]


COMPILING = WorkerSpec(
    "parpm.driver.work.serve", _environment, counterpart, _identity, _revision, logs.info, logs.debug
)
