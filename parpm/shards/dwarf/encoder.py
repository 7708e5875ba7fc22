"""Turns one tree's tokens into bytes, for one joined unit."""

from collections import Counter
from collections.abc import Callable, Sequence
from itertools import accumulate, compress, filterfalse
from typing import Any

from parpm.shards.dwarf import format as dwarf
from parpm.shards.dwarf.arrangement import Arrangement
from parpm.shards.dwarf.format import Form, padded, signed, unsigned, word
from parpm.shards.dwarf.index import (
    NO_FILE,
    Abbreviation,
    Address,
    AddressIndex,
    BaseType,
    File,
    FileStub,
    Line,
    LineTable,
    LinkageName,
    List,
    Reference,
    Series,
    Step,
    Stub,
    Text,
    Unit,
)
from parpm.shards.dwarf.line_tables import ADVANCE_LINE, SET_FILE
from parpm.shards.dwarf.output import Buffer, Fixup, Output
from parpm.shards.dwarf.tree import Tree
from parpm.shards.text.debug_stubs import STUB
from parpm.support.errors import Mismatch

Encoded = tuple[bytes, Sequence[Fixup]]


class Forms:
    """The abbreviations, and the forms that all units use."""

    def __init__(self, arrangement: Arrangement) -> None:
        trees, version = [arrangement.description, *arrangement.shards], arrangement.described.index.version
        # Units share types, and inline each other's functions.
        self.crosses_units = len(arrangement.units) > 1
        self.reference_size = 8 if self.crosses_units and version == 2 else 4
        texts = {token.value for tree in trees for token in tree.tokens if type(token) is Text} if version >= 5 else ()
        names = {name for each in arrangement.described.functions for name in (each.name, each.linkage_name)}
        self.index_size = (len(names.union(filterfalse(STUB.match, texts))).bit_length() + 7) // 8 or 1
        counts: Counter[Any] = Counter()
        for tree in trees:
            counts.update({tree.tokens[token]: count for token, count in tree.index.counts.items() if count})
        self._codes: dict[Abbreviation, int] = {each: code for code, (each, _) in enumerate(counts.most_common(), 1)}

    def code(self, abbreviation: Abbreviation) -> bytes:
        return unsigned(self._codes.setdefault(abbreviation, len(self._codes) + 1))

    def table(self) -> bytes:
        forms = {
            Form.STRX: Form.STRX1 + self.index_size - 1,
            Form.REF4: Form.REF_ADDR if self.crosses_units else Form.REF4,
        }
        pieces = []
        for each, code in self._codes.items():
            pieces.append(unsigned(code) + unsigned(each.kind) + bytes([each.has_children]))
            for name, form, constant in each.attributes:
                pieces += (
                    unsigned(name),
                    unsigned(forms.get(form, form)),
                    signed(constant) if form == Form.IMPLICIT_CONST else b"",
                )
            pieces.append(b"\0\0")
        return b"".join([*pieces, b"\0"])


class Placement:
    """Where a joined unit is, and its table of files."""

    def __init__(self, unit: Unit, output: Output) -> None:
        self.start = self.end = 0
        self.line_table = output.start_of(dwarf.LINE, key=self)
        self.files: dict[tuple[bytes, bytes], tuple[int, File]] = {}
        self._first = 0 if unit.main_file else 1
        if unit.main_file:
            self.file_index(unit.main_file)

    def file_index(self, file: File) -> int:
        return self.files.setdefault((file.directory, file.name), (self._first + len(self.files), file))[0]


