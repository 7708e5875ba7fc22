"""Writes a module without code that describes all that the stubs stand for: types, variables, macros and files.

A *marker* is an imported declaration in it, which says where LLVM has put what a stub stands for.
"""

import hashlib
import re
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from parpm.shards.text.debug_stubs import (
    LOCAL_SCOPES,
    Meaning,
    StubbedPart,
    scope_stub,
    stem_of,
    stub_name,
    subprogram_around,
)
from parpm.shards.text.grammar import NAME
from parpm.shards.text.listing import Listing
from parpm.shards.text.metadata import (
    FLAGS,
    UNITS,
    as_list,
    fields,
    kind_of,
    module_flags,
    references,
    with_lists,
    without_lists,
)
from parpm.shards.text.tokens import tokenise
from parpm.support.errors import NeedsOnePiece
from parpm.support.graph import components
from parpm.support.ir_strings import unescape

_DEBUG_FLAGS = (b"Debug Info Version", b"Dwarf Version", b"PIC Level", b"PIE Level")
_IDENTIFIER = re.compile(rb', identifier: ("[^"]*+")')
# DWARF gets no other value of a template's parameter, and the others may need the module's types.
_VALUE = re.compile(rb'"[^"]*+"|value: (.*)\)$')
_PLAIN_VALUE = re.compile(
    rb"(?:i\d++|half|bfloat|float|double|\w*fp\d++) [-\w.+]++|ptr (?:null|@(?:%s))|null|!.*" % NAME
)
_VARIABLE_COUNT = re.compile(rb"count: (![0-9]++)")


class Function(NamedTuple):
    name: bytes
    linkage_name: bytes
    unit: int
    lists_statics: bool = False


class Lines(NamedTuple):
    marker: int | None
    """A marker that is declared in the file of these lines."""
    shift: int
    lowest: int
    highest: int
    function: int


class Description(NamedTuple):
    text: bytes
    units: dict[int, tuple[bytes, int]]
    """The stub and a marker of each unit that gets DWARF, by its position in the module."""
    entities: dict[bytes, int]
    """The marker of each stub."""
    lines: dict[bytes, Lines]
    functions: list[Function]
    """The description has a stub for each, which its position names."""
    retained: list[int]
    """The markers of the types that a unit describes although nothing uses them."""
    same_address: dict[bytes, bytes]
    """Maps the stub of a constant that was merged into another to the other's stub."""


def describe(parts: Sequence[StubbedPart], module: Listing) -> Description:
    return _Describer(parts, module).run()


class _Unit(NamedTuple):
    without_lists: bytes
    variables: list[bytes]
    imports: list[bytes]


class _Source(dict[bytes, bytes]):
    """Maps a part's tokens to the description's, for one unit. Two units of C share no structure."""

    def __init__(self, describer: "_Describer", listing: Listing, unit: int) -> None:
        self.describer, self.listing, self.unit = describer, listing, unit
        self.namesakes = Counter[bytes]()

    def __missing__(self, token: bytes) -> bytes:
        if token.startswith(b"%"):
            raise NeedsOnePiece("its debug information holds a value of a structure")
        if token.startswith(b"@"):
            self.describer.symbols[token] = None
        new = self[token] = self.describer.node_for(self, token) if token.startswith(b"!") else token
        return new

    def translate(self, text: bytes) -> bytes:
        parts = tokenise(text)
        parts[1::2] = map(self.__getitem__, parts[1::2])
        return b"".join(parts)


