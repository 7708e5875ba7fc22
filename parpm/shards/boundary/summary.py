"""What the boundary and the partitioner need to know about each symbol that a module defines."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from parpm.shards.boundary.vocabulary import LINKAGES, METADATA, Rule
from parpm.shards.text.grammar import (
    LOCAL,
    USED_LISTS,
    Header,
    addressed_blocks,
    differences,
    mentions,
    parse_header,
    referenced_names,
)
from parpm.shards.text.instructions import (
    callees_with,
    has_inline_assembly,
    inlining_weight,
    instruction_count,
    other_attachments,
)
from parpm.shards.text.listing import Listing, Span
from parpm.shards.text.metadata import has_flag

UNKNOWN_METADATA = other_attachments(METADATA)
_TYING_METADATA = [b"!" + kind for kind, entry in METADATA.items() if entry.rule is Rule.TOGETHER]


@dataclass(slots=True)
class Definition:
    name: bytes
    calls: dict[bytes, int]
    """How often it calls each defined function."""
    addresses: list[bytes]
    """The other symbols that it names, declared ones included."""
    kind: str
    linkage: bytes
    size: int
    weight: int
    properties: Mapping[bytes, bytes]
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
    references: list[bytes] = field(init=False)
    """The calls, then the addresses."""

    @property
    def is_function(self) -> bool:
        return self.kind == "function"

    @property
    def is_local(self) -> bool:
        return self.linkage in LOCAL

    @property
    def is_discardable(self) -> bool:
        return LINKAGES[self.linkage].discardable

    @property
    def comdat(self) -> bytes | None:
        group = self.properties.get(b"comdat")
        return None if group is None else group or self.name


Summary = dict[bytes, Definition]


def definitions(listing: Listing, span: Span) -> Iterator[Definition]:
    """Those that start in the span. Their `calls` include declared functions, until `collect` has seen them all."""
    always_inline, never_inline = listing.groups_with(b"alwaysinline"), listing.groups_with(b"noinline")
    # Nearly every definition has a processor, so the groups without one are those of calls.
    forcing = always_inline - listing.groups_with(b"target-cpu")
    interposition = has_flag(listing, b"SemanticInterposition")
    # One object for each name, since C++ names are long enough for hashing and comparing them to dominate.
    names, numbers = listing.names, listing.numbers
    for name in listing.symbols_from(span):
        text = listing.text(name)
        if name in USED_LISTS or (header := parse_header(text)) is None:
            continue
        linkage, attributes, properties = header.linkage, header.attributes, header.properties()
        is_function = header.kind == "function"
        mentioned = mentions(header, text)
        exported = linkage not in LOCAL and not header("visibility")
        interposable = LINKAGES[linkage].replaceable or (interposition and exported and not header("dso_local"))
        size = instruction_count(text) if is_function else 0
        yield Definition(
            name=name,
            kind=header.kind,
            linkage=linkage,
            size=size,
            weight=inlining_weight(text, size, mentioned) if is_function else 0,
            calls={names[numbers[c[:-1]]]: n for c, n in mentioned.items() if c.endswith(b"(") and c[:-1] in numbers},
            addresses=[names[numbers[other]] for other in mentioned if other in numbers],
            properties=properties,
            attributes=attributes,
            always_inline=is_function and attributes in always_inline,
            may_inline=is_function and not interposable and attributes not in never_inline,
            interposable=interposable,
            binds_locally=exported and not linkage and bool(header("dso_local")) and header.kind != "ifunc",
            has_known_value=header.kind == "constant" and not header("uninitialised") and linkage != b"appending",
            neighbours=_neighbours(listing, header, text),
            has_assembly=is_function and has_inline_assembly(text),
            forces=callees_with(text, forcing) if forcing else [],
            unknown_metadata=_unknown_metadata(header, text),
        )


def collect(found: Iterable[Definition]) -> Summary:
    summary = {definition.name: definition for definition in found}
    for definition in summary.values():
        for declared in [name for name in definition.calls if name not in summary]:
            definition.addresses.append(declared)
            del definition.calls[declared]
        definition.references = [*definition.calls, *definition.addresses]
    return summary


def _neighbours(listing: Listing, header: Header, text: bytes) -> list[bytes]:
    data = header.tail if header.kind == "function" else header("value")
    found = addressed_blocks(text)
    found += referenced_names(text if header.kind in ("alias", "ifunc") else b" ".join(differences(data)))
    for kind in _TYING_METADATA:
        if node := header.properties().get(kind):
            found += referenced_names(listing.node(node))
    return found


def _unknown_metadata(header: Header, text: bytes) -> list[bytes]:
    kinds = [key[1:] for key in header.properties() if key.startswith(b"!") and not METADATA.entry(key[1:])]
    return sorted({*kinds, *UNKNOWN_METADATA.findall(text)}) if header.kind == "function" else kinds
