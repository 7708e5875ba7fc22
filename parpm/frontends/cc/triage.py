"""Picks out, without starting any program, the commands that parpm cannot speed up."""

import os

from parpm.frontends.cc.source_size import CPP_SUFFIXES, may_instantiate, reaches
from parpm.frontends.history import last_cost
from parpm.frontends.ld.triage import has_bitcode
from parpm.frontends.response_files import expand
from parpm.frontends.settings import Settings

_SOURCE_SUFFIXES = (".c", ".i", *CPP_SUFFIXES)
_SEARCH_FLAGS = ("-I", "-iquote")
_NAME_AN_OUTPUT = ("-o", "-MF", "-MT", "-MQ", "-MJ")
# Seconds on one core. Looking at a module that turns out small costs about a tenth of that.
_WORTH_A_LOOK = 1.5
# Splitting templates takes up to half as much processor time again, and C about a tenth.
_CPP_AMALGAMATION = 16


def reason_to_skip(command: list[str], settings: Settings) -> str | None:
    """Why the plain compiler should run, or None to ask the driver. A wrong guess costs time and nothing else."""
    if settings.changes_code:
        return None
    words = expand(command[1:])
    if words is None:
        return "a response file cannot be read ahead of the compiler"
    if "-c" not in words:
        return None if has_bitcode(words) else "the command has no -c"
    if "-flto" in words and "-fno-lto" not in words:
        return "-flto leaves optimisation to the linker"
    levels = [word for word in words if word.startswith(("-O", "--optimize"))]
    if levels[-1:] in ([], ["-O0"]):
        return "-O0 leaves little to run in parallel"

    sources, folders = _sources_and_folders(words)
    if not sources:
        return "the command names no C or C++ file"
    if any(reaches(source, folders, settings.min_size) for source in sources):
        return None
    if cost := _last_cost(command, settings):
        return None if cost[1] or cost[0] >= _WORTH_A_LOOK else "it was quick last time"
    return None if any(map(may_instantiate, sources)) else "the source is small"


def outlasts_the_build(command: list[str], settings: Settings) -> bool:
    """Whether to split it even while the cores are full, since they are likely to come free before it ends."""
    sources, folders = _sources_and_folders(expand(command[1:]) or [])
    factors = {source: _CPP_AMALGAMATION if source.endswith(CPP_SUFFIXES) else 1 for source in sources}
    return any(reaches(source, folders, settings.min_size * factor) for source, factor in factors.items())


def is_likely_large(command: list[str], settings: Settings) -> bool:
    if cost := _last_cost(command, settings):
        return cost[1]
    sources, folders = _sources_and_folders(expand(command[1:]) or [])
    return any(reaches(source, folders, settings.min_size) for source in sources)


def _last_cost(command: list[str], settings: Settings) -> tuple[float, bool] | None:
    return last_cost(command) if settings.history and not settings.reproducible else None


def _sources_and_folders(words: list[str]) -> tuple[list[str], list[str]]:
    any_suffix = any(word.startswith("-x") for word in words)
    sources, folders = [], []
    rest = iter(words)
    for word in rest:
        if word in _NAME_AN_OUTPUT:
            next(rest, None)
        elif word.startswith(_SEARCH_FLAGS):
            folders.append(word.removeprefix("-I" if word[1] == "I" else "-iquote") or next(rest, ""))
        elif not word.startswith("-") and (any_suffix or word.endswith(_SOURCE_SUFFIXES)) and os.path.isfile(word):
            sources.append(word)
    return sources, folders
