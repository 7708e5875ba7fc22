"""One call of rustc, whose bitcode parpm turns into the objects of a link or of an archive."""

import os
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from parpm.frontends.command import ToolEnded
from parpm.frontends.left_overs import check_left_overs
from parpm.frontends.refusals import FAULT, MESSAGES, OPTION, TOOLCHAIN, UNREADABLE, Refusal
from parpm.frontends.rustc.archive import Archive
from parpm.frontends.rustc.held_link import HeldLink
from parpm.frontends.rustc.invocation import Invocation
from parpm.frontends.rustc.translation import back_end_options, front_end_flags, processor_flags
from parpm.frontends.settings import Settings
from parpm.frontends.step import Compile, Module, Scratch, Step
from parpm.llvm.producer import is_bitcode
from parpm.llvm.toolchains.installed import library_of
from parpm.llvm.tools import run_tool
from parpm.results import Result
from parpm.support.children import child, exit_status
from parpm.support.errors import ParpmError
from parpm.support.files import read_input_file, write_output_file
from parpm.support.inputs import Input

_OWN_OBJECT = ".rcgu.o"
_ARTIFACT = b'{"$message_type":"artifact"'


class _RustcStep(Step):
    def __init__(self, command: list[str], invocation: Invocation, settings: Settings) -> None:
        self._command, self._invocation, self._settings = command, invocation, settings
        self._front_end = [*command, *front_end_flags(invocation)]
        self.program = _real_rustc(command[0])

    def _modules(self, inputs: Sequence[Input], processor: list[str]) -> list[Module]:
        """Beside the crate's, there may be a tiny one that defines the allocator."""
        if not all(is_bitcode(source.data) for source in inputs):
            raise Refusal(OPTION, "rustc writes no bitcode for it, as with #![no_builtins]")
        return [Module(source, back_end_options(self._invocation, processor, len(source.data))) for source in inputs]


class LinkStep(_RustcStep):
    _held: HeldLink | None = None

    def get_bitcode(self, scratch: Scratch, meanwhile: Callable[[], None]) -> list[Module]:
        processor = processor_flags(self.program, self._invocation, scratch.folder)
        self._held = held = HeldLink(self._front_end, self._invocation.codegen.get("linker", "cc"), scratch)
        meanwhile()
        self._calls = held.calls()
        if (arguments := next(self._calls, None)) is None:
            raise ToolEnded(exit_status(held.process.wait()))
        if any(word.startswith("@") for word in arguments):
            raise Refusal(UNREADABLE, "the linker's arguments are in a file")
        self._arguments, self._paths = arguments, [word for word in arguments if word.endswith(_OWN_OBJECT)]
        inputs = [Input(os.path.basename(path), read_input_file(path)) for path in self._paths]
        self._taken = self._modules(inputs, processor)
        return self._taken

    def put_back(self, results: Sequence[Result], compile_again: Compile) -> int:
        assert self._held is not None
        for path, result in zip(self._paths, results, strict=True):
            write_output_file(path, result.output)
        status = self._held.link(self._arguments)
        if not self._settings.changes_code:
            # A call that only the whole module's optimiser removes may be to blame, so plain rustc has the last word.
            if status:
                raise Refusal(MESSAGES, "the linker failed")
            for module, result in zip(self._taken, results, strict=True):
                check_left_overs(self._arguments[self._arguments.index("-o") + 1], module, result, compile_again)
        self._held.pass_on()
        for arguments in self._calls:
            self._held.link(arguments)
            self._held.pass_on()
        return exit_status(self._held.process.wait())

    def finish_with_stock_tool(self, refusal: Refusal) -> int:
        self._let_go()
        raise refusal

    def fail(self, error: ParpmError) -> int:
        self._let_go()
        raise error

    def _let_go(self) -> None:
        """rustc then removes its temporary files."""
        if self._held:
            self._held.skip()
            self._held.process.wait()


class ArchiveStep(_RustcStep):
    _archive: Archive | None = None

    def get_bitcode(self, scratch: Scratch, meanwhile: Callable[[], None]) -> list[Module]:
        self._folder, self._path = scratch.folder, Path(self._invocation.archive or "")
        processor = processor_flags(self.program, self._invocation, scratch.folder)
        with child(self._front_end, close_fds=False) as rustc:
            meanwhile()
            if status := rustc.wait():
                raise ToolEnded(exit_status(status))
        try:
            archive = Archive(read_input_file(self._path))
        except ParpmError as error:
            raise Refusal(FAULT, str(error)) from None
        if not (members := self._own_objects(archive)):
            raise Refusal(FAULT, f"cannot find the crate's object in {self._path}")
        # Until its bitcode has become code, or an interrupted build would take it for finished.
        self._path.unlink()
        self._archive, self._names = archive, list(members)
        return self._modules([Input(os.fsdecode(name), data) for name, data in members.items()], processor)

    def put_back(self, results: Sequence[Result], compile_again: Compile) -> int:
        assert self._archive is not None
        objects = {name: result.output for name, result in zip(self._names, results, strict=True)}
        write_output_file(self._path, self._archive.with_objects(objects))
        return 0

    def finish_with_stock_tool(self, refusal: Refusal) -> int:
        """Other crates are being built against the first run's metadata, whose hash covers parpm's flags."""
        if self._archive is None:
            raise refusal
        if status := _run_quietly([self._command[0], *self._invocation.arguments_for(str(self._folder))]):
            return exit_status(status)
        objects = self._own_objects(Archive(read_input_file(self._folder / self._path.name)))
        if list(objects) != self._names:
            raise Refusal(FAULT, f"rustc gives {self._path} other members the second time")
        write_output_file(self._path, self._archive.with_objects(objects))
        return 0

    def _own_objects(self, archive: Archive) -> dict[bytes, bytes]:
        # rustc takes what follows the stem's last dot for an extension, and replaces it.
        return archive.objects(os.fsencode(f"{os.path.splitext(self._invocation.stem)[0]}."), _OWN_OBJECT.encode())


def _real_rustc(rustc: str) -> str:
    """The path of rustc itself, since the given one may be rustup's proxy."""
    if library_of(rustc):
        return rustc
    try:
        sysroot = os.fsdecode(run_tool(Path(rustc), "--print", "sysroot")).rstrip("\n")
    except (OSError, ParpmError) as error:
        raise Refusal(TOOLCHAIN, "rustc does not say where it is") from error
    if not library_of(real := os.path.join(sysroot, "bin", "rustc")):
        raise Refusal(TOOLCHAIN, "rustc has no shared libLLVM of a version that parpm knows")
    return real


def _run_quietly(command: list[str]) -> int:
    """cargo has been told of the crate's metadata, and must not be told twice."""
    with child(command, stderr=subprocess.PIPE, close_fds=False) as rustc:
        sys.stderr.buffer.writelines(line for line in rustc.stderr or () if not line.startswith(_ARTIFACT))
        return rustc.wait()
