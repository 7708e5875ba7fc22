"""Reads the user's input, and says plainly what is wrong with it."""

import codecs
import re
from collections.abc import Iterable
from pathlib import Path

from parpm.llvm.allowance import within_allowance
from parpm.llvm.lazy import LazyPart
from parpm.llvm.module import BUFFER_NAME, InvalidModule, Module
from parpm.llvm.producer import is_bitcode, producer_major
from parpm.llvm.toolchains.in_use import toolchain_in_use
from parpm.support.diagnostics import Diagnostic
from parpm.support.errors import ParpmError

_OTHER_FORMATS = {
    b"\x7fELF": "an object file",
    b"\xcf\xfa\xed\xfe": "an object file",
    b"!<arch>": "an archive",
    codecs.BOM_UTF16_LE: "UTF-16 text",
    codecs.BOM_UTF16_BE: "UTF-16 text",
}
_SOURCE_SUFFIXES = (".c", ".cc", ".cpp", ".cxx", ".h", ".hpp", ".i", ".ii", ".rs")
_SOURCE_START = re.compile(rb"\s*(#\s*(include|define|if|pragma)|/[/*]|(int|void|static|typedef|extern|fn|use)\b)")
_HOW_TO_GET_IR = "clang -O2 -Xclang -disable-llvm-passes -emit-llvm -c writes IR that parpm reads"


def read_input(
    inputs: Iterable[tuple[str, Path]], diagnostics: list[Diagnostic], *, keep_names: bool, verify: bool = True
) -> Module:
    """The module in these files, each given with the name by which the user knows it. Several are linked."""
    (name, path), *others = inputs
    module = _read(name, path.read_bytes(), diagnostics, keep_names, verify)
    for name, path in others:
        # Modules link only within one context, and bitcode is the way into another's.
        module.link_in(_read(name, path.read_bytes(), diagnostics, keep_names, verify).bitcode(), name)
    return module


def read_part(path: Path, number: int, count: int, *, keep_names: bool, verify: bool, prunes: bool) -> LazyPart:
    """Read one part of bitcode that this LLVM wrote. It is left to `read_input` to explain a failure.

    A part that `prunes` reads every function, so that it can leave out the dead ones.
    """
    with within_allowance(path.stat().st_size / 2**20):
        module = Module(path.read_bytes() if prunes else path, [], keep_names=keep_names)
        part = None if prunes else LazyPart(module, number, count)
        if verify and (flaw := module.flaw()):
            raise InvalidModule(flaw)
    if part is None:
        module.run_passes("globaldce")
    return part or LazyPart(module, number, count, is_loaded=True)


def read_text(text: str, diagnostics: list[Diagnostic]) -> Module:
    return _read("text", text.encode(errors="surrogateescape"), diagnostics, True, True)


def _read(name: str, data: bytes, diagnostics: list[Diagnostic], keep_names: bool, verify: bool) -> Module:
    data = data.removeprefix(codecs.BOM_UTF8)
    if not data:
        raise ParpmError(f"{name} is empty")
    for magic, description in _OTHER_FORMATS.items():
        if data.startswith(magic):
            raise ParpmError(f"{name} is {description}, not LLVM bitcode or IR in UTF-8")
    # LLVM skips records that it does not know, so newer bitcode might load and mean something else.
    if (producer := producer_major(data) or 0) > (major := toolchain_in_use().major):
        raise ParpmError(f"{name} is bitcode from LLVM {producer}, which is newer than the LLVM {major} in use")
    with within_allowance(len(data) / 2**20):
        try:
            module = Module(data, diagnostics, keep_names=keep_names)
        except InvalidModule as error:
            raise ParpmError(_explain(name, data, str(error))) from error
        try:
            # Another version's IR is upgraded as it is read, and its debug information may no longer be valid.
            if verify or producer != major:
                module.verify()
        except InvalidModule as error:
            raise ParpmError(f"{name} is not valid IR: {_first_lines(str(error))}") from error
    return module


def _explain(name: str, data: bytes, message: str) -> str:
    if not is_bitcode(data):
        if name.endswith(_SOURCE_SUFFIXES) or _SOURCE_START.match(data):
            return f"{name} looks like source code, not LLVM IR ({_HOW_TO_GET_IR})"
        return name + message.partition("\n")[0].removeprefix(BUFFER_NAME).replace(" error:", " not valid IR:", 1)
    cause = message.removeprefix(f"{BUFFER_NAME}: error: ")
    return f"{name} is damaged or truncated bitcode: {cause}"


def _first_lines(report: str) -> str:
    return " ".join(line.strip() for line in report.splitlines()[:2])[:400]
