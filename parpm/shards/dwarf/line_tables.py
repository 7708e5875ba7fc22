"""Reads a unit's line table, and writes the header of a joined one."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from parpm.shards.dwarf import format as dwarf
from parpm.shards.dwarf.format import Form, fixed, read_signed, read_unsigned, unknown, unsigned, word
from parpm.shards.dwarf.index import NO_FILE, File, FileStub, Step, Token
from parpm.shards.dwarf.sections import DebugSections
from parpm.shards.text.debug_stubs import STUB

ADVANCE_LINE, SET_FILE = b"\x03", b"\x04"
_FIRST_SPECIAL = 13
_PATH, _DIRECTORY, _MD5, _SOURCE = 1, 2, 5, 0x2001
_NUMBER = rb"[\x80-\xff]*+[\x00-\x7f]"
_SET_ADDRESS, _END_SEQUENCE = b"\0\x09\x02", b"\0\x01\x01"
_SETTING = rb"[\x02-\x05\x0c]%s|[\x06-\x08\x0a\x0b]|\x09..|\x00\x09\x02.{8}|\x00[\x02-\x06]\x04%s" % (_NUMBER, _NUMBER)
_OPERATION = re.compile(rb"%s|\x00\x01\x01|." % _SETTING, re.DOTALL)
_ROW = re.compile(rb"(?:%s)*(?:[\x01\x0d-\xff]|\x00\x01\x01)" % _SETTING, re.DOTALL)
# No function is this long, so such a step is worth checking.
_LONG_STEP = 1 << 16


class ReadTable(NamedTuple):
    settings: bytes
    """The header's bytes from the least length of an instruction to the lengths of the opcodes."""
    files: list[File | FileStub]
    rows: list[int]


class _Row(NamedTuple):
    file: int | None
    advance: int
    added: int
    """What the opcode that ends the row adds to the line."""
    rest: list[Token]
    is_plain: bool
    ends_sequence: bool


def read_line_table(sections: DebugSections, offset: int, directory: bytes) -> ReadTable:
    data = sections[dwarf.LINE]
    version, end = fixed(data, offset + 4, 2), offset + 4 + fixed(data, offset)
    start = offset + (12 if version >= 5 else 10)
    tables = start + (version >= 4) + 4 + _FIRST_SPECIAL
    if version != sections.version or data[tables - _FIRST_SPECIAL] != _FIRST_SPECIAL:
        raise unknown("such a line table")
    found = _files(sections, tables, directory) if version >= 5 else _older_files(data, tables, directory)
    files = [FileStub(stub[1]) if (stub := STUB.fullmatch(file.name)) else file for file in found]
    line_base, line_range = data[tables - _FIRST_SPECIAL - 2 : tables - _FIRST_SPECIAL]
    rows = _Rows(
        sections, [sections.token(file) for file in files], int.from_bytes([line_base], signed=True), line_range
    )
    return ReadTable(
        data[start:tables], files, list(sections.tokens_of(rows.read(data[start + fixed(data, start - 4) : end])))
    )


def line_table_header(
    version: int, settings: bytes, directory: bytes, files: Sequence[File]
) -> list[bytes | tuple[bytes]]:
    """A line table's header from its settings on. A string in a tuple is to go into `.debug_line_str`."""
    directories = {directory: 0}
    indexes = [unsigned(directories.setdefault(file.directory, len(directories))) for file in files]
    paths = [directory, *(path.removeprefix(directory + b"/") if directory else path for path in list(directories)[1:])]
    if version < 5:
        entries = (b"%s\0%s\0\0" % (file.name, index) for file, index in zip(files, indexes, strict=True))
        return [settings, *(path + b"\0" for path in paths[1:]), b"\0", *entries, b"\0"]
    has_checksums, has_sources = all(file.checksum for file in files), any(file.source for file in files)
    formats = [(_PATH, Form.LINE_STRP), (_DIRECTORY, Form.UDATA)]
    formats += [(_MD5, Form.DATA16)] if has_checksums else []
    formats += [(_SOURCE, Form.LINE_STRP)] if has_sources else []
    header: list[bytes | tuple[bytes]] = [settings, bytes([1, _PATH, Form.LINE_STRP]), unsigned(len(paths))]
    header += [*((path,) for path in paths), bytes([len(formats)])]
    header += [*(unsigned(number) for each in formats for number in each), unsigned(len(files))]
    for file, index in zip(files, indexes, strict=True):
        header += [(file.name,), index, (file.checksum or b"") if has_checksums else b""]
        header += [(file.source or b"",)] if has_sources else []
    return header


