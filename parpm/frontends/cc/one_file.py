"""Compiles one source file: clang's front end, parpm's back end, and clang again for what only it can finish."""

import os
import re
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from parpm.driver.pools import with_fast_allocator
from parpm.frontends import history
from parpm.frontends.back_end import BackEnd, complaint, is_shown
from parpm.frontends.cc.compiler_jobs import CompilerJobs
from parpm.frontends.cc.own_pipeline import pipeline_of
from parpm.frontends.cc.translation import Translation
from parpm.frontends.cc.triage import is_likely_large, outlasts_the_build
from parpm.frontends.plain import Unsupported, log_decision
from parpm.llvm.toolchains.choice import NoToolchain, find_with
from parpm.llvm.toolchains.toolchain import Toolchain
from parpm.llvm.tools import run_tool
from parpm.options import Options
from parpm.results import Input, Result
from parpm.shards.elf import with_group_flags_of
from parpm.support.diagnostics import Diagnostic, is_record, show_diagnostics
from parpm.support.errors import ParpmError
from parpm.support.files import check_writable, read_input_file, write_output_file
from parpm.support.plugin_paths import is_native

Run = subprocess.CompletedProcess[bytes]

# Code generation follows the order of each value's uses, so keeping it gives clang's own code.
_EMIT_BITCODE = ("-emit-llvm-bc", "-emit-llvm-uselists", "-fno-temp-file")
_SMALL = "the module is small"
_NO_PASSES = "-disable-llvm-passes"
# The back end's warnings that clang words itself, with a source line and its own -W flags.
_REWORDED_BY_CLANG = re.compile(
    r'stack frame size \(\d+\) exceeds limit|marked "dontcall-|^<inline asm>:|loop not \w+: the optimizer was unable'
    r"|\d% \(\d+ / \d+\)|function control flow change detected"
)
# Only clang tells the assembler about -I.
_FILE_NOT_FOUND = re.compile(r"Could not find (incbin|include) file")


