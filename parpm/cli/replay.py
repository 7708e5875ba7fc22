"""`parpm replay`."""

import argparse
import os
import signal
import sys
import traceback
from contextlib import closing
from dataclasses import replace
from typing import Any, NoReturn

from parpm.cli.option_flags import add_plugin_flag
from parpm.errors import Diagnostic, ParpmError, cause_of_exit
from parpm.messages import show_diagnostics, show_failure
from parpm.options import Options
from parpm.results import Input


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "A reproducer holds the plugins' code, and replaying it runs that code.\n"
        "With --plugin, the named plugins run in place of those in the file: use it to try a fix."
    )
    parser.add_argument("reproducer", metavar="FILE", help="the file that a failed compile named")
    add_plugin_flag(parser.add_argument)


def run(arguments: argparse.Namespace) -> int:
    from parpm import packing
    from parpm.passes.reproducers import load_reproducer
    from parpm.plugin_files.bundle import gather

    reproducer = load_reproducer(arguments.reproducer)
    if "inputs" in reproducer:
        return _compile_again(reproducer["inputs"], reproducer["options"], tuple(arguments.plugins or ()))
    if arguments.plugins:
        reproducer["plugins"] = packing.pack(gather(Options(plugins=tuple(arguments.plugins)).plugins))
    # In a child, so that a crash can be reported.
    if (child := os.fork()) == 0:
        _replay_and_exit(reproducer)
    try:
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    except KeyboardInterrupt:
        os.kill(child, signal.SIGKILL)
        raise
    if status not in (0, 1):
        raise ParpmError(f"pass {reproducer['pass']} crashed on {reproducer['place']} ({cause_of_exit(status)})")
    return status


def _compile_again(inputs: list[Input], options: Options, plugins: tuple[str, ...]) -> int:
    import trio

    from parpm.compilation import compile_inputs
    from parpm.mismatches import STRICT
    from parpm_workers.pools.backends import make_pool

    os.environ[STRICT] = "1"
    with closing(make_pool()) as pool:
        result = trio.run(compile_inputs, inputs, replace(options, plugins=plugins or options.plugins), pool)
    show_diagnostics([*result.diagnostics, Diagnostic("note", "the object passed its check")])
    return 0


def _replay_and_exit(reproducer: dict[str, Any]) -> NoReturn:
    import faulthandler

    from parpm.passes.replay import replay

    faulthandler.enable()
    diagnostics: list[Diagnostic] = []
    status = 1
    try:
        replay(reproducer, diagnostics)
        show_diagnostics([*diagnostics, Diagnostic("note", "the passes ran without failing")])
        status = 0
    except ParpmError as error:
        show_diagnostics(diagnostics)
        if error.__cause__ and "slots" in reproducer["segment"]:
            traceback.print_exception(error.__cause__)
        show_failure(error)
    except Exception:
        traceback.print_exc()
    finally:
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(status)
