"""Asks clang's driver what a command does, and refuses it unless parpm can do all of that."""

import os

from parpm.frontends.cc import known_flags as known
from parpm.frontends.cc.compiler_jobs import CompilerJobs, ask_driver
from parpm.frontends.cc.linking import pass_on_lto
from parpm.frontends.cc.step import CompileStep
from parpm.frontends.cc.translation import Translation, translate
from parpm.frontends.command import Command
from parpm.frontends.refusals import NO_WORK, OPTION, SEVERAL_STEPS, TARGET, TOOLCHAIN, UNREADABLE, Refusal
from parpm.frontends.response_files import expand
from parpm.llvm.versions import NEWEST

_OLDEST_CLANG = 14


def step_for(command: Command) -> CompileStep:
    words, planned = expand(command.words[1:]), ask_driver(command.words)
    if planned.clang_major and planned.failed:
        raise Refusal(NO_WORK, "the driver rejects the command")
    if not planned.failed:
        pass_on_lto(command, words, planned)
        if not planned.generates_code:
            raise Refusal(NO_WORK, "the command generates no code")
    return CompileStep(command.settings, planned, _translation(command, words, planned))


def _translation(command: Command, words: list[str], planned: CompilerJobs) -> Translation:
    if planned.clang_major is None:
        raise Refusal(TOOLCHAIN, "the compiler is not clang")
    if not _OLDEST_CLANG <= planned.clang_major <= NEWEST:
        raise Refusal(TOOLCHAIN, f"parpm reads clang {_OLDEST_CLANG} to {NEWEST}, not {planned.clang_major}")
    if len(planned.jobs) != 1:
        raise Refusal(SEVERAL_STEPS, "the command has several steps, such as compiling and linking")
    for word in (*words, *filter(os.environ.__contains__, known.DRIVER_ONLY_VARIABLES)):
        if word.startswith((*known.DRIVER_ONLY_PREFIXES, *known.DRIVER_ONLY_VARIABLES)):
            raise Refusal(OPTION, f"{word} is the driver's own work")
    translation = translate(planned.jobs[0])
    command.policy.check_level(translation.level != "0", "-O0 leaves little to run in parallel")
    if command.settings.changes_code:
        if translation.remarks.are_wanted:
            raise Refusal(OPTION, "only clang's own passes give clang's remarks")
    elif not os.path.isfile(translation.source) or translation.source == "-":
        raise Refusal(UNREADABLE, "the source can be read only once")
    elif not translation.triple.startswith(("x86_64", "aarch64")):
        raise Refusal(TARGET, f"parpm does not speed up code for {translation.triple}")
    return translation
