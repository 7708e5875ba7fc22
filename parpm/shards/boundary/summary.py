"""What the boundary and the partitioner need to know about each symbol that a module defines."""

from collections import Counter
from collections.abc import Container, Iterable, Mapping
from functools import cached_property
from itertools import chain

import msgspec

from parpm.shards.boundary.arguments import Arguments, note_arguments
from parpm.shards.text.grammar import (
    LOCAL,
    USED_LISTS,
    Header,
    addressed_blocks,
    differences,
    is_edited_rust_file,
    panic_location,
    parse_header,
    referenced_names,
)
from parpm.shards.text.instructions import (
    callees_with,
    constant_results,
    has_inline_assembly,
    inlining_weight,
    instruction_count,
    loaded_symbols,
    other_attachments,
)
from parpm.shards.text.lexer import Lexed
from parpm.shards.text.listing import Listing
from parpm.shards.text.metadata import has_flag
from parpm.shards.text.numbers import PassedNumber, cut_out_numbers
from parpm.shards.text.tokens import digest_of
from parpm.shards.vocabulary import LINKAGES, METADATA, Rule

UNKNOWN_METADATA = other_attachments(METADATA)
_TYING_METADATA = [b"!" + kind for kind, entry in METADATA.items() if entry.rule is Rule.TOGETHER]


class Definition(msgspec.Struct, array_like=True, gc=False):
    name: bytes
    calls: dict[bytes, int]
    """How often it calls each defined function."""
    addresses: list[bytes]
    """The other symbols that it names, declared ones included."""
    kind: str
    linkage: bytes
    is_function: bool
    is_local: bool
    is_discardable: bool
    size: int
    weight: int
    properties: dict[bytes, bytes]
    attributes: bytes
    always_inline: bool
    may_inline: bool
    interposable: bool
    binds_locally: bool
    """Exported, yet dso_local."""
    has_known_value: bool
    neighbours: list[bytes]
    """Symbols whose positions the assembler needs in order to emit this one."""
    has_assembly: bool
    forces: list[bytes]
    """Callees that a call here demands to have inlined."""
    unknown_metadata: list[bytes]
    in_metadata: list[bytes]
    """The symbols that its metadata names, where that is known. That keeps none of them alive."""
    only_reads: list[bytes]
    """The static variables among its `addresses` of which it makes no other use than to load from them."""
    results: tuple[bytes, int, int] | None
    """The type and the bounds, if it returns only numbers and the linker cannot choose another version."""
    is_opaque: bool
    """Its attributes forbid conclusions about its arguments and results."""
    numbers: list[PassedNumber]
    numberless_digest: bytes
    """The digest of its piece with the `numbers` left out."""
    is_position: bool
    """It says where in the user's Rust a panic comes from."""
    references: list[bytes] = []
    """The calls, then the addresses."""

    @property
    def comdat(self) -> bytes | None:
        group = self.properties.get(b"comdat")
        return None if group is None else group or self.name


Summary = dict[bytes, Definition]


