"""How each abbreviation's attributes become tokens."""

from collections.abc import Callable
from typing import NamedTuple

from parpm.shards.dwarf import format as dwarf
from parpm.shards.dwarf.expressions import read_expression
from parpm.shards.dwarf.format import At, Form, fixed, read_signed, read_unsigned, unknown, unsigned, word
from parpm.shards.dwarf.index import (
    Abbreviation,
    AddressIndex,
    File,
    FileStub,
    Line,
    LinkageName,
    Reference,
    Series,
    Specification,
    Text,
    Token,
)
from parpm.shards.dwarf.lists import Lists
from parpm.shards.dwarf.sections import DebugSections
from parpm.shards.text.debug_stubs import FIRST_STAND_IN, STUB

# How to find a value's end: by its size, or one of these. A block's length takes as many bytes as it is below `BLOCK`.
NUMBER, BLOCK = -1, -2
_BLOCKS = {
    Form.BLOCK: BLOCK,
    Form.EXPRLOC: BLOCK,
    Form.BLOCK1: BLOCK - 1,
    Form.BLOCK2: BLOCK - 2,
    Form.BLOCK4: BLOCK - 4,
}
_CONSTANTS = {Form.DATA1: 1, Form.FLAG: 1, Form.DATA2: 2, Form.DATA4: 4, Form.DATA8: 8, Form.DATA16: 16}
_CONSTANTS |= {Form.FLAG_PRESENT: 0, Form.IMPLICIT_CONST: 0, Form.UDATA: NUMBER, Form.SDATA: NUMBER}
_SIZES = {**_CONSTANTS, **_BLOCKS, Form.ADDR: 8, Form.STRP: 4, Form.REF4: 4, Form.SEC_OFFSET: 4}
_SIZES |= {Form.ADDRX: NUMBER, Form.LOCLISTX: NUMBER, Form.RNGLISTX: NUMBER}
_SIZES |= {Form.STRX1 + extra: 1 + extra for extra in range(4)}
_NO_EXPRESSIONS = (At.CONST_VALUE, At.DISCR_VALUE, At.DISCR_LIST)
_OLD_LISTS = {At.LOCATION: dwarf.LOC, At.FRAME_BASE: dwarf.LOC, At.RANGES: dwarf.RANGES}
_FILES, _LINES = (At.DECL_FILE, At.CALL_FILE), (At.DECL_LINE, At.CALL_LINE)


class Declared(NamedTuple):
    """An abbreviation as the object has it."""

    kind: int
    has_children: bool
    attributes: list[Specification]


class Table(dict[bytes, int]):
    """Maps a value's bytes to its token, which it makes on first use."""

    def __init__(self, sections: DebugSections, make: Callable[[bytes], Token]) -> None:
        self._token, self._make = sections.token, make

    def __missing__(self, value: bytes) -> int:
        number = self[value] = self._token(self._make(value))
        return number


class Layout(NamedTuple):
    token: int
    kind: int
    has_children: bool
    steps: list[tuple[int, Table, bool]]
    """With the last set, the table is for the value and the bytes of the file before it."""
    places: dict[int, int]
    """How far each attribute's token is from the abbreviation's."""


def read_abbreviations(data: bytes) -> dict[int, Declared]:
    """All of an object's units share one table."""
    found, at = {}, 0
    while data[at]:
        code, at = read_unsigned(data, at)
        kind, at = read_unsigned(data, at)
        found[code], at = Declared(kind, bool(data[at]), []), at + 1
        while data[at]:
            name, at = read_unsigned(data, at)
            form, at = read_unsigned(data, at)
            constant, at = read_signed(data, at) if form == Form.IMPLICIT_CONST else (0, at)
            found[code].attributes.append((name, form, constant))
        at += 2
    return found


def size_of(form: int, version: int) -> int:
    if form == Form.REF_ADDR:
        return 8 if version == 2 else 4
    if form not in _SIZES:
        raise unknown(f"the form {form:#x}")
    return _SIZES[form]


def end_of_value(data: bytes, at: int, size: int) -> int:
    if size >= 0:
        return at + size
    if size >= BLOCK:
        length, end = read_unsigned(data, at)
        return end + length if size == BLOCK else end
    return at + BLOCK - size + fixed(data, at, BLOCK - size)


def contents_of_block(value: bytes, form: int) -> bytes:
    return value[read_unsigned(value)[1] if _BLOCKS[form] == BLOCK else BLOCK - _BLOCKS[form] :]


