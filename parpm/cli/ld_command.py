"""`parpm ld`."""

import argparse

from parpm.frontends.driver import drive
from parpm.frontends.ld.command import Link

_EPILOG = """examples:
  clang -O2 -flto -fuse-ld=parpm main.o libengine.a -o game
  make CC="parpm cc clang" CFLAGS="-O2 -flto" LDFLAGS="-flto -fuse-ld=lld"

It is installed as ld.parpm, and takes lld's arguments. A link without full LTO, or one that parpm
cannot honour in full, goes to lld unchanged. PARPM_LOG=1 says which way each link went."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _EPILOG
    parser.usage = "parpm ld [ARGUMENT ...]"
    parser.add_argument("command", nargs=argparse.REMAINDER, metavar="ARGUMENT", help="lld's arguments")


def run(arguments: argparse.Namespace) -> int:
    return drive(Link, arguments.command)
