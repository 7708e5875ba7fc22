"""Metadata: plain nodes, debug scopes and variables, and source locations."""

import ctypes
import re
from collections.abc import Sequence
from typing import Any, NamedTuple, Union, cast

from parpm.llvm.capi import Pointer, StringRef, llvm, take_message
from parpm.llvm.ir.bindings import checked_name, pointer_array, sized_string
from parpm.llvm.ir.session import Handle, IRError, Session
from parpm.llvm.ir.values import Value, value_at
from parpm.support.ir_strings import raw_text, unescape, user_text

Entry = Union["Metadata", Value, str, None]

OWN_KINDS = "plugin."
# LLVM's verifier trusts the shape of the others, so a pass may only copy those.
_BUILDABLE = ("annotation", "invariant.load", "nonnull", "nosanitize", "noundef", "prof", "range", "unpredictable")
_FIELD = re.compile(r'(\w+): ("[^"]*"|<0x\w+>|!\w+\([^()]*\)|[^,()]+)')
_USUAL_KINDS = 256


class Metadata(Handle):
    """A node. A debug node has fields, as in `node["name"]`, and any other has `operands`."""

    __slots__ = ("_kinds",)
    _kinds: set[str]
    """The kinds under which instructions have this node attached."""

    @property
    def kind(self) -> str:
        """The node's kind as IR spells it, such as `"DISubprogram"`, or `"tuple"`."""
        return self._text().partition("(")[0][1:] if self._text().startswith("!D") else "tuple"

    @property
    def operands(self) -> list[Entry]:
        wrapper, session = self._as_value(), self._session
        found = pointer_array([0] * (llvm.GetMDNodeNumOperands(wrapper) if self.kind != "DIArgList" else 0))
        if found:
            llvm.GetMDNodeOperands(wrapper, found)
        return [_entry(session, pointer) for pointer in found]

    @property
    def fields(self) -> dict[str, Any]:
        """A debug node's fields: numbers, strings, truth values and nodes.

        IR leaves out a field that has its default.
        """
        return {} if self.kind == "tuple" else {key: self._field(text) for key, text in _FIELD.findall(self._text())}

    def __getitem__(self, field: str) -> Any:
        return self.fields[field]

    def __repr__(self) -> str:
        return f"<Metadata {self.kind} {self.fields.get('name', '')}".strip() + ">"

    def _as_value(self) -> Pointer:
        return int(llvm.MetadataAsValue(self._session.parsed.context, self._pointer))

    def _text(self) -> str:
        """Print the node. Away from its module, it shows other nodes as their addresses."""
        text = user_text(take_message(llvm.PrintValueToString(self._as_value())))
        return (text.partition(" = ")[2] or text).removeprefix("distinct ")

    def _field(self, text: str) -> object:
        if text.startswith("<0x"):
            return node_at(self._session, int(text[1:-1], 16))
        if text.startswith('"'):
            return user_text(unescape(raw_text(text)))
        words = {"true": True, "false": False, "null": None}
        return int(text) if text.removeprefix("-").isdecimal() else words.get(text, text)


class _FileAndLine(NamedTuple):
    file: str
    line: int


class Location(_FileAndLine):
    """A source location. It is a pair of file and line, and also has a column and a scope."""

    _node: Metadata

    @property
    def column(self) -> int:
        return int(llvm.DILocationGetColumn(self._node._pointer))

    @property
    def scope(self) -> Metadata:
        """A subprogram or a lexical block."""
        return node_at(self._node._session, llvm.DILocationGetScope(self._node._pointer))

    @property
    def inlined_at(self) -> "Location | None":
        return location_at(self._node._session, llvm.DILocationGetInlinedAt(self._node._pointer))

    def at(self, line: int, column: int = 0) -> "Location":
        """Another place in the same scope."""
        if not (0 <= line < 1 << 31 and 0 <= column < 1 << 16):
            raise IRError(f"no location has line {line} and column {column}")
        node, session = self._node._pointer, self._node._session
        scopes = (llvm.DILocationGetScope(node), llvm.DILocationGetInlinedAt(node))
        return _location(session, llvm.DIBuilderCreateDebugLocation(session.parsed.context, line, column, *scopes))


class DebugVariable(NamedTuple):
    """A record that says where a source variable is."""

    name: str
    variable: Metadata
    value: Value | None
    """The variable's address if `is_address`, and else its value. None where that is gone, or is made of several."""
    is_address: bool


