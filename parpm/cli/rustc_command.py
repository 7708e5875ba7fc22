"""`parpm rustc`."""

import argparse

from parpm.frontends.driver import drive
from parpm.frontends.rustc.command import RustcCall
from parpm.support.errors import ParpmError

_EPILOG = """examples:
  RUSTC_WRAPPER=parpm-rustc cargo build --release
  parpm rustc rustc -O -Clto=fat --crate-type=bin main.rs

Fat LTO, and a large crate with one codegen unit, run on every core. Any other command goes to
rustc unchanged. PARPM_LOG=./parpm.log records which way each crate went."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _EPILOG
    parser.usage = "parpm rustc RUSTC [ARGUMENT ...]"
    parser.add_argument("command", nargs=argparse.REMAINDER, metavar="RUSTC", help="rustc, and its arguments")


def run(arguments: argparse.Namespace) -> int:
    if not arguments.command:
        raise ParpmError("name the compiler, as in `parpm rustc rustc main.rs`")
    return drive(RustcCall, arguments.command)
