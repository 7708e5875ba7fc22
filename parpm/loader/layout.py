"""Reads what an object needs and offers, and marks what a linker would have gathered from it."""

import os
from typing import NamedTuple

from parpm.llvm.jit.image import NO_PRIORITY, Layout, Table
from parpm.shards import elf
from parpm.shards.elf import ElfObject, Section, Symbol
from parpm.shards.join.writer import write_object
from parpm.support.errors import ParpmError, readable

_MACHINES = {"x86_64": elf.X86_64, "aarch64": elf.AARCH64}
_DATA, _FUNCTION, _INDIRECT_FUNCTION = 1, 2, 10
_WRITABLE = 0x1
_HIDDEN = (1, 2)
_MARK = b"parpm.mark.%d"
_HANDLE = b"__dso_handle"


class Export(NamedTuple):
    is_function: bool
    size: int


def prepare(data: bytes) -> tuple[Layout, dict[bytes, Export]]:
    """The object as JITLink takes it, and the symbols that a shared library made from it would export."""
    whole = _read(data)
    _refuse_unsupported(whole)
    exports = {
        symbol.name: Export(_is_function(symbol), symbol.size)
        for symbol in whole.symbols
        if symbol.binding != elf.LOCAL
        and symbol.place != elf.UNDEFINED
        and symbol.other & elf.VISIBILITY not in _HIDDEN
    }
    handle = _define_handle(whole)
    undefined = [symbol for symbol in whole.symbols[1:] if symbol.place == elf.UNDEFINED]
    bounds = _keep_bounded_sections(whole, {symbol.name for symbol in undefined})
    # JITLink defines these itself.
    needs = {s.name: s.binding != elf.WEAK for s in undefined if s.name not in (b"_GLOBAL_OFFSET_TABLE_", *bounds)}
    constructors = _tables(whole, b".init_array", b".ctors")
    destructors = _tables(whole, b".fini_array", b".dtors")
    return Layout(write_object(whole), needs, list(exports), handle, constructors, destructors), exports


def _read(data: bytes) -> ElfObject:
    if data.startswith(b"BC\xc0\xde") or b"\0" not in data:
        raise ParpmError('only an object can be loaded, and this result is IR; compile with emit="obj"')
    host = os.uname().machine
    if host not in _MACHINES:
        raise ParpmError(f"parpm loads objects only on x86-64 and AArch64, not on {host}")
    if not data.startswith(elf.MAGIC) or elf.FILE_HEADER.unpack_from(data)[2] != _MACHINES[host]:
        raise ParpmError(f'this result is for another target; compile with triple="{host}-unknown-linux-gnu"')
    return elf.read_object(data)


def _refuse_unsupported(whole: ElfObject) -> None:
    for symbol in whole.symbols:
        if symbol.kind == elf.TLS and symbol.name != b"_TLS_MODULE_BASE_":
            # The system's loader alone can give out the processor's thread-local storage.
            raise ParpmError(
                f"cannot load the thread-local variable {readable(symbol.name)} as it is compiled; "
                'compile with llvm_args=("-emulated-tls",)'
            )
        if symbol.kind == _INDIRECT_FUNCTION:
            raise ParpmError(
                f"cannot load {readable(symbol.name)}, an indirect function (ifunc or target_clones); "
                'define it once, and compile with cpu="native"'
            )


def _is_function(symbol: Symbol) -> bool:
    # Assembly often gives its labels no type.
    in_code = isinstance(symbol.place, Section) and bool(symbol.place.flags & elf.EXECUTABLE)
    return symbol.kind == _FUNCTION or (symbol.kind == elf.NO_TYPE and in_code)


def _define_handle(whole: ElfObject) -> bytes:
    """Define `__dso_handle` in the object, since code reaches it by a 32-bit offset."""
    section = Section(b".data.parpm.handle", elf.PROGBITS, elf.ALLOC | _WRITABLE, 8, 0, 8, [bytes(8)])
    whole.sections.append(section)
    for symbol in whole.symbols:
        if symbol.name == _HANDLE and symbol.place == elf.UNDEFINED:
            symbol.place, symbol.kind = section, _DATA
    return _mark(whole, section)


def _keep_bounded_sections(whole: ElfObject, undefined: set[bytes]) -> set[bytes]:
    """The `__start_` and `__stop_` symbols of sections. JITLink drops what only they refer to, unless it is marked."""
    found = set()
    for section in whole.sections:
        bounds = undefined & {b"__start_" + section.name, b"__stop_" + section.name}
        if bounds and section.flags & elf.ALLOC:
            _mark(whole, section)
            found |= bounds
    return found


def _tables(whole: ElfObject, name: bytes, old_name: bytes) -> list[Table]:
    """List the constructor or destructor sections in a linker's order.

    `.ctors` and `.dtors` count and run backwards.
    """
    tables = []
    for section in whole.sections:
        kind, _, number = section.name[1:].partition(b".")
        if b"." + kind in (name, old_name) and section.size:
            is_old = b"." + kind == old_name
            priority = NO_PRIORITY if not number.isdigit() else 65535 - int(number) if is_old else int(number)
            tables.append(Table(_mark(whole, section), section.size // 8, is_old, priority))
    return sorted(tables, key=lambda table: table.priority)


def _mark(whole: ElfObject, section: Section) -> bytes:
    """A new symbol at the section's start, since JITLink tells only the addresses of global symbols."""
    name = _MARK % len(whole.symbols)
    whole.symbols.append(Symbol(name, elf.GLOBAL, _DATA, 0, section, 0, section.size))
    return name
