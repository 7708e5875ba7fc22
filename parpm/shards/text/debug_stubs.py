"""Gives a symbol's debug information stubs for all that its code does not depend on: types, scopes, files and lines.

A stub is named after its symbol and its place in it. So the text stays the same when a line moves, a structure gains a
member or the build goes to another folder, and no shard reads or writes a type. `description.py` describes them once.
"""

import hashlib
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import Literal

import msgspec

from parpm.shards.text.listing import Listing, empty_index
from parpm.shards.text.metadata import (
    as_list,
    compile_units,
    fields,
    kind_of,
    references,
    with_references,
)
from parpm.support.errors import NeedsOnePiece, readable

STUB = re.compile(rb"parpm:([0-9a-f.]*+);")
"""Matches the start of every stub's name, and captures its identifier."""
LOCAL_SCOPES = (b"DILexicalBlock", b"DILexicalBlockFile", b"DISubprogram")
# A line's stand-in is its distance from a start that its function's name chooses, since LLVM compares lines alone.
FIRST_STAND_IN = 1 << 24
_STARTS = 1 << 28

_TYPES = (b"DIBasicType", b"DIDerivedType", b"DICompositeType", b"DISubroutineType", b"DIStringType")
_STAYS_WITH_CODE = (b"DILocalVariable", b"DILabel", b"DIImportedEntity")
_PARAMETERS = (b"DITemplateTypeParameter", b"DITemplateValueParameter", b"DISubrange")
_TRANSPARENT = {
    b"DW_TAG_" + kind
    for kind in b"typedef const_type volatile_type restrict_type atomic_type template_alias enumeration_type".split()
}
# Code generation knows the sign of these, and passes do not.
_SIGNED, _UNSIGNED = b"DW_ATE_signed_fixed", b"DW_ATE_UTF"
_FOR_CODE_GENERATION = (
    *(b"language", b"sourceLanguageName", b"sourceLanguageVersion", b"isOptimized", b"runtimeVersion"),
    *(b"emissionKind", b"splitDebugInlining", b"debugInfoForProfiling", b"nameTableKind", b"rangesBaseAddress"),
)
_DEBUG_NODE = re.compile(rb"\S++ = (?:distinct )?!DI")
_NEW_TOKEN_SIZE = 13
_NO_TYPES = b"type: !DISubroutineType(types: null)"
_LOCATION = re.compile(rb"(\S++ = (?:distinct )?!DILocation\(line: )(\d++)((?:, column: \d++)?, scope: (!\d++).*)")
_VARIABLE_FLAGS = re.compile(rb"DIFlag(?:Artificial|ObjectPointer)\b")
_OF_INSTRUCTIONS = re.compile(rb"\S++ = (?:distinct )?!DI(?:Location|AssignID)\(")


class Meaning(msgspec.Struct, array_like=True, gc=False):
    """What a stub stands for, by the numbers of the part that has made it."""

    kind: Literal["entity", "variable", "lines"]
    node: bytes
    """The node that the stub replaces. For lines, that is their subprogram."""
    unit: int
    file: bytes = b""
    shift: int = 0
    """What to add to a stand-in to get its real line."""
    lowest: int = FIRST_STAND_IN
    highest: int = 0


class StubbedPart(msgspec.Struct):
    meanings: dict[bytes, list[Meaning]]
    """The stubs' meanings, by `stem_of` their symbol. A stub's identifier is the stem and its position here."""
    nodes: bytes
    units: list[bytes]
    unit_stubs: list[bytes]

    def listing(self) -> Listing:
        """A listing of its nodes alone."""
        return Listing(self.nodes, empty_index() | {"numbered_nodes": (0, len(self.nodes))})


def stub_name(identifier: bytes) -> bytes:
    return b"parpm:%s;" % identifier


def stem_of(symbol: bytes) -> bytes:
    return hashlib.sha256(symbol).hexdigest()[:16].encode()


def first_stub_of(symbol: bytes) -> bytes:
    """The identifier of the stub that stands for the function or the variable itself."""
    return stem_of(symbol) + b".0"


