"""Compiles one source file: clang's front end, parpm's back end, and clang again for what only it can finish."""

import os
import re
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from parpm.frontends.cc.compiler_jobs import CompilerJobs
from parpm.frontends.cc.own_pipeline import pipeline_of
from parpm.frontends.cc.translation import Translation
from parpm.frontends.command import ToolEnded
from parpm.frontends.refusals import BUSY, LITTLE_GAIN, MESSAGES, SMALL, SURROUNDINGS, TOOLCHAIN, Refusal
from parpm.frontends.settings import Settings
from parpm.frontends.step import Compile, Module, Scratch, Step
from parpm.llvm.toolchains.allocator import front_end_environment
from parpm.llvm.toolchains.choice import NoToolchain, find_with
from parpm.llvm.toolchains.toolchain import Toolchain
from parpm.llvm.tools import run_tool
from parpm.options import Options
from parpm.results import Result
from parpm.shards.elf import with_group_flags_of
from parpm.support.children import child, exit_status
from parpm.support.diagnostics import Diagnostic, RemarkRecords
from parpm.support.errors import ParpmError
from parpm.support.files import check_writable, read_input_file, write_output_file
from parpm.support.inputs import Input
from parpm.support.plugin_paths import is_native

Run = subprocess.CompletedProcess[bytes]

# Code generation follows the order of each value's uses, so keeping it gives clang's own code.
_EMIT_BITCODE = ("-emit-llvm-bc", "-emit-llvm-uselists", "-fno-temp-file")
_NO_PASSES = "-disable-llvm-passes"
# The back end's warnings that clang words itself, with a source line and its own -W flags.
_REWORDED_BY_CLANG = re.compile(
    r'stack frame size \(\d+\) exceeds limit|marked "dontcall-|^<inline asm>:|loop not \w+: the optimizer was unable'
    r"|\d% \(\d+ / \d+\)|function control flow change detected"
)
# Only clang tells the assembler about -I.
_FILE_NOT_FOUND = re.compile(r"Could not find (incbin|include) file")