class Layouts(dict[int, Layout]):
    """One unit's layouts, by abbreviation code. Until all units are read, a reference's token has an offset."""

    def __init__(self, sections: DebugSections, declared: dict[int, Declared], unit: int) -> None:
        self._sections, self._declared, self._unit = sections, declared, unit
        self.lists = Lists(sections, unit)
        self.files: list[File | FileStub] = []
        self._tables: dict[object, Table] = {}

    def __missing__(self, code: int) -> Layout:
        kind, has_children, attributes = self._declared[code]
        steps, new, before = [], [], (0, 0, 0)
        for name, form, constant in attributes:
            size = size_of(form, self._sections.version)
            if name in _LINES and before[0] in _FILES:
                steps.append((size, self._line_table(size_of(before[1], 0)), True))
                new.append((name, Form.UDATA, 0))
            else:
                specification, table = self.reader((name, form, constant))
                steps.append((size, table, False))
                new.append(specification)
            before = (name, form, constant)
        token = self._sections.token(Abbreviation(kind, has_children, tuple(new)))
        places = {name: place for place, (name, _, _) in enumerate(attributes, 1)}
        layout = self[code] = Layout(token, kind, has_children, steps, places)
        return layout

    def reader(self, specification: Specification) -> tuple[Specification, Table]:
        """The attribute's specification in its new form, and the table that turns its values into tokens."""
        name, form, constant = specification
        new_form, make = self._reading(name, form)
        if (name, form) not in self._tables:
            self._tables[name, form] = Table(self._sections, make)
        return (name, new_form, constant), self._tables[name, form]

    def _reading(self, name: int, form: int) -> tuple[int, Callable[[bytes], Token]]:
        sections, lists = self._sections, self.lists
        text = _linkage_name if name in (At.LINKAGE_NAME, At.MIPS_LINKAGE_NAME) else Text
        if name in (*_FILES, *_LINES):
            if form not in (Form.DATA1, Form.DATA2, Form.DATA4):
                raise unknown(f"the form {form:#x} for a position")
            return Form.UDATA, (lambda value: self.files[fixed(value)]) if name in _FILES else _real_line
        if form in (Form.REF4, Form.REF_ADDR):
            start = self._unit if form == Form.REF4 else 0
            return Form.REF4, lambda value: Reference(start + fixed(value))
        if form == Form.STRP:
            return form, lambda value: text(sections.string(fixed(value)), form)
        if form >= Form.STRX1:
            return Form.STRX, lambda value: text(sections.indexed_string(fixed(value)), Form.STRX)
        if form == Form.ADDR:
            return form, sections.address
        if form == Form.ADDRX:
            return form, lambda value: AddressIndex(sections.pooled_address(read_unsigned(value)[0]))
        if form in (Form.LOCLISTX, Form.RNGLISTX):
            section = dwarf.LOCLISTS if form == Form.LOCLISTX else dwarf.RNGLISTS
            return form, lambda value: lists.read(section, lists.offset_of(section, read_unsigned(value)[0]))
        if sections.version < 5 and name in _OLD_LISTS and form in (Form.SEC_OFFSET, Form.DATA4):
            return form, lambda value: lists.read(_OLD_LISTS[name], fixed(value))
        if form == Form.SEC_OFFSET:
            raise unknown(f"an offset in the attribute {name:#x}")
        if form in _BLOCKS and name not in _NO_EXPRESSIONS:
            return form, lambda value: self._expression(value, form)
        return form, bytes

    def _expression(self, value: bytes, form: int) -> Token:
        values, length = read_expression(self._sections, contents_of_block(value, form), self._unit)
        if all(isinstance(each, bytes) for each in values):
            return value
        size = _BLOCKS[form]
        return Series(
            self._sections.tokens_of([unsigned(length) if size == BLOCK else word(length, BLOCK - size), *values])
        )

    def _line_table(self, file_size: int) -> Table:
        def line(both: bytes) -> Token:
            file, number = self.files[fixed(both, 0, file_size)], fixed(both, file_size)
            return Line(file.identifier, number) if isinstance(file, FileStub) and number else unsigned(number)

        return self._tables.setdefault(file_size, Table(self._sections, line))


def _linkage_name(value: bytes, form: int) -> Token:
    return LinkageName(stub[1], form) if (stub := STUB.fullmatch(value)) else Text(value, form)


def _real_line(value: bytes) -> bytes:
    if (line := fixed(value)) >= FIRST_STAND_IN:
        raise unknown("a line without its file")
    return unsigned(line)