def callee_attachment(function: bytes) -> bytes:
    """A call gets a call-site entry only if its callee's declaration has this."""
    return b"!dbg %s " % _declaration(first_stub_of(function))


def unit_token(listing: Listing, unit: bytes) -> bytes:
    """What the whole module calls a compile unit of a shard's output."""
    found = STUB.search(listing.node(fields(listing, unit)[b"file"]))
    if found is None:
        raise NeedsOnePiece("a pass has added a compile unit")
    return b"!" + found[1]


def qualified_name(listing: Listing, scope: bytes) -> bytes:
    """The scope's qualified name, as `.debug_pubnames` spells it."""
    names = []
    while scope != b"null" and (kind := kind_of(listing, scope)) not in (b"DICompileUnit", b"DIFile"):
        known = fields(listing, scope)
        names.append(
            known.get(b"name", b"").strip(b'"') or (b"(anonymous namespace)" if kind == b"DINamespace" else b"")
        )
        scope = known.get(b"scope", b"null")
    return b"::".join(filter(None, reversed(names)))


def scope_stub(listing: Listing, identifier: bytes, scope: bytes, unit: bytes) -> bytes:
    is_indexed = fields(listing, unit).get(b"nameTableKind") != b"None"
    name = stub_name(identifier) + (qualified_name(listing, scope) if is_indexed else b"")
    return b'!DINamespace(name: "%s", scope: null)' % name


def subprogram_around(listing: Listing, scope: bytes) -> bytes | None:
    """The subprogram that a scope lies in, or None if it is in no function's code."""
    while scope != b"null" and (kind := kind_of(listing, scope)) in LOCAL_SCOPES:
        if kind == b"DISubprogram":
            return scope if b"unit" in fields(listing, scope) else None
        scope = fields(listing, scope)[b"scope"]
    return None


class _Lines(dict[bytes, bytes]):
    """Maps the lines that one subprogram has in one file to their stand-ins."""

    def __init__(self, meaning: Meaning, identifier: bytes) -> None:
        self.meaning, self.identifier, self[b"0"] = meaning, identifier, b"0"

    def __missing__(self, text: bytes) -> bytes:
        meaning, line = self.meaning, int(text)
        if line >= FIRST_STAND_IN:
            raise NeedsOnePiece(f"its debug information has the line {line}")
        if not meaning.file:
            return text
        if not meaning.highest:
            start = int.from_bytes(hashlib.sha256(self.identifier).digest()[:4]) % _STARTS
            meaning.shift = line - 2 * FIRST_STAND_IN - start
        meaning.lowest, meaning.highest = min(meaning.lowest, line), max(meaning.highest, line)
        stand_in = self[text] = b"%d" % (line - meaning.shift)
        return stand_in


