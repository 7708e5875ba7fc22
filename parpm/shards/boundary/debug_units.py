"""Shares out debug information, so that each shard's compile unit shows a debugger what the file's one unit would.

A debugger looks a name up in the unit of the function that it stopped in, and only then in any other. So what has
file scope is in every unit of that file, and all else is described once.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from parpm.shards.boundary.summary import Summary
from parpm.shards.text.listing import Listing
from parpm.shards.text.metadata import compile_units, descriptions, fields, is_a, references, with_lists

UnitLists = dict[bytes, dict[bytes, list[bytes]]]
"""For each compile unit that a shard has a part of, the entries of its `globals` and `imports` that it describes."""

# Each list that is shared out, and the field of an entry that says what the entry is about.
_SUBJECTS = {b"globals": b"var", b"imports": b"entity"}
_FILE_SCOPES = (b"DICompileUnit", b"DIFile", b"DINamespace", b"DIModule")


class _Entry(NamedTuple):
    unit: bytes
    field: bytes
    node: bytes
    subject: bytes
    has_file_scope: bool


class Descriptions:
    """The entries of a module's compile units."""

    def __init__(self, listing: Listing, summary: Summary, unreachable: Collection[bytes]) -> None:
        """`unreachable` are the symbols whose addresses no other shard can give."""
        self._listing, self._summary = listing, summary
        self._holders: dict[bytes, list[bytes]] = defaultdict(list)
        """The symbols that each subprogram or variable describes."""
        for name, definition in summary.items():
            if attachment := definition.properties.get(b"!dbg"):
                for node in [attachment] if definition.is_function else described_variables(listing, name):
                    self._holders[node].append(name)
        self._entries = list(self._read_entries(unreachable))
        self.repeated = sum(entry.has_file_scope for entry in self._entries)

    def share_out(
        self, owner: Mapping[bytes, int], home: int, count: int, *, repeat: bool
    ) -> tuple[list[UnitLists], list[list[bytes]]]:
        """For each shard, its lists, and the other shards' statics that those describe."""
        listing = self._listing
        homes = {node: owner[names[0]] for node, names in self._holders.items() if names[0] in owner}
        lists: list[UnitLists] = [{} for _ in range(count)]
        statics: list[dict[bytes, None]] = [{} for _ in range(count)]
        shards_of: dict[bytes, set[int]] = defaultdict(lambda: {home})
        only_unit = units[0] if len(units := compile_units(listing)) == 1 else None
        for node, shard in homes.items():
            if self._summary[self._holders[node][0]].is_function:
                shards_of[only_unit or fields(listing, node).get(b"unit", b"")].add(shard)
        owners = []
        for entry in self._entries:
            owners.append(homes.get(entry.subject, homes.get(fields(listing, entry.subject).get(b"scope", b""), home)))
            shards_of[entry.unit].add(owners[-1])
        for unit, shards in shards_of.items():
            for shard in shards:
                lists[shard][unit] = {}
        for (unit, field, node, subject, has_file_scope), own in zip(self._entries, owners, strict=True):
            for shard in shards_of[unit] if repeat and has_file_scope else [own]:
                lists[shard][unit].setdefault(field, []).append(node)
                if shard != own and field == b"globals":
                    statics[shard].update(dict.fromkeys(self._holders.get(subject, ())))
        return lists, [list(names) for names in statics]

    def local_statics(self) -> Iterator[tuple[bytes, bytes]]:
        """Each function with each variable that is declared in it, which a debugger finds only in the same unit."""
        listing = self._listing
        for node, names in self._holders.items():
            if not self._summary[names[0]].is_function:
                scope = fields(listing, node).get(b"scope", b"null")
                while scope != b"null" and is_a(listing, scope, b"DILexicalBlock"):
                    scope = fields(listing, scope)[b"scope"]
                yield from ((function, name) for function in self._holders.get(scope, ()) for name in names)

    def _read_entries(self, unreachable: Collection[bytes]) -> Iterator[_Entry]:
        listing = self._listing

        def may_repeat(subject: bytes) -> bool:
            return not any(name in unreachable for name in self._holders.get(subject, ()))

        for unit in compile_units(listing):
            used = set()
            for node, subject in _listed(listing, unit, b"imports"):
                shown = _is_users_own(listing, fields(listing, node)) and may_repeat(subject)
                # Or the variable's second description would have no address, and hide the first.
                used.add(subject if shown else b"")
                yield _Entry(unit, b"imports", node, subject, shown)
            for node, subject in _listed(listing, unit, b"globals"):
                shown = (subject in used or _is_file_static(listing, subject)) and may_repeat(subject)
                yield _Entry(unit, b"globals", node, subject, shown)


def _listed(listing: Listing, unit: bytes, field: bytes) -> Iterator[tuple[bytes, bytes]]:
    """The entries of one of a unit's lists, each with what it is about."""
    listed = fields(listing, unit).get(field)
    for node in references(listing.node(listed)) if listed else ():
        subject = fields(listing, node).get(_SUBJECTS[field], node)
        while is_a(listing, subject, b"DIImportedEntity") and subject != node:
            subject = fields(listing, subject).get(b"entity", node)
        yield node, subject


def described_variables(listing: Listing, name: bytes) -> list[bytes]:
    """The source variables that a global holds, whole or in part."""
    header = listing.header(name)
    return [fields(listing, expression)[b"var"] for expression in descriptions(header)] if header else []


def trimmed_unit(unit: bytes, share: Mapping[bytes, list[bytes]] | None, *, is_home: bool) -> bytes:
    """A compile unit with only this shard's share of its lists. None if the shard only inlines from that unit."""
    dropped = [] if is_home else [b"retainedTypes", *([b"enums", b"macros"] if share is None else [])]
    return with_lists(unit, {**dict.fromkeys(dropped), **{field: [] for field in _SUBJECTS}, **(share or {})})


def retain(listing: Listing, lists: UnitLists, types: Collection[bytes]) -> None:
    """Have a shard's only unit describe these types, whether or not its code uses them."""
    (unit,) = compile_units(listing)
    listed = fields(listing, unit).get(b"retainedTypes")
    before = references(listing.node(listed)) if listed else []
    lists.setdefault(unit, {})[b"retainedTypes"] = list(dict.fromkeys([*before, *types]))


def _is_file_static(listing: Listing, variable: bytes) -> bool:
    """Not a class's table of methods, which a debugger finds by its address."""
    known = fields(listing, variable)
    is_table = known.get(b"linkageName", b"").startswith(b'"_ZTV')
    is_named_static = known.get(b"isLocal") == b"true" and b"name" in known and not is_table
    return is_named_static and _has_file_scope(listing, known)


def _is_users_own(listing: Listing, using: Mapping[bytes, bytes]) -> bool:
    """Any using-directive, and a using-declaration unless it is one of the hundreds in the standard library."""
    if not _has_file_scope(listing, using):
        return False
    name = fields(listing, using[b"scope"]).get(b"name", b"")
    return using[b"tag"] == b"DW_TAG_imported_module" or not (name == b'"std"' or name.startswith(b'"__'))


def _has_file_scope(listing: Listing, known: Mapping[bytes, bytes]) -> bool:
    scope = known.get(b"scope", b"null")
    return scope != b"null" and is_a(listing, scope, *_FILE_SCOPES)
