"""Finds the wrapper that cargo would run rustc through."""

import os
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise, takewhile
from pathlib import Path
from typing import Any


def users_wrapper(arguments: list[str]) -> str | None:
    """`arguments` are cargo's. A file that cannot be read is left for cargo to report."""
    if "RUSTC_WRAPPER" in os.environ:
        return os.environ["RUSTC_WRAPPER"]
    for table, base in _tables(arguments):
        build = table.get("build")
        if isinstance(build, dict) and isinstance(wrapper := build.get("rustc-wrapper"), str):
            return str(base / wrapper) if "/" in wrapper else wrapper
    return None


def _tables(arguments: list[str]) -> Iterator[tuple[dict[str, Any], Path]]:
    """cargo's configuration tables in order of precedence, each with the folder that its paths start from."""
    here, own = Path.cwd(), list(takewhile(lambda word: word != "--", arguments))
    given = [
        word.removeprefix("--config=")
        for before, word in pairwise(["", *own])
        if before == "--config" or word.startswith("--config=")
    ]
    for text in reversed(given):
        if os.path.isfile(text):
            yield from _in_file(here / text, set())
        with suppress(ValueError):
            yield tomllib.loads(text), here
    if "CARGO_BUILD_RUSTC_WRAPPER" in os.environ:
        yield {"build": {"rustc-wrapper": os.environ["CARGO_BUILD_RUSTC_WRAPPER"]}}, here
    home = here / (os.environ.get("CARGO_HOME") or os.path.expanduser("~/.cargo"))
    for folder in (*(each / ".cargo" for each in (here, *here.parents)), home):
        yield from _in_file(folder / ("config" if os.path.exists(folder / "config") else "config.toml"), set())


def _in_file(path: Path, seen: set[str]) -> Iterator[tuple[dict[str, Any], Path]]:
    if (real := os.path.realpath(path)) in seen:
        return
    seen.add(real)
    with suppress(OSError, ValueError, TypeError, KeyError):
        table = tomllib.loads(path.read_text("utf-8-sig"))
        yield table, path.parent.parent
        for included in reversed(table.get("include", [])):
            yield from _in_file(path.parent / (included if isinstance(included, str) else included["path"]), seen)