class Stubs:
    """The nodes of a printed module as the symbol that was last started sees them."""

    def __init__(self, listing: Listing) -> None:
        self._listing, self._units = listing, compile_units(listing)
        self._positions = {unit: position for position, unit in enumerate(self._units)}
        self.units = _unit_stubs(listing, self._units)
        """For each compile unit, its token and its stub."""
        self.lines = {line[: line.index(b" ")]: line for line in filter(_DEBUG_NODE.match, listing.numbered_nodes)}
        """The text of each node of debug information. Every symbol gets its own copy of those."""
        self._meanings: dict[bytes, list[Meaning]] = {}
        self._callers_units: dict[bytes, int] = {}
        self._declared: dict[bytes, Meaning] = {}
        self._unit_of_variable = {
            fields(listing, each)[b"var"]: position
            for position, unit in reversed(list(enumerate(self._units)))
            for each in _listed(listing, fields(listing, unit).get(b"globals"))
        }
        self._shapes: dict[bytes, bytes | None] = {}
        self._places: dict[bytes, tuple[bytes, bytes]] = {}
        self.start(b"")

    def start(self, symbol: bytes) -> None:
        self._symbol, self._stem, self._own = symbol, stem_of(symbol), list[Meaning]()
        self._added = 0
        self._made: dict[tuple[str, bytes, int], bytes] = {}
        self._lines: dict[tuple[bytes, bytes], tuple[_Lines, bytes]] = {}
        self._lines_of_scope: dict[bytes, _Lines] = {}

    def note_callees(self, names: Iterable[bytes]) -> None:
        """A declared function is described in the first unit that names it."""
        if len(self._units) > 1 and self._own and self._own[0].kind == "lines":
            unit, known = self._own[0].unit, self._callers_units
            known.update([(name, unit) for name in names if known.get(name, unit) >= unit])

    def part(self) -> StubbedPart:
        for name, meaning in self._declared.items():
            meaning.unit = self._callers_units.get(name, len(self._units) - 1)
        nodes = b"\n".join([b"" if _OF_INSTRUCTIONS.match(line) else line for line in self._listing.numbered_nodes])
        return StubbedPart(self._meanings, nodes, self._units, [token[1:] for token, _ in self.units.values()])

    def line_of(self, token: bytes) -> bytes:
        if (line := self.lines.get(token)) is None:
            return self._listing.line_of(token)
        if found := _LOCATION.match(line):
            start, number, rest, scope = found.groups()
            return start + (self._lines_of_scope.get(scope) or self._lines_in(scope))[number] + rest
        if len(token) == _NEW_TOKEN_SIZE or (kind := kind_of(self._listing, token)) == b"DIAssignID":
            return line
        return b"%s = %s" % (token, self._node(token, kind))

    def _node(self, node: bytes, kind: bytes) -> bytes:
        listing = self._listing
        known = fields(listing, node)
        if kind == b"DIGlobalVariableExpression":
            return with_references(listing.node(node), lambda field, other: self._variable(other))
        if kind == b"DISubprogram" and b"unit" not in known:
            identifier = self._mean("entity", node, 0)
            self._declared[self._symbol] = self._own[-1]
            return _declaration(identifier)
        if kind in _TYPES and (shape := self._shape(node)):
            return shape % stub_name(self._mean("entity", node, self._own[0].unit if self._own else 0))
        scope = node if kind in LOCAL_SCOPES else known.get(b"scope", b"null")
        subprogram = self._place(scope)[0] or next((each.node for each in self._own if each.kind == "lines"), b"")
        if kind not in (*LOCAL_SCOPES, *_STAYS_WITH_CODE, *_PARAMETERS, *_TYPES) or not subprogram:
            raise NeedsOnePiece(f"parpm does not know the debug information {readable(kind)} in this place")
        lines, file = self._piece(subprogram, known.get(b"file", b"") if known.get(b"file") != b"null" else b"")
        unit = lines.meaning.unit
        text = listing.node(node)
        declared = fields(listing, known[b"declaration"]) if b"declaration" in known else {}
        real_name = name = known.get(b"linkageName", b"")
        if real_name and not self._is_indexed(unit):
            # Such names would be most of the text.
            name = b'"%s"' % stub_name(lines.identifier)
            text = text.replace(b"linkageName: " + real_name, b"linkageName: " + name, 1)

        def stub(field: bytes, other: bytes) -> bytes:
            if field in (b"line", b"scopeLine"):
                return lines[other]
            if field == b"file":
                return file
            if field == b"scope" and declared:
                return b"null"
            if field == b"scope":
                return other if kind != b"DISubprogram" and self._place(other)[0] else self._scope(other, unit)
            if field == b"type" and kind == b"DISubprogram":
                return self._signature(other, unit, has_result=other != declared.get(b"type"))
            if field in (b"type", b"baseType", b"containingType"):
                return self._type(other, unit)
            if field == b"entity":
                return self._once("entity", other, unit, lambda name: b'!DIBasicType(name: "%s")' % stub_name(name))
            if field == b"declaration":
                return self._method(other, unit, known, name)
            return self._retained(other) if field == b"retainedNodes" else other

        return with_references(text, stub)

    def _mean(self, kind: Literal["entity", "variable", "lines"], node: bytes, unit: int) -> bytes:
        self._meanings.setdefault(self._stem, self._own).append(Meaning(kind, node, unit))
        return b"%s.%d" % (self._stem, len(self._own) - 1)

    def _add(self, text: bytes) -> bytes:
        # Beyond the numbers that LLVM gives, and short of those that stand for a content.
        self._added += 1
        token = b"!9%011d" % self._added
        self.lines[token] = b"%s = %s" % (token, text)
        return token

    def _once(self, role: str, node: bytes, unit: int, make: Callable[[bytes], bytes]) -> bytes:
        """`make` gives the stub's text from its identifier."""
        if (token := self._made.get((role, node, unit))) is None:
            token = self._made[role, node, unit] = self._add(make(self._mean("entity", node, unit)))
        return token

    def _place(self, scope: bytes) -> tuple[bytes, bytes]:
        """The subprogram and the file of a scope in a function's code."""
        if (place := self._places.get(scope)) is None:
            subprogram = subprogram_around(self._listing, scope)
            file = fields(self._listing, scope).get(b"file", b"null") if subprogram else b"null"
            place = self._places[scope] = (subprogram or b"", b"" if file == b"null" else file)
        return place

    def _lines_in(self, scope: bytes) -> _Lines:
        lines = self._lines_of_scope[scope] = self._piece(*self._place(scope))[0]
        return lines

    def _piece(self, subprogram: bytes, file: bytes) -> tuple[_Lines, bytes]:
        if (piece := self._lines.get((subprogram, file))) is None:
            unit = self._positions[fields(self._listing, subprogram)[b"unit"]]
            identifier = self._mean("lines", subprogram, unit)
            self._own[-1].file = file
            piece = self._lines[subprogram, file] = (_Lines(self._own[-1], identifier), self._add(_file(identifier)))
        return piece

    def _scope(self, scope: bytes, unit: int) -> bytes:
        if (kind := kind_of(self._listing, scope)) in (b"DIFile", b"DICompileUnit"):
            return b"null"
        if kind in LOCAL_SCOPES:
            raise NeedsOnePiece("its debug information has a function inside another")
        return self._once("scope", scope, unit, lambda name: scope_stub(self._listing, name, scope, self._units[unit]))

    def _type(self, node: bytes, unit: int) -> bytes:
        shape = self._shape(node) if node != b"null" else None
        return self._once("type", node, unit, lambda name: shape % stub_name(name)) if shape else node

    def _signature(self, node: bytes, unit: int, *, has_result: bool = True) -> bytes:
        """Cut a function's type down to its result and any ellipsis. The parameters come from its variables."""

        def shortened(_: bytes, listed: bytes) -> bytes:
            result, *others = self._listing.node(listed).partition(b"{")[2][:-1].split(b", ")
            ellipsis = [b"null"] if others[-1:] == [b"null"] else []
            return as_list([self._type(result, unit) if has_result else b"null", *ellipsis] if result else [])

        text = with_references(self._listing.node(node), shortened)
        return self._add(text) if has_result else text

    def _method(self, declaration: bytes, unit: int, definition: Mapping[bytes, bytes], linkage_name: bytes) -> bytes:
        """LLVM repeats in a definition what differs from its declaration, so the stub differs in the same ways."""
        known, more = fields(self._listing, declaration), b""
        if own_name := known.get(b"linkageName"):
            more = b"linkageName: %s, " % (linkage_name if own_name == definition.get(b"linkageName") else b'"other"')
        if self._is_indexed(unit) and known.get(b"scope", b"null") != b"null":
            more += b"scope: %s, " % self._scope(known[b"scope"], unit)
        differs = known.get(b"type", b"null") not in (b"null", definition.get(b"type"))
        more += b"type: " + self._signature(known[b"type"], unit) if differs else _NO_TYPES
        is_local = b"DISPFlagLocalToUnit" in self._listing.node(declaration).rpartition(b'"')[2]
        return self._add(_declaration(self._mean("entity", declaration, unit), more, is_local=is_local))

    def _retained(self, listed: bytes) -> bytes:
        nodes = _listed(self._listing, listed)
        return self._add(as_list([node for node in nodes if kind_of(self._listing, node) in _STAYS_WITH_CODE]))

    def _variable(self, node: bytes) -> bytes:
        """The stub of a global variable. Its names are for the indexes, and its file says which variable it is."""
        if kind_of(self._listing, node) != b"DIGlobalVariable":
            return node
        known = fields(self._listing, node)
        if (unit := self._unit_of_variable.get(node)) is None:
            subprogram = self._place(known.get(b"scope", b"null"))[0]
            unit = self._positions[fields(self._listing, subprogram)[b"unit"]] if subprogram else 0
        kept = b"".join(
            b"%s: %s, " % (key, known[key]) for key in (b"name", b"linkageName", b"isLocal") if key in known
        )
        file, shape = _file(self._mean("variable", node, unit)), self._shape(known.get(b"type", b"null"))
        type_ = (shape or b'!DIBasicType(name: "%s")') % stub_name(b"")
        return b"!DIGlobalVariable(scope: %s, %sfile: %s, line: 1, type: %s)" % (self._units[unit], kept, file, type_)

    def _is_indexed(self, unit: int) -> bool:
        return fields(self._listing, self._units[unit]).get(b"nameTableKind") != b"None"

    def _shape(self, node: bytes) -> bytes | None:
        """A type's stub with `%s` for its name. None for a type with a variable length, which names a local."""
        if node not in self._shapes:
            self._shapes[node] = _shape_of(self._listing, node) if node != b"null" else None
        return self._shapes[node]


