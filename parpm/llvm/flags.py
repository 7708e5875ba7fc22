"""A target, and how to read the LLVM flags that make it up."""

from collections.abc import Sequence
from typing import TypedDict

# A printed pipeline does not say whether it unrolls. A threshold of 0 would also stop the loops that ask for it.
NO_UNROLLING = (
    *("-interleave-loops=false", "-unroll-threshold-default=1", "-unroll-threshold-aggressive=1"),
    *("-unroll-allow-partial=false", "-unroll-runtime=false", "-unroll-peel-max-count=0"),
)


class Target(TypedDict):
    """All that LLVM needs to know, besides the IR, to optimise and generate code."""

    triple: str
    codegen_level: int
    flags: list[str]


def name_of(flag: str) -> str:
    return flag.lstrip("-").partition("=")[0]


def flag_value(flags: Sequence[str], name: str) -> str | None:
    """Return the flag's last value, as LLVM does. It is empty for a flag without a value."""
    return next((flag.partition("=")[2] for flag in reversed(flags) if name_of(flag) == name), None)


def is_turned_off(flags: Sequence[str], name: str) -> bool:
    return flag_value(flags, name) in ("0", "false", "False", "FALSE")
