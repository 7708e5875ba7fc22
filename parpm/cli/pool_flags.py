"""The flags that choose a pool."""

import argparse
from typing import TYPE_CHECKING

from parpm.driver.pools import open_pool
from parpm.llvm.toolchains.toolchain import Toolchain
from parpm.support.errors import ParpmError
from parpm.support.settings import MEMORY, setting
from parpm_workers.pools.cluster import Cluster

if TYPE_CHECKING:
    from parpm_workers.pools.pool import Pool


def add_pool_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("workers (never change the output)").add_argument
    add("-j", "--jobs", type=int, metavar="N", help="workers (default: the usable cores, or the cluster's threads)")
    add(
        "--memory",
        metavar="SIZE",
        help="for all processes together, like 600M or 4G (default: a share of what is free)",
    )
    add("--backend", choices=("process", "thread", "serial", "dask"), default="process")
    add("--scheduler", metavar="ADDRESS", help="for --backend dask: the scheduler, like tls://build.example:8786")
    add("--tls-ca-file", metavar="FILE", help="the authority that signed the cluster's certificates")
    add("--tls-cert", metavar="FILE", help="this client's certificate")
    add("--tls-key", metavar="FILE", help="its private key, unless the certificate's file holds it")


def memory_from(arguments: argparse.Namespace) -> int | None:
    budget: int | None = setting("memory") if arguments.memory is None else MEMORY.parse(arguments.memory, "--memory")
    return budget


def pool_from(arguments: argparse.Namespace, toolchain: Toolchain, *, warm: bool = False) -> "Pool":
    tls_files = (arguments.tls_ca_file, arguments.tls_cert, arguments.tls_key)
    if any(tls_files) and not arguments.scheduler:
        raise ParpmError("the TLS flags are for --backend dask --scheduler ADDRESS")
    cluster = Cluster(arguments.scheduler, *tls_files) if arguments.scheduler else None
    return open_pool(
        arguments.backend, arguments.jobs, cluster, toolchain=toolchain, warm=warm, memory=memory_from(arguments)
    )