def _shape_of(listing: Listing, node: bytes) -> bytes | None:
    """Passes ask a type for its size. Code generation asks whether it is signed, and passes too if it is basic."""
    size, encoding, link = b"", b"", node
    while link != b"null":
        known = fields(listing, link)
        tag, link = known.get(b"tag", b""), known.get(b"baseType", b"null")
        size = size or (known[b"size"] if known.get(b"size", b"").isdigit() else b"")
        if tag == b"DW_TAG_array_type":
            bounds = (bound for each in _listed(listing, known.get(b"elements")) for bound in _listed(listing, each))
            if any(kind_of(listing, bound) == b"DILocalVariable" for bound in bounds):
                return None
            size = size or b"0"
        if tag == b"DW_TAG_enumeration_type" and link == b"null":
            encoding = encoding or b"DW_ATE_signed"
        elif tag not in _TRANSPARENT:
            encoding = encoding or known.get(b"encoding", _UNSIGNED)
    if kind_of(listing, node) != b"DIBasicType":
        encoding = _SIGNED if encoding.startswith(b"DW_ATE_signed") else _UNSIGNED
    flags = b" | ".join(_VARIABLE_FLAGS.findall(listing.node(node).rpartition(b'"')[2]))
    more = b", flags: " + flags if flags else b""
    return b'!DIBasicType(name: "%%s", size: %s, encoding: %s%s)' % (size or b"0", encoding, more)