class Encoder(dict[int, bytes]):
    """A reference has its size at once, and its value after `bind_references`."""

    def __init__(
        self,
        tree: Tree,
        unit: Placement,
        arrangement: Arrangement,
        forms: Forms,
        output: Output,
        symbol: Callable[[int], int],
    ) -> None:
        """`symbol` gives the output's index for one of the tree's own object."""
        self._tree, self._unit, self._arrangement, self._forms, self._output = tree, unit, arrangement, forms, output
        self.symbol = symbol
        self._fixups: dict[int, Sequence[Fixup]] = {}
        self._references: list[tuple[int, Reference | Stub]] = []
        self._file_indexes = {NO_FILE: 1}

    def __missing__(self, number: int) -> bytes:
        token = self._tree.tokens[number]
        if isinstance(token, bytes):
            data = token
        elif isinstance(token, (Reference, Stub)):
            self._references.append((number, token))
            data = bytes(self._forms.reference_size)
        else:
            data, fixups = _ENCODINGS[type(token)](self, token)
            if fixups:
                self._fixups[number] = fixups
        self[number] = data
        return data

    def write(self, buffer: Buffer, tokens: Sequence[int]) -> None:
        pieces, fixups = list(map(self.__getitem__, tokens)), self._fixups
        if fixups and not fixups.keys().isdisjoint(tokens):
            starts = accumulate(map(len, pieces), initial=len(buffer.data))
            for token, start in compress(zip(tokens, starts, strict=False), map(fixups.__contains__, tokens)):
                buffer.fixups += [
                    (start + offset, kind, symbol, addend) for offset, kind, symbol, addend in fixups[token]
                ]
        buffer.data += b"".join(pieces)

    def bind_references(self) -> None:
        output, forms = self._output, self._forms
        kind, info = (
            output.address_type if forms.reference_size == 8 else output.offset_type,
            output.start_of(dwarf.INFO),
        )
        for number, reference in self._references:
            tree, position = self._arrangement.target(reference, self._tree)
            if not (offset := tree.offsets[position]):
                raise Mismatch("an entry of the debug information refers to one that was left out")
            if forms.crosses_units:
                self._fixups[number] = [(0, kind, info, offset)]
            else:
                self[number] = word(offset)

    def address(self, token: Address) -> Encoded:
        return bytes(8), [(0, token.relocation, self.symbol(token.symbol), token.addend)]

    def address_index(self, token: AddressIndex) -> Encoded:
        address = token.address
        index = self._output.address_index(address.relocation, self.symbol(address.symbol), address.addend)
        return padded(index) if token.is_padded else unsigned(index), ()

    def _abbreviation(self, token: Abbreviation) -> Encoded:
        return self._forms.code(token), ()

    def _text(self, token: Text) -> Encoded:
        if token.form == Form.STRP:
            return self._output.string(token.value)
        index = self._output.string_index(token.value)
        return word(index, self._forms.index_size) if token.form == Form.STRX else unsigned(index), ()

    def _linkage_name(self, token: LinkageName) -> Encoded:
        return self._text(Text(self._arrangement.linkage_name(token), token.form))

    def _base_type(self, token: BaseType) -> Encoded:
        tree, position = self._tree, token.position
        for start, _, other, other_start in () if tree.offsets[position] else tree.twins:
            if start == position:
                return padded(other.offsets[other_start] - self._unit.start), ()
        return padded(tree.offsets[position] - self._unit.start), ()

    def _file(self, token: File | FileStub) -> Encoded:
        return unsigned(self._index_of(token)), ()

    def _index_of(self, token: object) -> int:
        file = self._arrangement.lines(token.identifier).file if isinstance(token, FileStub) else token
        assert isinstance(file, File)
        return self._unit.file_index(file)

    def _line(self, token: Line) -> Encoded:
        return unsigned(self._arrangement.real_line(token.file, token.stand_in)), ()

    def _step(self, token: Step) -> Encoded:
        (old_file, old_line), (file, line) = (
            self._position(token.old_file, token.old_line),
            self._position(token.file, token.line),
        )
        advance = line - token.added_by_row - old_line
        return (SET_FILE + unsigned(file) if file != old_file else b"") + (
            ADVANCE_LINE + signed(advance) if advance else b""
        ), ()

    def _position(self, file: int, line: int) -> tuple[int, int]:
        token = self._tree.tokens[file] if file != NO_FILE else None
        if (index := self._file_indexes.get(file)) is None:
            index = self._file_indexes[file] = self._index_of(token)
        return index, self._arrangement.real_line(token.identifier, line) if line and isinstance(
            token, FileStub
        ) else line

    def _series(self, token: Series) -> Encoded:
        self.write(buffer := Buffer(), token.parts)
        return bytes(buffer.data), buffer.fixups

    def _list(self, token: List) -> Encoded:
        value = self._output.start_list(token.section)
        self.write(self._output.buffers[token.section], token.parts)
        return value

    def line_table(self, _: LineTable | None = None) -> Encoded:
        return bytes(4), [(0, self._output.offset_type, self._unit.line_table, 0)]


_ENCODINGS: dict[type, Callable[[Encoder, Any], Encoded]] = {
    Abbreviation: Encoder._abbreviation,
    Text: Encoder._text,
    LinkageName: Encoder._linkage_name,
    Address: Encoder.address,
    AddressIndex: Encoder.address_index,
    BaseType: Encoder._base_type,
    File: Encoder._file,
    FileStub: Encoder._file,
    Line: Encoder._line,
    Step: Encoder._step,
    Series: Encoder._series,
    List: Encoder._list,
    LineTable: Encoder.line_table,
}
