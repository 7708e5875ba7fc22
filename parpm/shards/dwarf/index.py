"""An object's DWARF with every number that depends on other objects taken out.

A *token* is one attribute's value, or a piece of a list or a line table. It is known by its place in `Index.tokens`.
The entries are a *stream* of tokens, in which an entry is its abbreviation and then one token for each attribute.
"""

import msgspec

Specification = tuple[int, int, int]
"""An attribute's name, its form and any implicit constant."""


class _Token(msgspec.Struct, array_like=True, frozen=True, gc=False):
    pass


class Abbreviation(_Token, frozen=True, tag=0):
    """The join chooses the size of a string's index, and the form of a reference."""

    kind: int
    has_children: bool
    attributes: tuple[Specification, ...]


class Text(_Token, frozen=True, tag=1):
    value: bytes
    form: int
    """`STRP`, `STRX`, or `UDATA` for an index in a macro."""


class LinkageName(_Token, frozen=True, tag=14):
    function: bytes
    """The stub of its lines."""
    form: int


class Address(_Token, frozen=True, tag=2):
    symbol: int
    addend: int
    relocation: int


class AddressIndex(_Token, frozen=True, tag=3):
    address: Address
    is_padded: bool = False
    """Whether the index is padded to a fixed size, so that the expression around it has a known length."""


class Reference(_Token, frozen=True, tag=4):
    position: int
    """The position in the stream of the entry that it refers to."""


class Stub(_Token, frozen=True, tag=5):
    """A reference to what this stands for."""

    identifier: bytes


class BaseType(_Token, frozen=True, tag=6):
    """The operand of a conversion."""

    position: int


class File(_Token, frozen=True, tag=7):
    directory: bytes
    name: bytes
    checksum: bytes | None = None
    source: bytes | None = None


class FileStub(_Token, frozen=True, tag=8):
    identifier: bytes


class Line(_Token, frozen=True, tag=9):
    file: bytes
    """The identifier of the file's stub."""
    stand_in: int


class Step(_Token, frozen=True, tag=10):
    """Takes a line table's registers from one file's token and line to another's, less what the row itself adds."""

    old_file: int
    old_line: int
    file: int
    line: int
    added_by_row: int


class Series(_Token, frozen=True, tag=11):
    """These tokens, one after another."""

    parts: tuple[int, ...]


class List(_Token, frozen=True, tag=12):
    """The index or the offset of these tokens in another section."""

    section: bytes
    parts: tuple[int, ...]


class LineTable(_Token, frozen=True, tag=13):
    """The offset of the unit's."""


Token = (
    bytes
    | Abbreviation
    | Text
    | LinkageName
    | Address
    | AddressIndex
    | Reference
    | Stub
    | BaseType
    | File
    | FileStub
    | Line
    | Step
    | Series
    | List
    | LineTable
)
NO_FILE = -1
"""The file before the first `Step` of a sequence."""


class Item(msgspec.Struct, array_like=True, gc=False):
    """A child of a unit or of a namespace. Such are placed, merged and left out as a whole."""

    start: int
    end: int
    scope: bytes | None
    """The stub of its namespace, if that is one."""
    parent: int | None
    """The item that is its namespace."""
    function: bytes | None = None
    """For a subprogram, the stub of its lines."""
    has_code: bool = False
    needs: list[int] = []
    """The other items that it refers to."""
    is_operand: bool = False
    """A conversion names it."""


class Location(msgspec.Struct, array_like=True, gc=False):
    """Where a global variable is, or a part of it."""

    variable: bytes
    offset: int
    size: int
    """The part's size in bits, or zero for the whole variable."""
    expression: int
    length: int


class Name(msgspec.Struct, array_like=True, gc=False):
    text: bytes
    extra: int
    """Its hash in `.debug_names`, or its kind in GNU's tables."""
    entry: Reference | Stub
    kind: int = 0


class Marker(msgspec.Struct, array_like=True, gc=False):
    target: Reference | Stub
    file: File | None


class Unit(msgspec.Struct):
    name: bytes
    directory: bytes
    attributes: list[tuple[Specification, int]]
    """The unit's attributes that do not depend on its code, with their tokens."""
    items: tuple[int, int] = (0, 0)
    """The start and the end of its own in `Index.items`."""
    ranges: list[tuple[Address, int]] = []
    is_contiguous: bool = False
    has_code: bool = False
    line_settings: bytes = b""
    main_file: File | None = None
    rows: list[int] = []
    address_ranges: list[tuple[Address, int]] = []
    tables: dict[bytes, list[Name]] = {}
    """The unit's names in each index section."""
    markers: dict[bytes, Marker] = {}


class Index(msgspec.Struct):
    version: int = 0
    tokens: list[Token] = []
    stream: bytes = b""
    """The entries' tokens, as an array of 32-bit numbers."""
    items: list[Item] = []
    units: list[Unit] = []
    locations: list[Location] = []
    counts: dict[int, int] = {}
    """How often each abbreviation is used."""
    template_values: list[int] = []
    """The positions of those that may hold a symbol's address."""
    symbols: list[bytes] = []
    """Their names, in an object that is not itself joined."""
