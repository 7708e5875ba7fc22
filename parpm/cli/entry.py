"""The entry points of the installed commands. Small work reaches its tool before the command line is imported."""

import _signal  # type: ignore[import-not-found]
import sys


def main() -> None:
    """`parpm`."""
    # Until the command line is ready for it, Ctrl-C ends the process at once, and with no traceback.
    if _signal.getsignal(_signal.SIGINT) is _signal.default_int_handler:
        _signal.signal(_signal.SIGINT, _signal.SIG_DFL)
    # If a parent has left it ignored, every child seems to succeed.
    _signal.signal(_signal.SIGCHLD, _signal.SIG_DFL)
    from parpm.cli.tool_words import is_for_another_tool

    if is_for_another_tool(sys.argv[1:]):
        from parpm.cli.small_work import hand_over_small_work

        hand_over_small_work(sys.argv[1], sys.argv[2:])
    from parpm.cli import main as command_line

    command_line.main()


def launcher() -> None:
    """`parpm-cc`, for tools that want the launcher as one word."""
    sys.argv.insert(1, "cc")
    main()


def rustc_wrapper() -> None:
    """`parpm-rustc`, for RUSTC_WRAPPER."""
    sys.argv.insert(1, "rustc")
    main()


def linker() -> None:
    """`ld.parpm`, which `-fuse-ld=parpm` runs."""
    sys.argv.insert(1, "ld")
    main()