def _unit_stubs(listing: Listing, units: Iterable[bytes]) -> dict[bytes, tuple[bytes, bytes]]:
    stubs, seen = {}, Counter[bytes]()
    for unit in units:
        known = fields(listing, unit)
        if b"dwoId" in known or known.get(b"emissionKind") == b"DebugDirectivesOnly":
            raise NeedsOnePiece("its debug information is partly in other files")
        kept = b"".join(b", %s: %s" % (key, known[key]) for key in _FOR_CODE_GENERATION if key in known)
        seen[name := fields(listing, known[b"file"])[b"filename"].rpartition(b"/")[2].strip(b'"') + kept] += 1
        number = b"%020d" % int.from_bytes(hashlib.sha256(b"%s %d" % (name, seen[name])).digest()[:8])
        stubs[unit] = (b"!" + number, b"!%s = distinct !DICompileUnit(file: %s%s)" % (number, _file(number), kept))
    return stubs


def _listed(listing: Listing, node: bytes | None) -> list[bytes]:
    return references(listing.node(node)) if node and node != b"null" else []


def _file(identifier: bytes) -> bytes:
    return b'!DIFile(filename: "%s", directory: "")' % stub_name(identifier)


def _declaration(identifier: bytes, rest: bytes = _NO_TYPES, *, is_local: bool = False) -> bytes:
    flags = b"DISPFlagLocalToUnit | DISPFlagOptimized" if is_local else b"DISPFlagOptimized"
    return b'!DISubprogram(name: "%s", %s, spFlags: %s)' % (stub_name(identifier), rest, flags)
