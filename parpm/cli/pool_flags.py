"""The flags that choose a pool."""

import argparse
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from parpm_workers.pools.pool import Pool


def add_pool_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("workers (never change the output)").add_argument
    add("-j", "--jobs", type=int, metavar="N", help="workers (default: as many as there are usable cores)")
    add("--backend", choices=("process", "thread", "serial"), default="process")


def pool_from(arguments: argparse.Namespace) -> "Pool":
    from parpm_workers.pools.backends import make_pool  # Deferred: it imports trio.

    return make_pool(arguments.backend, arguments.jobs)
