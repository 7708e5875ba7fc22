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
    if settings.min_size and settings.history and (cost := last_cost(command)):
        return None if cost[1] or cost[0] >= _WORTH_A_LOOK else "it was quick last time"
    if any(reaches(source, folders, settings.min_size) or may_instantiate(source) for source in sources):
        return None
    return "the source is small"


def is_surely_large(command: list[str], settings: Settings) -> bool:
    """Whether to start workers while the front end runs."""
    if settings.history and (cost := last_cost(command)):
        return cost[1]
    sources, folders = _sources_and_folders(command[1:])
    return any(reaches(source, folders, settings.min_size) for source in sources)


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
