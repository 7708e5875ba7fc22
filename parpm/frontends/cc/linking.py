"""Sends the work of a full-LTO command to `ld.parpm`, the one place that takes a link apart."""

import os
import re

from parpm.frontends.back_end import step_aside
from parpm.frontends.cc.compiler_jobs import CompilerJobs
from parpm.frontends.ld.triage import has_bitcode
from parpm.frontends.plain import Unsupported, replace_process, run_plain
from parpm.frontends.scripts import installed_script
from parpm.frontends.settings import Settings

_OWN_LINKER = "ld.parpm"
_LLD = re.compile(r"(.*-)?(ld\.)?lld(-\d+)?")


def pass_on_lto(command: list[str], words: list[str], planned: CompilerJobs, settings: Settings) -> None:
    """Returns only if the command has nothing to do with full LTO, or also generates code itself."""
    if not planned.clang_major or not planned.leaves_all_to_full_lto:
        return
    if planned.linker is None:
        if planned.generates_code:
            run_plain(command, "-flto leaves optimisation to the linker", settings)
        return
    if os.path.basename(planned.linker) == _OWN_LINKER:
        replace_process(command, "compiler")
    is_lld = _LLD.fullmatch(os.path.basename(os.path.realpath(planned.linker)))
    # Plugins must also reach bitcode that only an archive holds.
    if not (has_bitcode(planned.jobs[-1]) or (is_lld and settings.changes_code)):
        return
    if not is_lld:
        step_aside(command, settings, Unsupported("the linker is not lld; add -fuse-ld=lld"))
    if (own := installed_script(_OWN_LINKER)) is None or "--" in words:
        step_aside(command, settings, Unsupported(f"clang cannot be made to run {_OWN_LINKER}"))
    os.environ["PARPM_LINKER"] = planned.linker
    replace_process([*command, f"--ld-path={own}"], "compiler")
