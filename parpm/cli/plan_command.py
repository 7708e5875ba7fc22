"""`parpm plan`."""

import argparse
import json

from parpm.cli.option_flags import add_option_flags, options_from
from parpm.driver.variants import toolchain_for
from parpm.llvm.library_facts import default_triple
from parpm.llvm.process_state import llvm_flags
from parpm.llvm.toolchains.in_use import use_in_this_process
from parpm.passes.planner import make_plan
from parpm.passes.python.loading import load_here
from parpm.plan.departures import Traits
from parpm.plan.description import as_text, departures_as_text, describe
from parpm.support.diagnostics import Diagnostic, show_diagnostics


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "examples:\n  parpm plan -O3\n  parpm plan --plugin loop_profile.py --passes loop-profile"
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help="print the plan as JSON")
    form.add_argument("--arguments", action="store_true", help="print only text that --passes accepts back")
    add_option_flags(parser)


def run(arguments: argparse.Namespace) -> int:
    options = options_from(arguments)
    use_in_this_process(toolchain_for([], options))
    triple = options.triple or default_triple()
    with llvm_flags():
        plan = make_plan(options, Traits(triple), load_here(options.plugins))
    show_diagnostics(Diagnostic("note", note) for note in plan.notes)
    show_diagnostics(Diagnostic("warning", warning) for warning in plan.warnings)
    description = describe(plan.steps, plan.arguments, plan.registry)
    if arguments.arguments:
        print(plan.arguments)
    elif arguments.json:
        print(json.dumps(description, indent=2))
    else:
        print(as_text(description) + departures_as_text(), end="")
    return 0
