"""`parpm replay`."""

import argparse
import faulthandler
import os
import signal
import sys
import traceback
from contextlib import closing
from dataclasses import replace
from typing import NoReturn

from parpm.cli.option_flags import add_plugin_flag
from parpm.driver.compilation import compile_now
from parpm.driver.pools import open_pool
from parpm.driver.variants import toolchain_for
from parpm.llvm.toolchains.choice import choose_toolchain
from parpm.llvm.toolchains.in_use import use_in_this_process
from parpm.options import Options
from parpm.passes.bundle import gather
from parpm.passes.reproducers import FailedSplit, Rerun, load_reproducer
from parpm.passes.rerun import run_again
from parpm.support.diagnostics import Diagnostic, show_diagnostics, show_failure
from parpm.support.errors import ParpmError
from parpm.support.inputs import Input
from parpm.support.orphans import end_with
from parpm.support.settings import variable_for
from parpm_workers import packing
from parpm_workers.failures import cause_of_exit


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "A reproducer holds the plugins' code, and replaying it runs that code.\n"
        "With --plugin, the named plugins run in place of those in the file: use it to try a fix."
    )
    parser.add_argument("reproducer", metavar="FILE", help="the file that a failed compile named")
    add_plugin_flag(parser.add_argument)


def run(arguments: argparse.Namespace) -> int:
    failed, plugins = load_reproducer(arguments.reproducer), Options(plugins=tuple(arguments.plugins)).plugins
    if isinstance(failed, FailedSplit):
        return _compile_again(failed.inputs, replace(failed.options, plugins=plugins or failed.options.plugins))
    rerun = failed.rerun._replace(plugins=packing.pack(gather(plugins))) if plugins else failed.rerun
    has_native = bool(rerun.group.libraries)
    use_in_this_process(choose_toolchain(failed.llvm_major, native_plugins=has_native, download=True))
    # In a child, so that a crash can be reported.
    parent = os.getpid()
    if (child := os.fork()) == 0:
        end_with(parent, signal.SIGKILL)
        _replay_and_exit(rerun)
    try:
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    except KeyboardInterrupt:
        os.kill(child, signal.SIGKILL)
        raise
    if status not in (0, 1):
        raise ParpmError(f"pass {failed.name} crashed on {failed.place} ({cause_of_exit(status)})")
    return status


def _compile_again(inputs: list[Input], options: Options) -> int:
    os.environ[variable_for("strict")] = "1"
    with closing(open_pool(toolchain=toolchain_for(inputs, options, download=True))) as pool:
        result = compile_now(inputs, options, pool, cache=False)
    show_diagnostics([*result.diagnostics, Diagnostic("note", "the object passed its check")])
    return 0


def _replay_and_exit(rerun: Rerun) -> NoReturn:
    faulthandler.enable()
    diagnostics: list[Diagnostic] = []
    status = 1
    try:
        run_again(rerun, diagnostics)
        show_diagnostics([*diagnostics, Diagnostic("note", "the passes ran without failing")])
        status = 0
    except ParpmError as error:
        show_diagnostics(diagnostics)
        if error.__cause__ and rerun.group.slots:
            traceback.print_exception(error.__cause__)
        show_failure(error, error.diagnostics)
    except Exception:
        traceback.print_exc()
    finally:
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(status)
