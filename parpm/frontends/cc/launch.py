"""One command of a build: clang's front end and then parpm, or else the plain compiler."""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from parpm.frontends.cc import known_flags as known
from parpm.frontends.cc.back_end import compress_debug_sections, options_for, run_back_end
from parpm.frontends.cc.compiler_jobs import CompilerJobs, ask_driver
from parpm.frontends.cc.plain import log_decision, run_plain
from parpm.frontends.cc.response_files import expand
from parpm.frontends.cc.settings import Settings, load_settings
from parpm.frontends.cc.translation import Translation, Unsupported, translate
from parpm.frontends.cc.triage import reason_to_skip
from parpm.llvm.toolchain import LLVM_MAJOR
from parpm.results import Input, Result
from parpm.support.diagnostics import ONE_CORE, Diagnostic, show_diagnostics
from parpm.support.errors import ParpmError
from parpm.support.files import check_writable, read_input_file, write_output_file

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
    if planned and not planned.failed and not planned.generates_code:
        run_plain(command, "the command generates no code")
    try:
        if planned is None or words is None:
            raise Unsupported("a response file cannot be read ahead of the compiler")
        translation = _translation(words, planned, settings)
        with _temporary_folder() as folder:
            return _compile(command, planned, translation, settings, Path(folder))
    except Unsupported as obstacle:
        if settings.changes_code:
            raise ParpmError(
                f"cannot apply the plugins, passes or LLVM options that were asked for: {obstacle}"
            ) from None
        run_plain(command, str(obstacle))


def _translation(words: list[str], planned: CompilerJobs, settings: Settings) -> Translation:
    if planned.clang_major is None:
        raise Unsupported("the compiler is not clang")
    if not _OLDEST_CLANG <= planned.clang_major <= LLVM_MAJOR:
        raise Unsupported(f"parpm reads clang {_OLDEST_CLANG} to {LLVM_MAJOR}, not {planned.clang_major}")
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
    command: list[str], planned: CompilerJobs, translation: Translation, settings: Settings, folder: Path
) -> int:
    try:
        check_writable(translation.output)
    except ParpmError as error:
        raise Unsupported(str(error)) from None
    bitcode = folder / "input.bc"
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
    result = run_back_end(command, source, options_for(translation, settings), settings)
    complaints = [said for said in result.diagnostics if _is_complaint(said)]
    failure = result if isinstance(result, ParpmError) else None
    if failure or complaints:
        if not settings.changes_code:
            first_line = str(failure or complaints[0].message).partition("\n")[0]
            raise Unsupported(f"the back end said: {first_line}")
        if os.path.isfile(translation.source) and any(_REWORDED_BY_CLANG.search(said.message) for said in complaints):
            # Only for its words and its verdict: the object is still the one that the plugins worked on.
            front_end = _run_clang(command, translation.command(str(folder / "plain.o"), "-emit-obj"))
    if status := _relay(planned, front_end):
        return status
    if not isinstance(result, Result):
        raise result
    show_diagnostics(said for said in result.diagnostics if _is_shown(said))
    output = result.output
    if translation.debug_compression:
        output = compress_debug_sections(output, translation.debug_compression)
    write_output_file(translation.output, output)
    shards = result.stats["shards"]
    log_decision(command, f"compiled ({shards} shards)" if shards > 1 else "compiled (in one piece)")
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


def _is_complaint(said: Diagnostic) -> bool:
    """Whether clang might have had something to say too. Notes, and warnings of a way out, are parpm's own."""
    is_own = said.message.endswith("compiling without it") or said.message.startswith(ONE_CORE)
    return said.severity != "note" and not is_own


def _is_shown(said: Diagnostic) -> bool:
    if said.severity == "note":
        return not said.message.startswith(ONE_CORE)
    return said.severity == "output" or not _REWORDED_BY_CLANG.search(said.message)


def _temporary_folder() -> tempfile.TemporaryDirectory[str]:
    try:
        return tempfile.TemporaryDirectory(prefix="parpm-cc-")
    except OSError as error:
        raise Unsupported(f"cannot make a temporary folder: {error.strerror}") from error
