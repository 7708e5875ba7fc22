"""One command of a build: clang's front end and then parpm, or else the plain compiler."""

import os
import re
import subprocess
import sys
from contextlib import closing
from pathlib import Path

from parpm.frontends.back_end import BackEnd, complaint, is_shown, step_aside, temporary_folder, toolchain_behind
from parpm.frontends.cc import known_flags as known
from parpm.frontends.cc.compiler_jobs import CompilerJobs, ask_driver
from parpm.frontends.cc.linking import pass_on_lto
from parpm.frontends.cc.own_pipeline import pipeline_of
from parpm.frontends.cc.translation import Translation, translate
from parpm.frontends.cc.triage import reason_to_skip
from parpm.frontends.plain import Unsupported, run_plain
from parpm.frontends.response_files import expand
from parpm.frontends.settings import Settings, load_settings
from parpm.llvm.toolchains.choice import NoToolchain, find_with
from parpm.llvm.toolchains.toolchain import Toolchain
from parpm.llvm.tools import run_tool
from parpm.llvm.versions import NEWEST
from parpm.options import Options
from parpm.results import Input, Result
from parpm.shards.elf import with_group_flags_of
from parpm.support.diagnostics import Diagnostic, show_diagnostics
from parpm.support.errors import ParpmError
from parpm.support.files import check_writable, read_input_file, write_output_file
from parpm.support.plugin_paths import is_native

_OLDEST_CLANG = 14
# Code generation follows the order of each value's uses, so keeping it gives clang's own code.
_EMIT_UNOPTIMISED = ("-emit-llvm-bc", "-emit-llvm-uselists", "-disable-llvm-passes")
# The back end's warnings that clang words itself, with a source line and its own -W flags.
_REWORDED_BY_CLANG = re.compile(
    r'stack frame size \(\d+\) exceeds limit|marked "dontcall-|^<inline asm>:|loop not \w+: the optimizer was unable'
)


def launch(command: list[str]) -> int:
    """The exit status. Does not return if the plain compiler takes over."""
    settings = load_settings()
    if reason := reason_to_skip(command, settings):
        run_plain(command, reason)
    words = expand(command[1:])
    # Asking the driver would use up a response file that is a pipe.
    planned = None if words is None else ask_driver(command)
    if planned and planned.clang_major and planned.failed:
        run_plain(command, "the driver rejects the command")
    if planned and words and not planned.failed:
        pass_on_lto(command, words, planned, settings)
    if planned and not planned.failed and not planned.generates_code:
        run_plain(command, "the command generates no code")
    try:
        if planned is None or words is None:
            raise Unsupported("a response file cannot be read ahead of the compiler")
        translation = _translation(words, planned, settings)
        toolchain = toolchain_behind(translation.front_end[0], planned.clang_major, settings)
        with temporary_folder() as folder, closing(BackEnd(command, settings, toolchain)) as back_end:
            return _compile(command, planned, translation, settings, back_end, Path(folder))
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
        return translation
    if not os.path.isfile(translation.source) or translation.source == "-":
        raise Unsupported("the source can be read only once")
    if translation.level == "0" or not translation.triple.startswith(("x86_64", "aarch64")):
        raise Unsupported(f"parpm does not speed up -O{translation.level} for {translation.triple}")
    return translation


def _compile(
    command: list[str],
    planned: CompilerJobs,
    translation: Translation,
    settings: Settings,
    back_end: BackEnd,
    folder: Path,
) -> int:
    try:
        check_writable(translation.output)
    except ParpmError as error:
        raise Unsupported(str(error)) from None
    bitcode, options = folder / "input.bc", _options(planned, translation, settings, back_end.toolchain)
    objcopy = translation.debug_compression and _objcopy(translation.debug_compression, back_end.toolchain)
    front_end = _run_clang(command, translation.command(str(bitcode), *_EMIT_UNOPTIMISED))
    if not settings.changes_code:
        # Some errors come only from writing bitcode, so the plain compiler has the last word.
        if front_end.returncode:
            raise Unsupported("the front end failed")
        if bitcode.stat().st_size < settings.min_size:
            raise Unsupported("the module is small")
    if front_end.returncode:
        return _relay(planned, front_end)

    source = Input(translation.source, read_input_file(bitcode))
    result = back_end.compile(source, options)
    if obstacle := complaint(result):
        if not settings.changes_code:
            raise obstacle
        if os.path.isfile(translation.source) and any(_REWORDED_BY_CLANG.search(d.message) for d in result.diagnostics):
            # Only for its words and its verdict: the object is still the one that the plugins worked on.
            front_end = _run_clang(command, translation.command(str(folder / "plain.o"), "-emit-obj"))
    if status := _relay(planned, front_end):
        return status
    if not isinstance(result, Result):
        raise result
    show_diagnostics(said for said in result.diagnostics if _is_shown(said))
    output = result.output
    if objcopy:
        compressed = run_tool(objcopy, f"--compress-debug-sections={translation.debug_compression}", "-", given=output)
        # It takes a group with a local signature for one that must not be a comdat.
        output = with_group_flags_of(output, compressed)
    write_output_file(translation.output, output)
    back_end.report(result, "compiled")
    return 0


def _run_clang(command: list[str], job: list[str]) -> subprocess.CompletedProcess[bytes]:
    """Its messages are held back, since the plain compiler may yet run and repeat them."""
    # The driver would have asked for colour, had it seen the terminal.
    colour = sys.stderr.isatty() and os.environ.get("TERM", "dumb") != "dumb" and not os.environ.get("NO_COLOR")
    if colour and not any("color" in word for word in command if word.startswith("-f")):
        job = [*job[:2], "-fcolor-diagnostics", *job[2:]]
    try:
        return subprocess.run(job, capture_output=True, close_fds=False)
    except OSError as error:
        raise Unsupported(f"cannot run {job[0]}: {error.strerror}") from error


def _relay(planned: CompilerJobs, run: subprocess.CompletedProcess[bytes]) -> int:
    sys.stdout.buffer.write(run.stdout)
    sys.stderr.buffer.write(planned.diagnostics + run.stderr)
    sys.stderr.buffer.flush()
    return 128 - run.returncode if run.returncode < 0 else run.returncode


def _options(planned: CompilerJobs, translation: Translation, settings: Settings, toolchain: Toolchain) -> Options:
    # Another version's passes may not exist in this one, and a native plugin adds to the pipeline that `opt` builds.
    is_usable = planned.clang_major == toolchain.major and not any(map(is_native, settings.plugins))
    printed = (
        pipeline_of(translation.front_end[0], translation.pipeline_flags, toolchain.stamps()) if is_usable else None
    )
    return translation.options(printed, own_pipeline=bool(settings.passes))


def _objcopy(method: str, first_choice: Toolchain) -> Path:
    def compresses(each: Toolchain) -> bool:
        return bool(each.find_tool("llvm-objcopy")) and not (each.is_rusts and method == "zstd")

    try:
        return (first_choice if compresses(first_choice) else find_with(compresses)).tool("llvm-objcopy")
    except NoToolchain:
        raise Unsupported(
            f"-gz needs an llvm-objcopy with {method}, as in Debian's llvm-{first_choice.major}"
        ) from None


def _is_shown(said: Diagnostic) -> bool:
    return is_shown(said) and (said.severity in ("note", "output") or not _REWORDED_BY_CLANG.search(said.message))