class _Describer:
    def __init__(self, parts: Sequence[StubbedPart], module: Listing) -> None:
        self._parts, self._module, self._listings = parts, module, [part.listing() for part in parts]
        self._units = [{unit: position for position, unit in enumerate(part.units)} for part in parts]
        known = [fields(self._listings[0], unit) for unit in parts[0].units]
        self._written = {at: None for at, unit in enumerate(known) if unit.get(b"emissionKind") != b"NoDebug"}
        self._sources: dict[tuple[int, int], _Source] = {}
        self._part_of: dict[int, int] = {id(listing): part for part, listing in enumerate(self._listings)}
        self._shapes: list[dict[bytes, bytes]] = [{} for _ in parts]
        self._count = len(known)
        self._pending: deque[tuple[_Source, bytes, bytes]] = deque()
        self._nodes: list[bytes] = []
        self._identities: dict[object, bytes] = {}
        self._function_numbers: dict[object, int] = {}
        self._functions: list[Function] = []
        self._markers: dict[tuple[int, bytes, bytes], int] = {}
        self._variables: dict[int, dict[bytes, bytes]] = {}
        """For each unit, the variables that it does not list itself, with their expressions."""
        self.symbols: dict[bytes, None] = {}

    def run(self) -> Description:
        first, listing, module = self._parts[0], self._listings[0], self._module
        self._nothing = self._add(b'!DINamespace(name: "%s", scope: null)' % stub_name(b""))
        units = {at: self._unit(self._source(0, at), first.units[at]) for at in self._written}
        listed = {
            self._source(0, at)[fields(listing, each)[b"var"]]
            for at in units
            for each in self._entries(first.units[at], b"globals")
        }
        described = Description(b"", {}, {}, {}, self._functions, [], {})
        for at in units:
            described.units[at] = (first.unit_stubs[at], self._marker(at, self._nothing))
            for node in (*self._entries(first.units[at], b"enums"), *self._entries(first.units[at], b"retainedTypes")):
                described.retained.append(self._marker(at, self._source(0, at)[node]))
        for symbol in (*module.symbols, *module.index["merged"]) if units else ():
            for identifier, part, meaning in self._meanings(stem_of(symbol)):
                self._note(described, identifier, part, meaning)
                if meaning.kind == "variable" and (original := module.index["merged"].get(symbol)):
                    described.same_address[identifier] = stem_of(original) + b".0"
        while self._pending:
            self._add_pending(*self._pending.popleft())
        return described._replace(text=self._text(units, listed))

    def node_for(self, source: _Source, token: bytes) -> bytes:
        listing, part = source.listing, self._part_of[id(source.listing)]
        text, kind = listing.node(token), kind_of(listing, token)
        identity: object = None
        if kind == b"DICompileUnit":
            return b"!%d" % self._written_unit(self._units[part][token])
        if kind in LOCAL_SCOPES and (subprogram := subprogram_around(listing, token)):
            if (known := self._identities.get(number := self._function(part, subprogram))) is None:
                stub = scope_stub(listing, b"%d" % number, subprogram, fields(listing, subprogram)[b"unit"])
                known = self._identities[number] = self._add(stub)
            return known
        if kind == b"DILocalVariable":
            raise NeedsOnePiece("a type in its debug information depends on a local variable")
        # LLVM's parser makes one of any two nodes that are alike, unless they are distinct or in a cycle.
        if kind == b"DICompositeType" and (name := _odr_name(text)):
            identity = name
        elif text.startswith(b"distinct ") or (kind == b"DICompositeType" and b"DW_TAG_array_type" not in text[:48]):
            shape = self._shape(part, token)
            source.namesakes[shape] += kind == b"DIGlobalVariable"
            identity = (source.unit, shape, source.namesakes[shape])
        if (new := self._identities.get(identity)) is None:
            self._pending.append((source, token, new := self._number()))
            if identity is not None:
                self._identities[identity] = new
        return new

    def _unit(self, source: _Source, unit: bytes) -> _Unit:
        lists = (b"globals", b"imports")
        variables, imports = ([source[entry] for entry in self._entries(unit, field)] for field in lists)
        return _Unit(source.translate(without_lists(source.listing.node(unit), lists)), variables, imports)

    def _entries(self, unit: bytes, field: bytes) -> list[bytes]:
        listed = fields(self._listings[0], unit).get(field)
        return references(self._listings[0].node(listed)) if listed else []

    def _meanings(self, stem: bytes) -> Iterator[tuple[bytes, int, Meaning]]:
        """Several parts may have declared a symbol."""
        having = [(each.meanings[stem][0].unit, at) for at, each in enumerate(self._parts) if stem in each.meanings]
        for _, part in sorted(having)[:1]:
            for position, meaning in enumerate(self._parts[part].meanings[stem]):
                yield b"%s.%d" % (stem, position), part, meaning

    def _note(self, described: Description, identifier: bytes, part: int, meaning: Meaning) -> None:
        unit = self._written_unit(meaning.unit)
        source, listing = self._source(part, unit), self._listings[part]
        if meaning.kind != "lines":
            described.entities[identifier] = self._marker(unit, node := source[meaning.node])
            if meaning.kind == "variable":
                self._variables.setdefault(unit, {}).setdefault(node, _unlocated(node))
            return
        is_new = len(self._functions)
        function = self._function(part, meaning.node)
        # From LLVM 23, a function lists its own statics.
        listed = fields(listing, meaning.node).get(b"retainedNodes") if function == is_new else None
        for node in references(listing.node(listed)) if listed else ():
            if kind_of(listing, node) == b"DIGlobalVariableExpression":
                self._variables.setdefault(unit, {})[source[fields(listing, node)[b"var"]]] = source[node]
                self._functions[function] = self._functions[function]._replace(lists_statics=True)
        marker = self._marker(unit, self._nothing, source[meaning.file]) if meaning.file else None
        described.lines[identifier] = Lines(marker, meaning.shift, meaning.lowest, meaning.highest, function)

    def _written_unit(self, unit: int) -> int:
        return unit if unit in self._written else next(iter(self._written))

    def _source(self, part: int, unit: int) -> _Source:
        if (part, unit) not in self._sources:
            self._sources[part, unit] = _Source(self, self._listings[part], unit)
        return self._sources[part, unit]

    def _marker(self, unit: int, entity: bytes, file: bytes = b"") -> int:
        return self._markers.setdefault((unit, entity, file), len(self._markers))

    def _function(self, part: int, subprogram: bytes) -> int:
        if (number := self._function_numbers.get((part, subprogram))) is None:
            unit, name, linkage_name, *_ = identity = self._function_identity(part, subprogram)
            if (number := self._function_numbers.setdefault(identity, len(self._functions))) == len(self._functions):
                self._functions.append(Function(unescape(name), unescape(linkage_name), self._written_unit(unit)))
            self._function_numbers[part, subprogram] = number
        return number

    def _function_identity(self, part: int, subprogram: bytes) -> tuple[int, bytes, bytes, bytes, bytes]:
        known = fields(listing := self._listings[part], subprogram)
        file = listing.node(known[b"file"]) if known.get(b"file", b"null") != b"null" else b""
        name, linkage_name, line = (known.get(key, b"") for key in (b"name", b"linkageName", b"line"))
        return self._units[part][known[b"unit"]], name, linkage_name, line, file

    def _shape(self, part: int, root: bytes) -> bytes:
        """A digest of all that a node leads to, which is the same from any part."""
        listing, shapes = self._listings[part], self._shapes[part]
        texts: dict[bytes, list[bytes]] = {}

        def unknown_operands(node: bytes) -> list[bytes]:
            if name := self._name(part, node):
                texts[node] = [name]
            else:
                texts[node] = tokenise(listing.node(node))
            return [token for token in texts[node][1::2] if token.startswith(b"!") and token not in shapes]

        def spelled_out(start: bytes, members: set[bytes]) -> tuple[bytes, list[bytes]]:
            order, numbers, digest = [start], {start: b"#0"}, hashlib.sha256()
            for node in order:
                for token in texts[node][1::2]:
                    if token in members and token not in numbers:
                        numbers[token] = b"#%d" % len(order)
                        order.append(token)
                digest.update(b"".join([numbers.get(each) or shapes.get(each, each) for each in texts[node]]) + b"\n")
            return digest.digest(), order

        for members in components([root], unknown_operands) if root not in shapes else ():
            # A cycle is read from its longest node, so that it does not matter where it was entered.
            outlines = {
                node: b"".join([each for each in texts[node] if each[:1] != b"!" or b"(" in each]) for node in members
            }
            longest = max(outlines.values(), key=lambda outline: (len(outline), outline))
            digest, order = min(spelled_out(node, set(members)) for node in members if outlines[node] == longest)
            shapes.update((node, b"%s%d" % (digest, position)) for position, node in enumerate(order))
        return shapes[root]

    def _name(self, part: int, node: bytes) -> bytes | None:
        """A name that identifies the node without its operands, if it has one."""
        kind = kind_of(listing := self._listings[part], node)
        if kind == b"DICompileUnit":
            return b"unit %d" % self._units[part][node]
        if kind in LOCAL_SCOPES and (subprogram := subprogram_around(listing, node)):
            return b"function %d %s %s %s %s" % self._function_identity(part, subprogram)
        return _odr_name(listing.node(node)) if kind == b"DICompositeType" else None

    def _number(self) -> bytes:
        self._count += 1
        return b"!%d" % (self._count - 1)

    def _add(self, text: bytes) -> bytes:
        self._nodes.append(b"%s = %s" % (number := self._number(), text))
        return number

    def _add_pending(self, source: _Source, token: bytes, number: bytes) -> None:
        text = source.listing.node(token)
        if text.startswith(b"!DITemplateValueParameter"):
            text = _VALUE.sub(
                lambda at: b"value: null)" if at[1] and not _PLAIN_VALUE.fullmatch(at[1]) else at[0], text
            )
        elif (count := text.startswith(b"!DISubrange(") and _VARIABLE_COUNT.search(text)) and (
            kind_of(source.listing, count[1]) == b"DILocalVariable"
        ):
            text = text.replace(count[0], b"count: -1")
        self._nodes.append(b"%s = %s" % (number, source.translate(text)))

    def _text(self, units: dict[int, _Unit], listed: set[bytes]) -> bytes:
        markers: dict[int, list[bytes]] = {unit: [] for unit in units}
        for (unit, entity, file), number in self._markers.items():
            where = b", file: %s, line: 1" % file if file else b""
            rest = b'name: "%s", scope: !%d, entity: %s%s' % (stub_name(b"%d" % number), unit, entity, where)
            markers[unit].append(self._add(b"!DIImportedEntity(tag: DW_TAG_imported_declaration, %s)" % rest))
        for unit, (text, variables, imports) in units.items():
            more = [each for node, each in self._variables.get(unit, {}).items() if node not in listed]
            self._nodes.append(
                b"!%d = %s" % (unit, with_lists(text, globals=variables + more, imports=imports + markers[unit]))
            )
        flags = [node for node, (name, _) in module_flags(self._module).items() if name in _DEBUG_FLAGS]
        named = {UNITS: [b"!%d" % unit for unit in units], FLAGS: [self._add(self._module.node(n)) for n in flags]}
        return b"\n".join(
            [
                *self._module.settings,
                *(b"%s = external global i8" % symbol for symbol in self.symbols),
                *(b"%s = %s" % (name, as_list(nodes)) for name, nodes in named.items()),
                *(*self._nodes, b""),
            ]
        )


def _odr_name(structure: bytes) -> bytes | None:
    """A name that means one type in the whole program. A declaration's differs from the definition's."""
    found = _IDENTIFIER.search(structure)
    return found and found[1] + (b"?" if b"DIFlagFwdDecl" in structure[: found.start()].rpartition(b'"')[2] else b"")


def _unlocated(variable: bytes) -> bytes:
    return b"!DIGlobalVariableExpression(var: %s, expr: !DIExpression())" % variable
