"""Hands a command that parpm cannot speed up to its tool, before the command line is imported."""

from parpm.frontends.driver import refuse_early


def hand_over_small_work(tool: str, words: list[str]) -> None:
    """Only that tool's front end is imported."""
    if tool == "cc":
        from parpm.frontends.cc.command import Compile

        refuse_early(Compile, words)
    elif tool == "ld":
        from parpm.frontends.ld.command import Link

        refuse_early(Link, words)
    elif tool == "rustc":
        from parpm.frontends.rustc.command import RustcCall

        refuse_early(RustcCall, words)
