"""The entry points of the installed commands. Small work reaches its tool before the command line is imported."""

import sys

from parpm.cli.tool_words import is_for_another_tool
from parpm.frontends.cc import triage as compiles
from parpm.frontends.ld import triage as links
from parpm.frontends.plain import Unsupported, run_plain
from parpm.frontends.settings import load_settings


def main() -> None:
    """`parpm`."""
    if is_for_another_tool(sys.argv[1:]):
        _hand_over_small_work(sys.argv[1], sys.argv[2:])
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


def _hand_over_small_work(tool: str, words: list[str]) -> None:
    try:
        settings = load_settings()
        if tool == "cc" and (reason := compiles.reason_to_skip(words, settings)):
            run_plain(words, reason)
        if tool == "ld" and (reason := links.reason_to_skip(words, settings)):
            from parpm.frontends.ld.lld import find_lld

            run_plain([find_lld(words, settings), *words], reason, "linker")
        if tool == "rustc":
            from parpm.frontends.rustc.invocation import Invocation
            from parpm.frontends.rustc.plain_rustc import run_plain_rustc

            try:
                Invocation(words[1:], settings.min_size)
            except Unsupported as obstacle:
                run_plain_rustc(words, obstacle, settings)
    except KeyboardInterrupt:
        sys.exit(130)
    except Exception:  # The command repeats these steps, and reports their failure.
        return
