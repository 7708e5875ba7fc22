"""A module in a context of its own: reading, checking, running LLVM's passes, and writing."""

import ctypes
import os
import re
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from parpm.llvm.capi import Pointer, llvm, take_buffer, take_error, take_message
from parpm.llvm.flags import Target
from parpm.llvm.large_data import set_large_data_threshold
from parpm.llvm.process_state import is_own_process, llvm_flags, wants_remarks
from parpm.llvm.producer import is_bitcode
from parpm.llvm.toolchains.in_use import version_in_use
from parpm.support.diagnostics import Diagnostic, Remark
from parpm.support.errors import Mismatch, ParpmError, readable
from parpm_workers.memory_file import memory_file

_DiagnosticHandler = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p)
_SEVERITIES: dict[int, Literal["error", "warning", "note"]] = {0: "error", 1: "warning", 3: "note"}
_RETURN_STATUS = 2
_ASSEMBLY_FILE, _OBJECT_FILE = 0, 1

_KEPT_IFUNC = re.compile(r"invalid llvm\.compiler\.used member\n.*\n?")

BUFFER_NAME = "module"

_postponed: list[Pointer] | None = None


class InvalidModule(ParpmError):
    """The bytes are not a module that LLVM accepts."""


class Module:
    """Parsed IR. Every module gets a fresh context, because a used one changes the output."""

    def __init__(self, data: bytes | Path, diagnostics: list[Diagnostic], *, keep_names: bool) -> None:
        """A path is that of bitcode, which is opened lazily: it has no function's body until that is asked for."""
        self.diagnostics = diagnostics
        self.machine: Pointer | None = None
        text = data if isinstance(data, bytes) and not is_bitcode(data) else None
        self.printed, self.parsed = 0, len(text or b"")
        """The bytes of IR text that this module has printed and parsed."""
        self.context: Pointer = llvm.ContextCreate()
        self._disposal = weakref.finalize(self, _dispose, self.context)
        self._disposal.atexit = False
        self._handler = _DiagnosticHandler(lambda info, _: _record(info, diagnostics))
        # Unlike the C API's, this one can leave out the remarks that no flag asks for.
        llvm.SetDiagnosticHandler(self.context, self._handler, None, True)
        # The text parser refuses a context that discards names.
        llvm.ContextSetDiscardValueNames(self.context, not keep_names and text is None)
        self.pointer = self._open(data) if isinstance(data, Path) else self._parse(data)
        llvm.ContextSetDiscardValueNames(self.context, not keep_names)

    def _parse(self, data: bytes) -> Pointer:
        module, message = ctypes.c_void_p(), ctypes.c_void_p()
        # A bytes object ends in the NUL that the text parser needs.
        buffer = llvm.CreateMemoryBufferWithMemoryRange(data, len(data), BUFFER_NAME.encode(), True)
        try:
            llvm.ParseIRInContext2(self.context, buffer, ctypes.byref(module), ctypes.byref(message))
        finally:
            if not version_in_use().parser_frees_buffer:
                llvm.DisposeMemoryBuffer(buffer)
        if module.value is None:
            raise InvalidModule(readable(take_message(message.value)).strip())
        return module.value

    def _open(self, bitcode: Path) -> Pointer:
        # LLVM maps the file, so workers share its pages. The module takes over the buffer.
        buffer, module, message = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_void_p()
        if llvm.CreateMemoryBufferWithContentsOfFile(bytes(bitcode), ctypes.byref(buffer), ctypes.byref(message)):
            raise ParpmError(f"cannot read {bitcode}: {readable(take_message(message.value))}")
        if llvm.GetBitcodeModuleInContext2(self.context, buffer, ctypes.byref(module)) or module.value is None:
            raise InvalidModule("LLVM cannot open the bitcode")
        return module.value

    def link_in(self, bitcode: bytes, name: str) -> None:
        # The call consumes the other module, and reports through the diagnostic handler.
        if llvm.LinkModules2(self.pointer, self._parse(bitcode)):
            raise ParpmError(f"cannot link {name}")

    def flaw(self) -> str | None:
        """What LLVM's verifier objects to, if anything."""
        message = ctypes.c_void_p()
        broken = llvm.VerifyModule(self.pointer, _RETURN_STATUS, ctypes.byref(message))
        report = readable(take_message(message.value)).strip()
        return report if broken else None

    def flaw_from_passes(self) -> str | None:
        """Return what the verifier objects to, except an ifunc in `llvm.compiler.used`, which a shard needs there."""
        return _KEPT_IFUNC.sub("", self.flaw() or "") or None

    def verify(self) -> None:
        """Refuse broken IR. Like clang, carry on without debug information if only that is broken."""
        if self.has_stale_debug_info and llvm.StripModuleDebugInfo(self.pointer):
            self.diagnostics.append(Diagnostic("warning", "ignoring debug info with an invalid version"))
        if (flaw := self.flaw()) is None:
            return
        if not llvm.StripModuleDebugInfo(self.pointer) or self.flaw():
            raise InvalidModule(flaw)
        self.diagnostics.append(Diagnostic("warning", f"ignoring invalid debug info: {flaw.splitlines()[0]}"))

    @property
    def has_debug_info(self) -> bool:
        return self.has_metadata(b"llvm.dbg.cu")

    @property
    def has_stale_debug_info(self) -> bool:
        return self.has_debug_info and llvm.GetModuleDebugMetadataVersion(self.pointer) != llvm.DebugMetadataVersion()

    def has_metadata(self, name: bytes) -> bool:
        return bool(llvm.GetNamedMetadata(self.pointer, name, len(name)))

    def has_flag(self, name: bytes) -> bool:
        return bool(llvm.GetModuleFlag(self.pointer, name, len(name)))

    def integer_flag(self, name: bytes) -> int | None:
        flag = llvm.GetModuleFlag(self.pointer, name, len(name))
        if not flag:
            return None
        return int(llvm.ConstIntGetZExtValue(llvm.GetOperand(llvm.MetadataAsValue(self.context, flag), 0)))

    def instruction_count(self) -> int:
        return int(llvm.CountInstructions(self.pointer))

    def aim_at(self, target: Target) -> None:
        """Choose the target for passes and code generation. Its flags must be in force."""
        triple = target["triple"].encode()
        made = llvm.CreateTargetMachineFromFlags(triple, len(triple), target["codegen_level"])
        if made.failed & 1:
            llvm.ConsumeError(made.value)
            raise ParpmError(f"unknown target {target['triple']!r}: the LLVM in use has no back end for it")
        weakref.finalize(self, llvm.DisposeTargetMachine, made.value).atexit = False
        self.target = target
        self.machine = made.value
        set_large_data_threshold(made.value, target)

    def run_passes(self, pipeline: str) -> None:
        options = llvm.CreatePassBuilderOptions()
        try:
            if error := llvm.RunPasses(self.pointer, pipeline.encode(), self.machine, options):
                raise ParpmError(readable(take_error(error)))
        finally:
            llvm.DisposePassBuilderOptions(options)
        self._stop_on_errors()

    def append_assembly(self, code: bytes) -> None:
        llvm.AppendModuleInlineAsm(self.pointer, code, len(code))

    def drop_debug_info(self) -> None:
        llvm.StripModuleDebugInfo(self.pointer)

    def name_after_source(self) -> None:
        """Give the module the name of its source file, as clang does."""
        size = ctypes.c_size_t()
        name = ctypes.string_at(llvm.GetSourceFileName(self.pointer, ctypes.byref(size)), size.value)
        llvm.SetModuleIdentifier(self.pointer, name, len(name))

    def name_profile_file(self, path: bytes) -> None:
        llvm.NameProfileFile(self.pointer, path, len(path))

    def object_code(self) -> bytes:
        code = self._generate(_OBJECT_FILE)
        # With a diagnostic handler installed, LLVM reports success after an error.
        self._stop_on_errors()
        return code

    def assemble(self, code: bytes) -> bytes:
        """The statements that the target's assembler makes of a text, less those that it refuses."""
        empty = Module(b"", [], keep_names=False)
        empty.aim_at(self.target)
        llvm.SetTarget(empty.pointer, self.target["triple"].encode())
        empty.append_assembly(code)
        return empty._generate(_ASSEMBLY_FILE)

    def _generate(self, kind: int) -> bytes:
        buffer, message = ctypes.c_void_p(), ctypes.c_void_p()
        emit = llvm.TargetMachineEmitToMemoryBuffer
        failed = emit(self.machine, self.pointer, kind, ctypes.byref(message), ctypes.byref(buffer))
        code = take_buffer(buffer.value) if buffer.value else b""
        if failed:
            raise ParpmError(f"cannot generate code: {readable(take_message(message.value))}")
        return code

    def bitcode(self) -> bytes:
        said = len(self.diagnostics)
        bitcode = take_buffer(llvm.WriteBitcodeToMemoryBuffer(self.pointer))
        # The writer reads the module's assembly for its symbols. Code generation says what is wrong with that.
        del self.diagnostics[said:]
        return bitcode

    def text(self, *, is_last_use: bool = False) -> bytes:
        """On its last use the module is freed before the text is read, so that the two never take memory together."""
        # Through a memory file: LLVM's string stream is unbuffered and takes half as long again.
        with os.fdopen(memory_file("module"), "rb") as file:
            message = ctypes.c_void_p()
            if llvm.PrintModuleToFile(self.pointer, b"/proc/self/fd/%d" % file.fileno(), ctypes.byref(message)):
                raise ParpmError(f"cannot print the module: {readable(take_message(message.value))}")
            if is_last_use and self._disposal.detach():
                llvm.ContextDispose(self.context)
                self.pointer = self.context = 0
            text = file.read()
        self.printed += len(text)
        return text

    def _stop_on_errors(self) -> None:
        for severity, message in self.diagnostics:
            if severity == "error":
                raise ParpmError(message)