def line_table_start(version: int, header_size: int, program_size: int) -> bytes:
    rest = word(version, 2) + (b"\x08\0" if version >= 5 else b"") + word(header_size)
    return word(len(rest) + header_size + program_size) + rest


class _Rows(dict[bytes, _Row]):
    def __init__(self, sections: DebugSections, files: list[int], line_base: int, line_range: int) -> None:
        self._sections, self._files, self._line_base, self._line_range = sections, files, line_base, line_range

    def read(self, program: bytes) -> Iterator[Token]:
        """Rows stay as they are while they keep to one stub's lines, which all move by the same amount."""
        rows = _ROW.findall(program)
        if sum(map(len, rows)) != len(program):
            raise unknown("such an opcode in a line table")
        file, line = NO_FILE, 1
        for text in rows:
            new_file, advance, added, rest, is_plain, ends_sequence = self[text]
            new_line = line + advance + added
            if is_plain and file != NO_FILE and (line == 0) == (new_line == 0):
                yield text
            else:
                new_file = new_file if new_file is not None else self._files[1] if file == NO_FILE else file
                yield Step(file, line, new_file, new_line, added)
                yield from rest
                file = new_file
            file, line = (NO_FILE, 1) if ends_sequence else (file, new_line)

    def __missing__(self, text: bytes) -> _Row:
        file, advance, rest, has_address = None, 0, list[Token](), False
        for operation in _OPERATION.findall(text):
            if operation.startswith(SET_FILE):
                file = self._files[read_unsigned(operation, 1)[0]]
            elif operation.startswith(ADVANCE_LINE):
                advance += read_signed(operation, 1)[0]
            elif operation.startswith(_SET_ADDRESS):
                rest, has_address = [*rest, _SET_ADDRESS, self._sections.address(operation[3:])], True
            else:
                rest.append(operation)
        special = operation[0] - _FIRST_SPECIAL
        added = self._line_base + special % self._line_range if special >= 0 else 0
        is_plain = file is None and not has_address and abs(advance) < _LONG_STEP
        row = self[text] = _Row(file, advance, added, rest, is_plain, operation == _END_SEQUENCE)
        return row


def _files(sections: DebugSections, at: int, directory: bytes) -> list[File]:
    data, tables = sections[dwarf.LINE], list[list[dict[int, bytes]]]()
    for _ in ("directories", "files"):
        numbers, at = data[at], at + 1
        formats = []
        for _ in range(numbers):
            content, at = read_unsigned(data, at)
            form, at = read_unsigned(data, at)
            formats.append((content, form))
        count, at = read_unsigned(data, at)
        tables.append([{} for _ in range(count)])
        for entry in tables[-1]:
            for content, form in formats:
                entry[content], at = _field(sections, at, content, form)
    paths = [directory, *(posixpath.join(directory, each[_PATH]) for each in tables[0][1:])]
    return [
        File(paths[read_unsigned(each[_DIRECTORY])[0]], each[_PATH], each.get(_MD5), each.get(_SOURCE) or None)
        for each in tables[1]
    ]


def _field(sections: DebugSections, at: int, content: int, form: int) -> tuple[bytes, int]:
    data = sections[dwarf.LINE]
    if content in (_PATH, _SOURCE) and form == Form.LINE_STRP:
        return sections.string(fixed(data, at), dwarf.LINE_STR), at + 4
    if (content, form) not in ((_DIRECTORY, Form.UDATA), (_MD5, Form.DATA16)):
        raise unknown(f"the content {content:#x} in a table of files")
    end = at + 16 if content == _MD5 else read_unsigned(data, at)[1]
    return data[at:end], end


def _older_files(data: bytes, at: int, directory: bytes) -> list[File]:
    """Read the files of a line table from before DWARF 5, where they count from 1."""
    paths, files = [directory], [File(directory, b"")]
    while path := data[at : data.index(0, at)]:
        paths.append(posixpath.join(directory, path))
        at += len(path) + 1
    at += 1
    while name := data[at : data.index(0, at)]:
        index, at = read_unsigned(data, at + len(name) + 1)
        at = read_unsigned(data, read_unsigned(data, at)[1])[1]
        files.append(File(paths[index], name))
    return files