class CompileStep(Step):
    def __init__(self, settings: Settings, planned: CompilerJobs, job: Translation) -> None:
        self._settings, self._planned, self._job = settings, planned, job
        self.program, self.compiler_major = job.front_end[0], planned.clang_major
        self.can_give_back = job.can_read_ir and not job.remarks.are_wanted
        self._needs_clang = False
        """Its assembly reads a file that only clang's assembler finds."""
        self._front_end: Run | None = None

    def get_bitcode(self, scratch: Scratch, meanwhile: Callable[[], None]) -> list[Module]:
        self._scratch, self._bitcode, job = scratch, scratch.folder / "input.bc", self._job
        try:
            check_writable(job.output)
        except ParpmError as error:
            raise Refusal(MESSAGES, str(error)) from None
        options, passes = self._options(), [] if job.remarks.are_wanted else [_NO_PASSES]
        front_end = self._run_clang(job.command(str(self._bitcode), *_EMIT_BITCODE, *passes), meanwhile)
        # Writing bitcode assembles the file's own assembly, and writing text does not.
        if self._settings.changes_code and _FILE_NOT_FOUND.search(os.fsdecode(front_end.stderr)):
            self._needs_clang = True
            front_end = self._run_clang(job.command(str(self._bitcode), "-emit-llvm", "-fno-temp-file", _NO_PASSES))
        # Some errors come only from writing bitcode, so the plain compiler has the last word.
        if front_end.returncode and not self._settings.changes_code:
            raise Refusal(MESSAGES, "the front end failed")
        if front_end.returncode:
            raise ToolEnded(self._relay(front_end))
        self._front_end = front_end
        options = replace(options, emit="ll" if self._needs_clang else "bc" if job.splits_dwarf else "obj")
        return [Module(Input(job.source, read_input_file(self._bitcode)), options)]

    def second_try(self, module: Module, error: ParpmError) -> Module | None:
        if self._needs_clang or not _FILE_NOT_FOUND.search(str(error)):
            return None
        self._needs_clang = True
        return module._replace(options=replace(module.options, emit="ll"))

    def put_back(self, results: Sequence[Result], compile_again: Compile) -> int:
        (result,), job = results, self._job
        front_end = self._in_clangs_words(result.diagnostics)
        if front_end.returncode:
            return self._relay(front_end)
        # clang compresses each section as it writes it, which gives other bytes than compressing afterwards.
        if (
            job.debug_compression
            and result.stats["shards"] == 1
            and self.can_give_back
            and not self._settings.changes_code
        ):
            raise Refusal(SMALL, "the module is small")
        if job.splits_dwarf or self._needs_clang:
            self._bitcode.write_bytes(result.output)
            tuning = (word for flag in self._settings.llvm_args for word in ("-mllvm", flag))
            return self._relay(front_end, self._from_ir(_NO_PASSES, *tuning))
        self._write(result)
        return self._relay(front_end)

    def finish_with_stock_tool(self, refusal: Refusal) -> int:
        """Let clang finish from the bitcode, so that it does not parse the source again."""
        if self._front_end is None or refusal.cause not in (SMALL, LITTLE_GAIN, BUSY):
            raise refusal
        return self._relay(self._front_end, self._from_ir())

    def fail(self, error: ParpmError) -> int:
        if self._front_end and (status := self._relay(self._in_clangs_words(error.diagnostics))):
            return status
        self._remove_output()
        raise error

    def has_shown(self, said: Diagnostic) -> bool:
        is_reworded = said.severity in ("error", "warning") and _REWORDED_BY_CLANG.search(said.message)
        return isinstance(said, RemarkRecords) or bool(is_reworded)

    def _in_clangs_words(self, diagnostics: Sequence[Diagnostic]) -> Run:
        """The run whose messages and verdict count. The object is still the one that the plugins worked on."""
        assert self._front_end is not None
        reworded = (_REWORDED_BY_CLANG.search(said.message) for said in diagnostics)
        if self._settings.changes_code and os.path.isfile(self._job.source) and any(reworded):
            return self._run_clang(
                self._job.command(str(self._scratch.folder / "plain.o"), "-emit-obj", "-fno-temp-file")
            )
        return self._front_end

    def _options(self) -> Options:
        job, toolchain = self._job, self._scratch.toolchain
        if job.debug_compression and not job.splits_dwarf:
            _objcopy(job.debug_compression, toolchain)
        # Another version's passes may not exist in this one, and a native plugin adds to `opt`'s pipeline.
        is_usable = self.compiler_major == toolchain.major and not any(map(is_native, self._settings.plugins))
        if (job.splits_dwarf or job.remarks.are_wanted) and self.compiler_major != toolchain.major:
            raise Refusal(TOOLCHAIN, "split DWARF and remarks need this clang's own library")
        printed = pipeline_of(self.program, job.pipeline_flags, toolchain.stamps()) if is_usable else None
        options = job.options(printed, own_pipeline=bool(self._settings.passes))
        if not job.remarks.are_wanted:
            return options
        recorded, flags = job.remarks.file and job.remarks.recorded_passes, (*options.llvm_args, *job.remarks.llvm_args)
        return replace(options, passes="no-op-module", record_remarks=recorded or None, llvm_args=flags)

    def _from_ir(self, *flags: str) -> Run:
        job = self._job.command_for_ir(str(self._bitcode), *flags)
        # Text can be read only with its names.
        done = self._run_clang([word for word in job if not (self._needs_clang and word == "-discard-value-names")])
        if (done.returncode or done.stderr) and not self._settings.changes_code:
            raise Refusal(
                MESSAGES, "the back end has something to say, and only clang's front end knows the source line"
            )
        return done

    def _write(self, result: Result) -> None:
        job, output = self._job, result.output
        if method := job.debug_compression:
            objcopy = _objcopy(method, self._scratch.toolchain)
            # It takes a group with a local signature for one that must not be a comdat.
            output = with_group_flags_of(
                output, run_tool(objcopy, f"--compress-debug-sections={method}", "-", given=output)
            )
        if job.remarks.file:
            records = "".join(said.message for said in result.diagnostics if isinstance(said, RemarkRecords)).encode()
            write_output_file(job.remarks.file, read_input_file(job.remarks.file) + records)
        write_output_file(job.output, output, through_links=False)

    def _run_clang(self, job: list[str], meanwhile: Callable[[], None] = lambda: None) -> Run:
        """Run one of clang's jobs and hold its messages back, since the plain compiler may yet repeat them."""
        pipe, environment = subprocess.PIPE, front_end_environment(self._scratch.toolchain)
        try:
            clang = self._scratch.cleanup.enter_context(
                child(job, stdout=pipe, stderr=pipe, close_fds=False, env=environment)
            )
        except OSError as error:
            raise Refusal(SURROUNDINGS, f"cannot run {job[0]}: {error.strerror}") from error
        meanwhile()
        printed = clang.communicate()
        return Run(job, clang.returncode, *printed)

    def _relay(self, *runs: Run) -> int:
        sys.stdout.buffer.write(b"".join(run.stdout for run in runs))
        sys.stderr.buffer.write(b"".join([self._planned.diagnostics, *(run.stderr for run in runs)]))
        sys.stderr.buffer.flush()
        if runs[-1].returncode:
            self._remove_output()
        return exit_status(runs[-1].returncode)

    def _remove_output(self) -> None:
        """Delete the old object, as clang does, or a build could go on with that of an older source."""
        if os.path.isfile(self._job.output):
            with suppress(OSError):
                os.unlink(self._job.output)


def _objcopy(method: str, first_choice: Toolchain) -> Path:
    def compresses(each: Toolchain) -> bool:
        return bool(each.find_tool("llvm-objcopy")) and not (each.is_rusts and method == "zstd")

    try:
        return (first_choice if compresses(first_choice) else find_with(compresses)).tool("llvm-objcopy")
    except NoToolchain:
        lack = f"-gz needs an llvm-objcopy with {method}, as in Debian's llvm-{first_choice.major}"
        raise Refusal(TOOLCHAIN, lack) from None
