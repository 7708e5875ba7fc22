"""Hands a command that parpm cannot speed up to its tool, before the command line is imported."""

from parpm.frontends.cc import triage as compiles
from parpm.frontends.ld import triage as links
from parpm.frontends.plain import Unsupported, run_plain
from parpm.frontends.settings import load_settings


def hand_over_small_work(tool: str, words: list[str]) -> None:
    try:
        settings = load_settings()
        if tool == "cc" and (reason := compiles.reason_to_skip(words, settings)):
            run_plain(words, reason, settings)
        if tool == "ld" and (reason := links.reason_to_skip(words, settings)):
            from parpm.frontends.ld.lld import find_lld

            run_plain([find_lld(words, settings), *words], reason, settings, "linker")
        if tool == "rustc":
            from parpm.frontends.rustc.invocation import Invocation
            from parpm.frontends.rustc.plain_rustc import run_plain_rustc

            try:
                Invocation(words[1:], settings.min_size)
            except Unsupported as obstacle:
                run_plain_rustc(words, obstacle, settings)
    except Exception:  # The command repeats these steps, and reports their failure.
        return
