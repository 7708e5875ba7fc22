"""Picks the subcommand, and turns whatever stops it into one message and an exit status."""
# PYTHON_ARGCOMPLETE_OK

import argparse
import gc
import importlib
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from types import SimpleNamespace
from typing import NoReturn

from parpm.cli.streams import prepare_streams
from parpm.cli.tool_words import is_for_another_tool
from parpm.support.diagnostics import show_failure
from parpm.support.errors import ParpmError
from parpm.version import __version__
from parpm_workers.failures import first_cause
from parpm_workers.job import PoolError

# Only the chosen command's module is imported, which keeps small compiles quick.
COMMANDS = {
    "compile": "optimise LLVM IR on every core and write one object",
    "cc": "run a C or C++ compiler, with parpm optimising its large files",
    "ld": "link with lld, with parpm doing its full LTO",
    "cargo": "run cargo, with parpm doing rustc's serial steps",
    "rustc": "run rustc, with parpm doing its fat LTO or its one codegen unit",
    "report": "show what the launcher gained in the builds so far",
    "explain": "show which shards missed the cache in a compile, and why",
    "plan": "show the stages and barriers of a pipeline",
    "passes": "list and describe passes",
    "replay": "run a reproducer of a failed pass",
    "bench": "compare serial and parallel pass walks on a module",
    "project": "project a trace's wall time to other numbers of cores",
    "daemon": "start, stop or query the long-lived compile service",
    "cache": "show or clear the compile cache",
    "toolchain": "install, list, choose or remove an LLVM",
    "doctor": "show the LLVM and the settings in use",
}
_SHELLS = ("bash", "zsh", "fish")
_EXAMPLES = """examples:
  clang -O2 -fPIC -Xclang -disable-llvm-passes -emit-llvm -c big.c -o big.bc
  parpm compile big.bc -o big.o
  parpm compile a.bc b.bc --out-dir objects
  make CC="parpm cc clang"
  parpm COMMAND --help

shell completion:
  eval "$(parpm --completion bash)\""""


def main() -> NoReturn:
    # Importing makes many objects and no garbage.
    gc.set_threshold(100_000)
    prepare_streams()
    try:
        _handle_signals()
        status = _run(sys.argv[1:])
    except BaseException as error:
        status = _report(first_cause(error))
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError as error:
            status = status or _report(error)
    # Tearing the interpreter down takes longer than a small compile, and a thread may still be inside LLVM.
    os._exit(status)


def build_parser(loaded: Sequence[str]) -> argparse.ArgumentParser:
    """A parser that knows the arguments of the `loaded` commands."""
    style = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(
        prog="parpm",
        description="Compile one large LLVM module on every core.",
        epilog=_EXAMPLES,
        formatter_class=style,
    )
    parser.add_argument("--version", action="version", version=f"parpm {__version__}")
    parser.add_argument(
        "--completion", choices=_SHELLS, help="print the code that makes a shell complete parpm's words"
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(
            name, help=summary, description=summary, formatter_class=style, allow_abbrev=False
        )
        if name in loaded:
            module = importlib.import_module(f"parpm.cli.{name}_command")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    return parser


def _run(words: list[str]) -> int:
    wants_shell_code = len(words) == 2 and words[0] == "--completion" and words[1] in _SHELLS
    if "_ARGCOMPLETE" in os.environ or wants_shell_code:
        import argcomplete.shell_integration

        # Only the command being typed is loaded, as when it runs. If a shell is asking, this does not return.
        argcomplete.autocomplete(build_parser(os.environ.get("COMP_LINE", "").split()[1:]))
        print(argcomplete.shell_integration.shellcode(["parpm"], shell=words[1]))
        return 0
    if is_for_another_tool(words):
        # argparse would drop a `--` from the rest.
        return int(importlib.import_module(f"parpm.cli.{words[0]}_command").run(SimpleNamespace(command=words[1:])))
    arguments = build_parser(words[:1]).parse_args(words)
    return int(arguments.run(arguments))


def _handle_signals() -> None:
    if signal.getsignal(signal.SIGINT) is signal.SIG_DFL:
        signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, _interrupt)
    for number in (signal.SIGHUP, signal.SIGQUIT):
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, _interrupt)


def _interrupt(number: int, _: object) -> None:
    """Stop as for Ctrl-C."""
    global _stopped_by
    _stopped_by = number
    handler = signal.getsignal(signal.SIGINT)
    (handler if callable(handler) else signal.default_int_handler)(signal.SIGINT, _)  # type: ignore[arg-type]


_stopped_by: int = signal.SIGINT


def _report(error: BaseException) -> int:
    if isinstance(error, SystemExit):
        return int(error.code or 0)
    if isinstance(error, KeyboardInterrupt):
        return 128 + _stopped_by
    if isinstance(error, BrokenPipeError):
        return 128 + signal.SIGPIPE
    if isinstance(error, MemoryError):
        error = ParpmError("out of memory")
    if isinstance(error, OSError) and error.strerror:
        # Such as a full disk under standard output.
        error = ParpmError(f"{error.filename}: {error.strerror}" if error.filename else error.strerror)
    if not isinstance(error, ParpmError | PoolError):
        raise error
    with suppress(OSError):
        show_failure(error, error.diagnostics if isinstance(error, ParpmError) else ())
    return 1
