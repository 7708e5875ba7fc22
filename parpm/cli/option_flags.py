"""The flags that make up `Options`, for every command that takes them."""

import argparse
from dataclasses import fields
from typing import get_args

from parpm.options import CodeModel, Emit, Level, Options, RelocationModel


def add_option_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("what to produce").add_argument
    add("-O", dest="level", choices=get_args(Level), default="2", help="optimisation level (default: 2)")
    add("--emit", choices=get_args(Emit), default="obj", help="an object, bitcode or textual IR (default: obj)")
    add("--shard-size", type=int, metavar="N", help="instructions in a shard; 1 splits as finely as is correct")
    add("--exact", action="store_true", help="run every IR pass on the whole module; split only code generation")

    add = parser.add_argument_group("target (default: as the module says)").add_argument
    add("--target", dest="triple", metavar="TRIPLE", help="target triple")
    add("--cpu", metavar="NAME", help="processor for every function, or 'native'")
    add("--features", metavar="LIST", help="features to add or remove, like --features=+avx2,-fma")
    add("--relocation-model", choices=get_args(RelocationModel))
    add("--code-model", choices=get_args(CodeModel))
    add(
        "--llvm-arg",
        dest="llvm_args",
        action="append",
        default=[],
        metavar="FLAG",
        help="a flag of opt's or llc's, like --llvm-arg=-function-sections",
    )


def options_from(arguments: argparse.Namespace) -> Options:
    return Options.from_data({field.name: getattr(arguments, field.name) for field in fields(Options)})