class Summariser:
    def __init__(self, printed: Listing, lasting_names: Mapping[bytes, bytes]) -> None:
        """`lasting_names` has what the lexer calls attribute groups and metadata, once it has met them."""
        self._printed, self._lasting = printed, lasting_names
        self._always, self._never = printed.groups_with(b"alwaysinline"), printed.groups_with(b"noinline")
        self._interposition = has_flag(printed, b"SemanticInterposition")
        self._opaque = set[bytes]().union(*map(printed.groups_with, (b"optnone", b"naked", b"noipa", b"nobuiltin")))
        statics = printed.statics()
        self._static_functions = set(filter(printed.is_function, statics))
        self._static_variables = set(statics) - self._static_functions
        self.arguments: Arguments = {}

    def definition(self, name: bytes, text: bytes, lexed: Lexed) -> Definition | None:
        """Summarise a symbol.

        Its `calls` include declared functions until `resolve_calls` has seen every definition.
        """
        if name in USED_LISTS or (header := parse_header(text)) is None:
            return None
        linkage, attributes, lasting, mentions = header.linkage, header.attributes, self._lasting, lexed.mentions
        is_function, calls, properties = header.kind == "function", lexed.calls, header.properties()
        exported = linkage not in LOCAL and not header("visibility")
        interposable = LINKAGES[linkage].replaceable or (self._interposition and exported and not header("dso_local"))
        is_exact = not interposable and (linkage in LOCAL or not linkage)
        size = instruction_count(text) if is_function else 0
        if is_function and not self._static_functions.isdisjoint(calls):
            note_arguments(self.arguments, name, header, text, self._static_functions)
        numberless, numbers = cut_out_numbers(lexed.piece.lexed) if is_function else (b"", [])
        return Definition(
            name=name,
            kind=header.kind,
            linkage=linkage,
            is_function=is_function,
            is_local=linkage in LOCAL,
            is_discardable=LINKAGES[linkage].discardable,
            size=size,
            weight=inlining_weight(text, size, mentions) if is_function else 0,
            calls=calls,
            addresses=lexed.addresses,
            properties={key: lasting.get(value, value) for key, value in properties.items()},
            attributes=lasting.get(attributes, attributes),
            always_inline=is_function and attributes in self._always,
            may_inline=is_function and not interposable and attributes not in self._never,
            interposable=interposable,
            binds_locally=exported and not linkage and bool(header("dso_local")) and header.kind != "ifunc",
            has_known_value=header.kind == "constant" and not header("uninitialised") and linkage != b"appending",
            neighbours=_neighbours(self._printed, header, text),
            has_assembly=is_function and has_inline_assembly(text),
            forces=self._forced_by(text) if is_function else [],
            unknown_metadata=_unknown_metadata(header, text),
            in_metadata=lexed.in_metadata,
            only_reads=self._only_read(text, mentions, calls) if is_function else [],
            results=constant_results(text) if is_function and is_exact else None,
            is_opaque=attributes in self._opaque,
            numbers=numbers,
            numberless_digest=digest_of(numberless) if numbers else b"",
            is_position=header.kind == "constant" and linkage in LOCAL and self._is_position(header("value")),
        )

    def _is_position(self, value: bytes) -> bool:
        location = panic_location(value)
        return location is not None and is_edited_rust_file(self._printed.text(location[0]))

    def _only_read(self, function: bytes, mentions: Mapping[bytes, int], calls: Container[bytes]) -> list[bytes]:
        if self._static_variables.isdisjoint(mentions):
            return []
        loads = Counter(name for name in loaded_symbols(function) if name in self._static_variables)
        return [name for name, count in loads.items() if count == mentions.get(name) and name not in calls]

    def _forced_by(self, function: bytes) -> list[bytes]:
        return callees_with(function, self._forcing) if self._forcing else []

    @cached_property
    def _forcing(self) -> set[bytes]:
        # Nearly every definition has a processor, so the groups without one are those of calls.
        return self._always - self._printed.groups_with(b"target-cpu")


def resolve_calls(summary: Summary, symbols: Iterable[bytes]) -> None:
    # One object for each name, since C++ names are long enough for hashing and comparing them to dominate.
    same = {name: name for name in chain(symbols, summary)}
    for definition in summary.values():
        if addresses := definition.addresses:
            addresses[:] = map(same.__getitem__, addresses)
        if named := definition.calls:
            definition.calls = calls = {}
            for name, count in named.items():
                if (name := same[name]) in summary:
                    calls[name] = count
                else:
                    addresses.append(name)
        definition.references = [*definition.calls, *addresses]


def _neighbours(listing: Listing, header: Header, text: bytes) -> list[bytes]:
    found, properties = addressed_blocks(text), header.properties()
    if header.kind in ("alias", "ifunc"):
        found += referenced_names(text)
    elif subtracted := differences(header.tail if header.kind == "function" else header("value")):
        found += referenced_names(b" ".join(subtracted))
    for kind in _TYING_METADATA:
        if node := properties.get(kind):
            found += referenced_names(listing.node(node))
    return found


def _unknown_metadata(header: Header, text: bytes) -> list[bytes]:
    kinds = [key[1:] for key in header.properties() if key.startswith(b"!") and not METADATA.entry(key[1:])]
    return sorted({*kinds, *UNKNOWN_METADATA.findall(text)}) if header.kind == "function" else kinds