@contextmanager
def open_module(data: bytes, target: Target, diagnostics: list[Diagnostic], *, keep_names: bool) -> Iterator[Module]:
    """Parse IR that parpm wrote itself, and hold the target's flags while it is in use."""
    with llvm_flags(target["flags"]):
        try:
            module = Module(data, diagnostics, keep_names=True)
            llvm.ContextSetDiscardValueNames(module.context, not keep_names)
        except InvalidModule as error:
            # Valid bitcode can print as text that does not parse, as an attribute's key with a quote in it does.
            cause = str(error).partition("\n")[0].partition(" error: ")[2] or str(error)
            raise Mismatch(f"LLVM cannot read back a part of the module: {cause}") from error
        module.aim_at(target)
        yield module


@contextmanager
def disposal_postponed() -> Iterator[None]:
    """Free modules only on leaving. A large one takes long enough to free that a reply should not wait for it."""
    global _postponed
    # Not where other jobs share the process.
    _postponed = [] if is_own_process() else None
    try:
        yield
    finally:
        contexts, _postponed = _postponed or [], None
        for context in contexts:
            llvm.ContextDispose(context)


def _dispose(context: Pointer) -> None:
    if _postponed is None:
        llvm.ContextDispose(context)
    else:
        _postponed.append(context)


def _record(info: Pointer, diagnostics: list[Diagnostic]) -> None:
    text = readable(take_message(llvm.GetDiagInfoDescription(info))).strip()
    if severity := _SEVERITIES.get(llvm.GetDiagInfoSeverity(info)):
        diagnostics.append(Diagnostic(severity, text))
    # The vectoriser makes some that nobody has asked for.
    elif wants_remarks():
        diagnostics.append(Remark("output", f"remark: {text}\n"))
