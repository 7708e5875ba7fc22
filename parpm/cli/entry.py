"""The entry points of the installed commands. A small file reaches its compiler before the command line is imported."""

import sys

from parpm.frontends.cc.plain import run_plain
from parpm.frontends.cc.settings import load_settings
from parpm.frontends.cc.triage import reason_to_skip


def main() -> None:
    """`parpm`."""
    if sys.argv[1:2] == ["cc"] and sys.argv[2:3] and not sys.argv[2].startswith("-"):
        _hand_over_small_work(sys.argv[2:])

    from parpm.cli import main as command_line

    command_line.main()


def launcher() -> None:
    """`parpm-cc`, for tools that want the launcher as one word."""
    sys.argv.insert(1, "cc")
    main()


def _hand_over_small_work(command: list[str]) -> None:
    try:
        if reason := reason_to_skip(command, load_settings()):
            run_plain(command, reason)
    except KeyboardInterrupt:
        sys.exit(130)
    except Exception:  # `parpm cc` repeats these steps, and reports their failure.
        return
