"""The flags that make up `Options`, for every command that takes them."""

import argparse
from collections.abc import Callable
from dataclasses import fields
from typing import Any, get_args

from parpm.options import CodeModel, DebugLevel, Emit, Level, Options, RelocationModel


def add_option_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("what to produce").add_argument
    add("-O", dest="level", choices=get_args(Level), default="2", help="optimisation level (default: 2)")
    add("--emit", choices=get_args(Emit), default="obj", help="an object, bitcode or textual IR (default: obj)")
    add("--shard-size", type=int, metavar="N", help="instructions in a shard; 1 splits as finely as is correct")
    add("--exact", action="store_true", help="run every IR pass on the whole module; split only code generation")
    add(
        "--growth-limit",
        type=int,
        metavar="N",
        help="inline at most N instructions of single-caller functions into one",
    )
    add("--llvm", metavar="PATH", help="the LLVM to use, as in PARPM_LLVM (default: the one that suits the input)")
    parser.set_defaults(compiler_pipeline=None, verify_input=True)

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

    add = parser.add_argument_group("passes").add_argument
    add("--passes", metavar="TEXT", help="the pipeline, in LLVM's syntax (default: the level's standard one)")
    add_plugin_flag(add)

    add = parser.add_argument_group("seeing what happened").add_argument
    names: dict[str, Any] = {"action": "extend", "default": [], "type": _comma_separated}
    add("--debug-pass", choices=get_args(DebugLevel), help="print the pipeline, the plan, or each run of a pass")
    add("--print-before", metavar="PASSES", help="print the IR before these passes, or 'all'", **names)
    add("--print-after", metavar="PASSES", help="print the IR after these passes, or 'all'", **names)
    add("--print-functions", metavar="NAMES", help="print only these functions", **names)
    add("--verify-each", action="store_true", help="check the IR and the preserved analyses after every pass")
    add("--time-passes", action="store_true", help="print the time that each pass took")
    add("--size-remarks", action="store_true", help="print each change in a function's instruction count")
    add("--record-remarks", metavar="REGEX", help="print the optimisation records of the matching passes, as YAML")
    add("--parts", type=int, metavar="N", help="read a large module in N parts, for a trace that `project` can use")
    add("--reproducer-dir", metavar="DIR", help="where a failed pass's reproducer goes (default: the temporary folder)")


def add_plugin_flag(add: Callable[..., object]) -> None:
    add(
        "--plugin",
        dest="plugins",
        action="append",
        default=[],
        metavar="FILE_OR_MODULE",
        help="load passes from a Python file, a Python module or a native LLVM plugin; repeatable",
    )


def options_from(arguments: argparse.Namespace) -> Options:
    return Options.from_data({field.name: getattr(arguments, field.name) for field in fields(Options)})


def _comma_separated(text: str) -> list[str]:
    return [name for name in map(str.strip, text.split(",")) if name]
