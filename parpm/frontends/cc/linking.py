"""Sends the work of a full-LTO command to `ld.parpm`, the one place that takes a link apart."""

import os
import re

from parpm.frontends.cc.compiler_jobs import CompilerJobs
from parpm.frontends.command import Command
from parpm.frontends.ld.command import has_bitcode
from parpm.frontends.refusals import AT_C_LINK, OTHER_LINKER, TOOLCHAIN, Refusal
from parpm.frontends.scripts import installed_script
from parpm.frontends.stock import replace_process
from parpm.support.settings import variable_for

_OWN_LINKER = "ld.parpm"
_LLD = re.compile(r"(.*-)?(ld\.)?lld(-\d+)?")


def pass_on_lto(command: Command, words: list[str], planned: CompilerJobs) -> None:
    """Returns only if the command has nothing to do with full LTO, or also generates code itself."""
    if not planned.clang_major or not planned.leaves_all_to_full_lto:
        return
    if planned.linker is None:
        if planned.generates_code:
            raise Refusal(AT_C_LINK, "-flto leaves optimisation to the linker")
        return
    if os.path.basename(planned.linker) == _OWN_LINKER:
        replace_process(command.words, command.role)
    is_lld = _LLD.fullmatch(os.path.basename(os.path.realpath(planned.linker)))
    # Plugins must also reach bitcode that only an archive holds.
    if not (has_bitcode(planned.jobs[-1]) or (is_lld and command.settings.changes_code)):
        return
    if not is_lld:
        raise Refusal(OTHER_LINKER, "the linker is not lld; add -fuse-ld=lld")
    if (own := installed_script(_OWN_LINKER)) is None or "--" in words:
        raise Refusal(TOOLCHAIN, f"clang cannot be made to run {_OWN_LINKER}")
    os.environ[variable_for("linker")] = planned.linker
    replace_process([*command.words, f"--ld-path={own}"], command.role)
