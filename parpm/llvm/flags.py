"""Reads a list of LLVM's command-line flags."""

from collections.abc import Sequence


def flag_value(flags: Sequence[str], name: str) -> str | None:
    """The last one given, as in LLVM. Empty for a flag without a value."""
    given = (flag.lstrip("-").partition("=") for flag in reversed(flags))
    return next((value for flag, _, value in given if flag == name), None)


def is_turned_off(flags: Sequence[str], name: str) -> bool:
    return flag_value(flags, name) in ("0", "false", "False", "FALSE")