class Annotated(Handle):
    """What can have metadata attached."""

    __slots__ = ()
    _is_instruction = False

    @property
    def metadata(self) -> dict[str, Metadata]:
        """The attached nodes, by kind. An instruction's `!dbg` is its `location`."""
        session, count = self._session, ctypes.c_size_t()
        read = llvm.InstructionGetAllMetadataOtherThanDebugLoc if self._is_instruction else llvm.GlobalCopyAllMetadata
        entries, found = read(self._pointer, ctypes.byref(count)), {}
        names = _kind_names(session) if count.value else []
        for index in range(count.value):
            kind = names[llvm.ValueMetadataEntriesGetKind(entries, index)]
            found[kind] = node_at(session, llvm.ValueMetadataEntriesGetMetadata(entries, index))
            if self._is_instruction:
                found[kind]._kinds.add(kind)
        llvm.DisposeValueMetadataEntries(entries)
        return found

    def set_metadata(self, kind: str, node: Metadata | None) -> None:
        """Attach a node under this kind, or with None remove the one that is there."""
        session, name = self._session, checked_name(kind, "a kind of metadata")
        pointer = None if node is None else session.pointer_of(node, Metadata)
        is_copy = self._is_instruction and node is not None and kind in node._kinds
        is_buildable = kind.startswith(OWN_KINDS) or (self._is_instruction and kind in _BUILDABLE)
        if kind in ("", "dbg", "DIAssignID") or not (node is None or is_copy or is_buildable):
            raise IRError(f"a pass cannot make !{kind}. Start a kind of your own with {OWN_KINDS!r}")
        if node is not None and not is_copy and (node.kind != "tuple" or None in node.operands):
            raise IRError(f"{node!r} cannot be attached")
        if kind == "range" and not is_copy and node and any(isinstance(each, str | Metadata) for each in node.operands):
            raise IRError("!range holds only integers")
        number, holder = llvm.GetMDKindIDInContext(session.parsed.context, name, len(name)), self._changing("metadata")
        if self._is_instruction:
            llvm.SetMetadata(holder, number, node._as_value() if node else None)
        elif pointer:
            llvm.GlobalSetMetadata(holder, number, pointer)
        else:
            llvm.GlobalEraseMetadata(holder, number)

    def _changing(self, what: str) -> Pointer:
        return self._session.changing_symbol(self, what)


def node_at(session: Session, pointer: Pointer) -> Metadata:
    if pointer not in session.nodes:
        session.nodes[pointer] = node = Metadata(session, pointer)
        node._kinds = set()
    return cast(Metadata, session.nodes[pointer])


def make_node(session: Session, entries: Sequence["Metadata | Handle | str"]) -> Metadata:
    """Make a tuple of strings, nodes and constants."""
    context, parts = session.parsed.context, []
    for entry in entries:
        if isinstance(entry, str):
            parts.append(llvm.MDStringInContext2(context, raw_text(entry), len(raw_text(entry))))
        else:
            pointer = session.pointer_of(entry, Handle)
            parts.append(pointer if isinstance(entry, Metadata) else llvm.ValueAsMetadata(pointer))
    return node_at(session, llvm.MDNodeInContext2(context, pointer_array(parts), len(parts)))


def location_at(session: Session, pointer: Pointer | None) -> Location | None:
    return _location(session, pointer) if pointer else None


def location_pointer(session: Session, location: Location | None) -> Pointer | None:
    if location is not None and not hasattr(location, "_node"):
        raise IRError(f"{location!r} is no location: take one from an instruction, and move it with `at`")
    return None if location is None else session.pointer_of(location._node, Metadata)


def _location(session: Session, pointer: Pointer) -> Location:
    file = llvm.DIScopeGetFile(llvm.DILocationGetScope(pointer))
    location = Location(
        user_text(sized_string(llvm.DIFileGetFilename, file)) if file else "", llvm.DILocationGetLine(pointer)
    )
    location._node = node_at(session, pointer)
    return location


def _entry(session: Session, wrapper: Pointer | None) -> Entry:
    if not wrapper:
        return None
    if llvm.IsAMDNode(wrapper):
        return node_at(session, llvm.ValueAsMetadata(wrapper))
    size = ctypes.c_uint()
    if text := llvm.GetMDString(wrapper, ctypes.byref(size)):
        return user_text(ctypes.string_at(text, size.value))
    return value_at(session, wrapper)


def _kind_names(session: Session) -> list[str]:
    # A SmallVector is a pointer, a size and a capacity, and then its own room.
    vector = (ctypes.c_uint64 * (2 + 2 * _USUAL_KINDS))()
    vector[0], vector[1] = ctypes.addressof(vector) + 16, _USUAL_KINDS << 32
    llvm.MetadataKindNames(session.parsed.context, vector)
    listed = (StringRef * (vector[1] & 0xFFFFFFFF)).from_address(vector[0])
    return [user_text(ctypes.string_at(name.data, name.size)) for name in listed]