class OneFile:
    def __init__(
        self, command: list[str], planned: CompilerJobs, translation: Translation, back_end: BackEnd, folder: Path
    ) -> None:
        self._command, self._planned, self._job, self._folder = command, planned, translation, folder
        self._back_end, self._settings = back_end, back_end.settings

    def compile(self) -> int:
        """The exit status."""
        try:
            check_writable(self._job.output)
        except ParpmError as error:
            raise Unsupported(str(error)) from None
        options, status = self._options(), 1
        try:
            return (status := self._compile(options))
        except (Unsupported, KeyboardInterrupt):
            status = 0
            raise
        finally:
            # As clang does, or a build could go on with the object of an older source.
            if status and os.path.isfile(self._job.output):
                with suppress(OSError):
                    os.unlink(self._job.output)

    def _compile(self, options: Options) -> int:
        job, settings, bitcode = self._job, self._settings, self._folder / "input.bc"
        emit = job.command(str(bitcode), *_EMIT_BITCODE, *[_NO_PASSES] * (not job.remarks.are_wanted))
        always_splits = outlasts_the_build(self._command, settings)
        will_split = always_splits or (is_likely_large(self._command, settings) and self._back_end.has_spare_core())
        front_end = self._run_clang(emit, self._back_end.warm_up if will_split else None)
        # Writing bitcode assembles the file's own assembly, and writing text does not.
        if needs_clang := settings.changes_code and bool(_FILE_NOT_FOUND.search(os.fsdecode(front_end.stderr))):
            front_end = self._run_clang(job.command(str(bitcode), "-emit-llvm", "-fno-temp-file", _NO_PASSES))
        if front_end.returncode:
            # Some errors come only from writing bitcode, so the plain compiler has the last word.
            if not settings.changes_code:
                raise Unsupported("the front end failed")
            return self._relay(front_end)
        clang_may_finish = job.can_read_ir and not job.remarks.are_wanted and not settings.changes_code
        if clang_may_finish and bitcode.stat().st_size < settings.min_size:
            return self._finish_in_clang(front_end, bitcode, _SMALL)
        # Splitting takes more processor time, which a build that fills the cores would only lose.
        if clang_may_finish and not (always_splits or settings.reproducible or self._back_end.has_spare_core()):
            return self._finish_in_clang(front_end, bitcode, "no core is free")

        source = Input(job.source, read_input_file(bitcode))
        result = self._back_end.compile(
            source, replace(options, emit="ll" if needs_clang else "bc" if job.splits_dwarf else "obj")
        )
        if isinstance(result, ParpmError) and settings.changes_code and _FILE_NOT_FOUND.search(str(result)):
            result, needs_clang = self._back_end.compile(source, replace(options, emit="ll")), True
        if obstacle := complaint(result):
            if not settings.changes_code:
                raise obstacle
            if os.path.isfile(job.source) and any(_REWORDED_BY_CLANG.search(d.message) for d in result.diagnostics):
                # Only for its words and its verdict: the object is still the one that the plugins worked on.
                front_end = self._run_clang(job.command(str(self._folder / "plain.o"), "-emit-obj", "-fno-temp-file"))
        if front_end.returncode:
            return self._relay(front_end)
        if not isinstance(result, Result):
            self._relay(front_end)
            raise result
        # clang compresses each section as it writes it, which gives other bytes than compressing afterwards.
        if job.debug_compression and result.stats["shards"] == 1 and clang_may_finish:
            return self._finish_in_clang(front_end, bitcode, _SMALL)
        if job.splits_dwarf or needs_clang:
            bitcode.write_bytes(result.output)
            tuning = (word for flag in settings.llvm_args for word in ("-mllvm", flag))
            status = self._relay(front_end, self._from_ir(bitcode, _NO_PASSES, *tuning, keep_names=needs_clang))
        else:
            self._write(result)
            status = self._relay(front_end)
        show_diagnostics(filter(_is_shown, result.diagnostics))
        if not status:
            self._back_end.report(result, "compiled")
        return status

    def _options(self) -> Options:
        job, toolchain = self._job, self._back_end.toolchain
        if job.debug_compression and not job.splits_dwarf:
            _objcopy(job.debug_compression, toolchain)
        # Another version's passes may not exist in this one, and a native plugin adds to `opt`'s pipeline.
        is_usable = self._planned.clang_major == toolchain.major and not any(map(is_native, self._settings.plugins))
        if (job.splits_dwarf or job.remarks.are_wanted) and self._planned.clang_major != toolchain.major:
            raise Unsupported("split DWARF and remarks need this clang's own library")
        printed = pipeline_of(job.front_end[0], job.pipeline_flags, toolchain.stamps()) if is_usable else None
        options = job.options(printed, own_pipeline=bool(self._settings.passes))
        if not job.remarks.are_wanted:
            return options
        recorded, flags = job.remarks.file and job.remarks.recorded_passes, (*options.llvm_args, *job.remarks.llvm_args)
        return replace(options, passes="no-op-module", record_remarks=recorded or None, llvm_args=flags)

    def _finish_in_clang(self, front_end: Run, bitcode: Path, reason: str) -> int:
        status = self._relay(front_end, self._from_ir(bitcode))
        log_decision(self._command, f"plain compiler ({reason})")
        if self._settings.history:
            history.record(self._command, "compiler", "plain", reason=reason)
            history.remember_cost(self._command, sum(os.times()[2:4]), is_large=False)
        return status

    def _from_ir(self, module: Path, *flags: str, keep_names: bool = False) -> Run:
        """Text can be read only with its names."""
        job = self._job.command_for_ir(str(module), *flags)
        done = self._run_clang([word for word in job if not (keep_names and word == "-discard-value-names")])
        if (done.returncode or done.stderr) and not self._settings.changes_code:
            raise Unsupported("the back end has something to say, and only clang's front end knows the source line")
        return done

    def _write(self, result: Result) -> None:
        job, output = self._job, result.output
        if method := job.debug_compression:
            objcopy = _objcopy(method, self._back_end.toolchain)
            # It takes a group with a local signature for one that must not be a comdat.
            output = with_group_flags_of(
                output, run_tool(objcopy, f"--compress-debug-sections={method}", "-", given=output)
            )
        if job.remarks.file:
            records = "".join(said.message for said in result.diagnostics if is_record(said)).encode()
            write_output_file(job.remarks.file, read_input_file(job.remarks.file) + records)
        write_output_file(job.output, output, through_links=False)

    def _run_clang(self, job: list[str], meanwhile: Callable[[], None] | None = None) -> Run:
        """Its messages are held back, since the plain compiler may yet run and repeat them."""
        # The driver would have asked for colour, had it seen the terminal.
        colour = sys.stderr.isatty() and os.environ.get("TERM", "dumb") != "dumb" and not os.environ.get("NO_COLOR")
        if colour and not any("color" in word for word in self._command if word.startswith("-f")):
            job = [*job[:2], "-fcolor-diagnostics", *job[2:]]
        pipe, environment = subprocess.PIPE, with_fast_allocator(self._back_end.toolchain)
        try:
            clang = subprocess.Popen(job, stdout=pipe, stderr=pipe, close_fds=False, env=environment)
        except OSError as error:
            raise Unsupported(f"cannot run {job[0]}: {error.strerror}") from error
        with clang:
            try:
                if meanwhile:
                    meanwhile()
                printed = clang.communicate()
            finally:
                clang.kill()
        return Run(job, clang.returncode, *printed)

    def _relay(self, *runs: Run) -> int:
        sys.stdout.buffer.write(b"".join(run.stdout for run in runs))
        sys.stderr.buffer.write(b"".join([self._planned.diagnostics, *(run.stderr for run in runs)]))
        sys.stderr.buffer.flush()
        return 128 - status if (status := runs[-1].returncode) < 0 else status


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
    is_clangs = is_record(said) or (said.severity not in ("note", "output") and _REWORDED_BY_CLANG.search(said.message))
    return is_shown(said) and not is_clangs
