"""Decides which way one command of a build goes: through clang's front end and parpm, or to the plain compiler."""

import os
from contextlib import closing

from parpm.frontends.back_end import BackEnd, step_aside, temporary_folder, toolchain_behind
from parpm.frontends.cc import known_flags as known
from parpm.frontends.cc.compiler_jobs import CompilerJobs, ask_driver
from parpm.frontends.cc.linking import pass_on_lto
from parpm.frontends.cc.one_file import OneFile
from parpm.frontends.cc.translation import Translation, translate
from parpm.frontends.cc.triage import reason_to_skip
from parpm.frontends.plain import Unsupported, run_plain
from parpm.frontends.response_files import expand
from parpm.frontends.settings import Settings, load_settings
from parpm.llvm.versions import NEWEST

_OLDEST_CLANG = 14


def launch(command: list[str]) -> int:
    """The exit status. Does not return if the plain compiler takes over."""
    settings = load_settings()
    if reason := reason_to_skip(command, settings):
        run_plain(command, reason, settings)
    words = expand(command[1:])
    # Asking the driver would use up a response file that is a pipe.
    planned = None if words is None else ask_driver(command)
    if planned and planned.clang_major and planned.failed:
        run_plain(command, "the driver rejects the command", settings)
    if planned and words and not planned.failed:
        pass_on_lto(command, words, planned, settings)
    if planned and not planned.failed and not planned.generates_code:
        run_plain(command, "the command generates no code", settings)
    try:
        if planned is None or words is None:
            raise Unsupported("a response file cannot be read ahead of the compiler")
        translation = _translation(words, planned, settings)
        toolchain = toolchain_behind(translation.front_end[0], planned.clang_major, settings)
        with temporary_folder() as folder, closing(BackEnd(command, settings, toolchain)) as back_end:
            return OneFile(command, planned, translation, back_end, folder).compile()
    except Unsupported as obstacle:
        step_aside(command, settings, obstacle)


def _translation(words: list[str], planned: CompilerJobs, settings: Settings) -> Translation:
    if planned.clang_major is None:
        raise Unsupported("the compiler is not clang")
    if not _OLDEST_CLANG <= planned.clang_major <= NEWEST:
        raise Unsupported(f"parpm reads clang {_OLDEST_CLANG} to {NEWEST}, not {planned.clang_major}")
    if len(planned.jobs) != 1:
        raise Unsupported("the command has several steps, such as compiling and linking")
    for word in (*words, *filter(os.environ.__contains__, known.DRIVER_ONLY_VARIABLES)):
        if word.startswith((*known.DRIVER_ONLY_PREFIXES, *known.DRIVER_ONLY_VARIABLES)):
            raise Unsupported(f"{word} is the driver's own work")
    translation = translate(planned.jobs[0])
    if settings.changes_code:
        if translation.remarks.are_wanted:
            raise Unsupported("only clang's own passes give clang's remarks")
        return translation
    if not os.path.isfile(translation.source) or translation.source == "-":
        raise Unsupported("the source can be read only once")
    if translation.level == "0" or not translation.triple.startswith(("x86_64", "aarch64")):
        raise Unsupported(f"parpm does not speed up -O{translation.level} for {translation.triple}")
    return translation
