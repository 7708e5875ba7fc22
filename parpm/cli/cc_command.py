"""`parpm cc`."""

import argparse

from parpm.frontends.cc.command import Compile
from parpm.frontends.driver import drive
from parpm.support.errors import ParpmError

_EPILOG = """examples:
  parpm cc clang -O2 -c sqlite3.c
  make -j8 CC="parpm cc clang"
  cmake -B build -DCMAKE_C_COMPILER=clang "-DCMAKE_C_COMPILER_LAUNCHER=parpm;cc"

Small files, and commands that parpm cannot honour in full, go to the compiler unchanged.
PARPM_LOG=1 says which way each command went. Settings come from the nearest parpm.toml and
from variables such as PARPM_PLUGINS, PARPM_JOBS, PARPM_MIN_SIZE and PARPM_DAEMON."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _EPILOG
    parser.usage = "parpm cc COMPILER [ARGUMENT ...]"
    parser.add_argument("command", nargs=argparse.REMAINDER, metavar="COMPILER", help="a compiler and its arguments")


def run(arguments: argparse.Namespace) -> int:
    command = arguments.command[1:] if arguments.command[:1] == ["--"] else arguments.command
    if not command:
        raise ParpmError("name the compiler to run, as in `parpm cc clang -O2 -c big.c`")
    return drive(Compile, command)
