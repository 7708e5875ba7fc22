"""`parpm passes`."""

import argparse

from parpm.cli.option_flags import add_plugin_flag
from parpm.driver.variants import toolchain_for
from parpm.llvm.process_state import llvm_flags
from parpm.llvm.toolchains.in_use import use_in_this_process
from parpm.options import Options
from parpm.passes.python.loading import load_here
from parpm.passes.reference import entries
from parpm.plan.suggestions import suggestion
from parpm.support.errors import ParpmError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "examples:\n  parpm passes licm\n  parpm passes --plugin insert_asm.py insert-asm"
    parser.add_argument("name", nargs="?", metavar="NAME", help="a pass, pipeline or analysis to describe")
    add_plugin_flag(parser.add_argument)


def run(arguments: argparse.Namespace) -> int:
    options = Options(plugins=tuple(arguments.plugins))
    use_in_this_process(toolchain_for([], options))
    with llvm_flags():
        known = entries(load_here(options.plugins), arguments.name)
    if arguments.name is None:
        for entry in known:
            print(f"{entry.name:39} {entry.kind:24} {entry.summary}".rstrip())
        return 0
    found = [entry for entry in known if entry.name == arguments.name]
    if not found:
        hint = suggestion(arguments.name, (entry.name for entry in known))
        raise ParpmError(f"no pass, pipeline or analysis is called {arguments.name!r}.{hint}")
    for entry in found:
        print(f"{entry.name}: {entry.kind}")
        for line in (*entry.text.splitlines(), *(f"{label}: {value}" for label, value in entry.facts if value)):
            print(f"  {line}".rstrip())
    return 0
