"""A compiler's command, as far as it can be read without starting any program."""

import os

from parpm.frontends.cc.source_size import CPP_SUFFIXES, may_instantiate, reaches
from parpm.frontends.command import Command
from parpm.frontends.ld.command import has_bitcode
from parpm.frontends.refusals import AT_C_LINK, NO_WORK, SEVERAL_STEPS, THIN_LTO, Refusal
from parpm.frontends.response_files import expand
from parpm.frontends.split_policy import Source

TYPE_CHECKING = False
if TYPE_CHECKING:
    from parpm.frontends.step import Step

_SOURCE_SUFFIXES = (".c", ".i", *CPP_SUFFIXES)
_SEARCH_FLAGS = ("-I", "-iquote")
_NAME_AN_OUTPUT = ("-o", "-MF", "-MT", "-MQ", "-MJ")


class Compile(Command):
    role = "compiler"

    def triage(self) -> None:
        words = expand(self.words[1:])
        sources, folders = _sources_and_folders(words)
        # Only the driver knows for sure what a command compiles.
        if not self.settings.changes_code:
            # Before the size, since no lower min_size would have such a file split.
            lto = next(
                (word for word in reversed(words) if word.partition("=")[0] in ("-flto", "-fno-lto")), "-fno-lto"
            )
            if sources and lto == "-flto=thin":
                raise Refusal(THIN_LTO, "-flto=thin leaves optimisation to the linker")
            if "-c" not in words and has_bitcode(words):
                return
            if "-c" not in words:
                compiles = sources and not {"-E", "-M", "-MM", "-fsyntax-only"}.intersection(words)
                raise Refusal(SEVERAL_STEPS if compiles else NO_WORK, "the command has no -c")
            if lto != "-fno-lto":
                raise Refusal(AT_C_LINK, "-flto leaves optimisation to the linker")
            if not sources:
                raise Refusal(NO_WORK, "the command names no C or C++ file")
        levels = [word for word in words if word.startswith(("-O", "--optimize"))]
        self.policy.check_level(levels[-1:] not in ([], ["-O0"]), "-O0 leaves little to run in parallel")
        source = Source(
            lambda size: any(reaches(source, folders, size) for source in sources),
            may_instantiate=lambda: any(map(may_instantiate, sources)),
        )
        self.policy.check_source(source)

    def step(self) -> "Step":
        from parpm.frontends.cc.planning import step_for  # Deferred: a small command needs none of it.

        return step_for(self)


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
