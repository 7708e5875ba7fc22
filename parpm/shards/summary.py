"""What the partitioner needs to know about each symbol that a module defines."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from parpm.shards.grammar import (
    DISCARDABLE,
    INTERPOSABLE,
    LOCAL,
    NAME,
    USED_LISTS,
    Header,
    exact_names,
    instruction_count,
    mentions,
    parse_header,
    referenced_names,
    unescape,
)
from parpm.shards.listing import Listing, Span

_INLINE_ASSEMBLY = re.compile(rb' asm (?:(?:sideeffect|alignstack|inteldialect|unwind) )*("[^"]*")')
_BLOCK_ADDRESS = re.compile(rb"blockaddress\(@(%s)," % NAME)
_CALL_WITH_ATTRIBUTES = re.compile(rb"@(%s)\(.*\) (#\d+)" % NAME)
_DIFFERENCE = re.compile(rb"\bsub (?:n[us]w )*\(")
_FREE = (b"= getelementptr ", b"  br label", b"= phi ")
_FREE_INTRINSICS = (b"llvm.lifetime.", b"llvm.assume", b"llvm.experimental.noalias")

CALL_WEIGHT = 8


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
    always_inline: bool
    may_inline: bool
    interposable: bool
    binds_locally: bool
    """Exported, yet dso_local."""
    neighbours: list[bytes]
    """Symbols whose positions the assembler needs in order to emit this one."""
    assembly: list[bytes]
    forces: list[bytes]
    """Callees that a call here demands to have inlined."""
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
        return self.linkage in DISCARDABLE

    @property
    def comdat(self) -> bytes | None:
        group = self.properties.get(b"comdat")
        return None if group is None else group or self.name


Summary = dict[bytes, Definition]


def summarise(listing: Listing) -> Summary:
    """The definitions, in module order."""
    return collect(definitions(listing, (0, listing.symbols_end)))


def definitions(listing: Listing, span: Span) -> Iterator[Definition]:
    """Those that start in the span. Their `calls` include declared functions, until `collect` has seen them all."""
    groups = listing.attribute_groups
    always_inline = {number for number, group in groups.items() if b" alwaysinline " in group}
    never_inline = {number for number, group in groups.items() if b" noinline " in group}
    forcing = {number for number in always_inline if b'"target-' not in groups[number]}
    interposition = has_flag(listing, b"SemanticInterposition")
    # One object for each name, since C++ names are long enough for hashing and comparing them to dominate.
    names, numbers = listing.names, listing.numbers
    for name in listing.symbols_from(span):
        text = listing.text(name)
        if name in USED_LISTS or (header := parse_header(text)) is None:
            continue
        linkage, dso_local, visibility = header.fields.group("linkage", "dso_local", "visibility")
        is_function = header.kind == "function"
        attributes = header.fields["attributes"] if is_function else None
        mentioned = mentions(header, text)
        exported = linkage not in LOCAL and not visibility
        interposable = linkage in INTERPOSABLE or (interposition and exported and not dso_local)
        size = instruction_count(text) if is_function else 0
        yield Definition(
            name=name,
            kind=header.kind,
            linkage=linkage or b"",
            size=size,
            weight=inlining_weight(text, size, mentioned) if is_function else 0,
            calls={names[numbers[c[:-1]]]: n for c, n in mentioned.items() if c.endswith(b"(") and c[:-1] in numbers},
            addresses=[names[numbers[other]] for other in mentioned if other in numbers],
            properties=header.properties(),
            always_inline=attributes in always_inline,
            may_inline=is_function and not interposable and attributes not in never_inline,
            interposable=interposable,
            binds_locally=exported and not linkage and bool(dso_local) and header.kind != "ifunc",
            neighbours=_neighbours(listing, header, text),
            assembly=inline_assembly(text),
            forces=[f for f, group in _CALL_WITH_ATTRIBUTES.findall(text) if group in forcing] if forcing else [],
        )


def collect(found: Iterable[Definition]) -> Summary:
    summary = {definition.name: definition for definition in found}
    for definition in summary.values():
        for declared in [name for name in definition.calls if name not in summary]:
            definition.addresses.append(declared)
            del definition.calls[declared]
        definition.references = [*definition.calls, *definition.addresses]
    return summary


def inline_assembly(text: bytes) -> list[bytes]:
    return list(map(unescape, _INLINE_ASSEMBLY.findall(text))) if b" asm " in text else []


def used_names(listing: Listing, used_list: bytes) -> list[bytes]:
    return exact_names(listing.text(used_list))[1:] if used_list in listing.symbols else []


def has_flag(listing: Listing, name: bytes) -> bool:
    """Whether the module has this integer flag, and not as zero."""
    flags = re.findall(rb"!\d+", listing.named_metadata.get(b"!llvm.module.flags", b""))
    return any(re.search(rb'!"%s", i32 [1-9]' % name, listing.node(flag)) for flag in flags)


def inlining_weight(text: bytes, size: int, mentioned: Counter[bytes]) -> int:
    """Roughly what LLVM's inliner charges for a function, given its size and what its body mentions."""
    weight = size - 1 - sum(map(text.count, _FREE))
    for name, count in mentioned.items():
        if name.startswith(_FREE_INTRINSICS):
            weight -= count
        elif name.endswith(b"(") and not name.startswith(b"llvm."):
            weight += count * (CALL_WEIGHT - 1)
    return weight


def _neighbours(listing: Listing, header: Header, text: bytes) -> list[bytes]:
    tail = header.fields["tail"]
    data = tail if header.kind == "function" else header.fields["value"]
    found: list[bytes] = _BLOCK_ADDRESS.findall(text) if b"blockaddress(" in text else []
    if header.kind in ("alias", "ifunc") or (b"sub " in data and _DIFFERENCE.search(data)):
        found += referenced_names(data if header.kind == "function" else text)
    if b"!associated" in tail:
        found += referenced_names(listing.node(header.properties()[b"!associated"]))
    return found
