"""Decides what each joined unit holds: the shards' functions, and as much of the description as they need."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import NamedTuple

from parpm.shards.dwarf.described import Described, SourceLines
from parpm.shards.dwarf.expressions import BIT_PIECE, PIECE
from parpm.shards.dwarf.format import At, Form, Tag, unsigned
from parpm.shards.dwarf.index import (
    Abbreviation,
    Address,
    AddressIndex,
    FileStub,
    Index,
    Item,
    Line,
    LinkageName,
    Location,
    Reference,
    Series,
    Stub,
    Text,
    Unit,
)
from parpm.shards.dwarf.tree import Placed, Run, Tree
from parpm.shards.dwarf.twins import Twins
from parpm.shards.text.debug_stubs import STUB
from parpm.shards.text.description import Function
from parpm.support.errors import Mismatch
from parpm.support.graph import postorder

_ALWAYS_DESCRIBED = (Tag.VARIABLE, Tag.IMPORTED_DECLARATION, Tag.IMPORTED_MODULE)
_NO_FUNCTION = -1


class JoinedUnit(NamedTuple):
    described: Unit
    shares: list[tuple[Tree, Unit]]
    """What each shard has of it."""
    operands: list[Placed]
    """The entries that expressions name. They come first, so that an expression can give their offsets."""
    members: list[Placed]


class Arrangement:
    def __init__(self, described: Described, shards: Sequence[Index], has_symbol: Callable[[bytes], bool]) -> None:
        self.described, self.description = described, Tree(described.index)
        self.shards = list(map(Tree, shards))
        self.units = [JoinedUnit(unit, [], [], []) for unit in described.index.units]
        self._starts = [item.start for item in described.index.items]
        self._twins = Twins(self._meaning)
        self._abstract: dict[int, Placed] = {}
        self._concrete: dict[int, Placed] = {}
        self._declared: dict[int, Placed] = {}
        """All by the number of their function."""
        code = self._functions_once()
        stubs = {each for tree in (self.description, *self.shards) for each in _stubs_in(tree)}
        self._place_description(stubs | {placed.item.scope for _, placed in code if placed.item.scope})
        for unit, placed in code:
            self._place_code(unit, placed)
        self._locate_variables()
        self._drop_missing_addresses(has_symbol)
        for function in sorted({found for each in stubs if isinstance(found := self._resolve(each), int)}):
            self._declare_if_absent(function)

    def target(self, reference: Reference | Stub, tree: Tree) -> tuple[Tree, int]:
        found = reference if isinstance(reference, Reference) else self._resolve(reference.identifier)
        if isinstance(found, Reference):
            return tree if found is reference else self.description, found.position
        placed = self._concrete.get(found) or self._abstract.get(found) or self._declared[found]
        return placed.tree, placed.item.start

    def lines(self, identifier: bytes) -> SourceLines:
        if (lines := self.described.lines.get(identifier)) is None:
            raise Mismatch("a shard's debug information names a file that the module lacks")
        return lines

    def linkage_name(self, token: LinkageName) -> bytes:
        return self.described.functions[self.lines(token.function).function].linkage_name

    def real_line(self, identifier: bytes, stand_in: int) -> int:
        lines = self.lines(identifier)
        if stand_in and not lines.lowest <= stand_in + lines.shift <= lines.highest:
            raise Mismatch("a pass has moved a line of the source to another file")
        return stand_in and stand_in + lines.shift

    def _resolve(self, stub: bytes) -> Reference | int:
        """An entry of the description, or the number of a function."""
        found = self.described.entities.get(stub)
        if isinstance(found, Reference):
            return found
        if (stub := found.identifier if found else stub).isdigit():
            return int(stub)
        return self.described.lines[stub].function if stub in self.described.lines else _NO_FUNCTION

    def _meaning(self, token: FileStub | Line | LinkageName | Stub) -> Hashable:
        if isinstance(token, LinkageName):
            return self.linkage_name(token)
        if isinstance(token, Line):
            return self.real_line(token.file, token.stand_in)
        return self.lines(token.identifier).file if isinstance(token, FileStub) else self._resolve(token.identifier)

    def _shards_items(self) -> Iterator[tuple[int, Placed]]:
        for tree in self.shards:
            for share in tree.index.units:
                stub = STUB.fullmatch(share.name)
                if stub is None or (unit := self.described.units.get(stub[1])) is None:
                    raise Mismatch("a shard has a compile unit that the module lacks")
                self.units[unit].shares.append((tree, share))
                yield from ((unit, Placed(tree, item)) for item in tree.index.items[slice(*share.items)])

    def _functions_once(self) -> list[tuple[int, Placed]]:
        """The shards' items with their units, without those that repeat another."""
        kept, first_with, twins = list[tuple[int, Placed]](), dict[Hashable, Placed](), self._twins
        for unit, placed in self._shards_items():
            tree, item = placed
            if not item.has_code and not item.needs:
                key = (unit, item.scope and self._resolve(item.scope), item.is_operand, twins.content(placed))
                if (first := first_with.setdefault(key, placed)) is not placed:
                    tree.twins.append((item.start, item.end, first.tree, first.item.start))
                    continue
            kept.append((unit, placed))
        functions = [(self.lines(each.item.function).function, each) for _, each in kept if each.item.function]
        covered = set()
        for function, placed in sorted(functions, key=lambda each: each[1].item.start - each[1].item.end):
            if not placed.item.has_code and (first := self._abstract.setdefault(function, placed)) is not placed:
                covered.update([id(placed)] if twins.leave_out_if_covered(placed, first) else [])
        for function, placed in functions:
            if placed.item.has_code:
                self._concrete.setdefault(function, placed)
                has_origin = any(each[0] == At.ABSTRACT_ORIGIN for each in placed.tree.values(placed.item.start))
                if function in self._abstract and not has_origin:
                    twins.make_instance(placed, self._abstract[function])
        return [(unit, placed) for unit, placed in kept if id(placed) not in covered]

    def _place_description(self, stubs: set[bytes]) -> None:
        tree, items = self.description, self.described.index.items
        wanted = (*map(self._resolve, stubs), *self.described.retained)
        roots = [self._item_at(each.position) for each in wanted if isinstance(each, Reference)]
        roots += (at for at, item in enumerate(items) if tree.abbreviation(item.start).kind in _ALWAYS_DESCRIBED)
        needed = set(postorder(roots, lambda at: items[at].needs + ([] if (up := items[at].parent) is None else [up])))
        gone: dict[int, Item] = {}
        for unit in self.units:
            for at in filter(needed.__contains__, range(*unit.described.items)):
                placed = Placed(tree, item := items[at])
                if tree.abbreviation(item.start).kind == Tag.NAMESPACE:
                    # Its children come back as members, if they are needed.
                    change = tree.change(item.start)
                    change.end, change.has_children = item.end, False
                if item.parent is not None:
                    tree.change(items[item.parent].start).members.append(placed)
                elif item.scope is None:
                    unit.members.append(placed)
                elif owner := self._owner(function := int(item.scope), tree.abbreviation(item.start).kind):
                    owner.tree.change(owner.item.start).members.append(placed)
                else:
                    # As LLVM does for what is declared in a function that has left no code.
                    if function not in gone:
                        gone[function] = tree.add_item(Abbreviation(Tag.SUBPROGRAM, False, ()))
                        unit.members.append(Placed(tree, gone[function]))
                    tree.change(gone[function].start).members.append(placed)

    def _owner(self, function: int, kind: int) -> Placed | None:
        """The entry, concrete or abstract, under which LLVM would put a declaration in this function."""
        concrete, abstract = self._concrete.get(function), self._abstract.get(function)
        is_written_first = kind == Tag.VARIABLE and not self.described.functions[function].lists_statics
        return (concrete or abstract) if is_written_first else (abstract or concrete)

    def _place_code(self, unit: int, placed: Placed) -> None:
        joined, item = self.units[unit], placed.item
        if item.parent is not None:
            return
        scope = self._resolve(item.scope) if item.scope else None
        if isinstance(scope, Reference) and self._item_at(scope.position) in range(*joined.described.items):
            self.description.change(scope.position).members.append(placed)
        else:
            (joined.operands if item.is_operand else joined.members).append(placed)

    def _item_at(self, position: int) -> int:
        return bisect_right(self._starts, position) - 1

    def _locate_variables(self) -> None:
        found: dict[bytes, list[tuple[Tree, Location]]] = defaultdict(list)
        for tree in self.shards:
            for location in tree.index.locations:
                found[location.variable].append((tree, location))
        for stub, original in self.described.same_address.items():
            found[stub] = [each for each in found.get(original, ()) if not each[1].size]
        pieces: dict[int, dict[int, tuple[Tree, Location]]] = defaultdict(dict)
        for stub, locations in found.items():
            if isinstance(variable := self._resolve(stub), Reference) and locations:
                pieces[variable.position].update((each[1].offset, each) for each in locations)
        form = Form.EXPRLOC if self.described.index.version >= 4 else Form.BLOCK
        for position, by_offset in pieces.items():
            runs, length, end = list[Run](), 0, 0
            for _, (tree, location) in sorted(by_offset.items()):
                if location.offset >= end:
                    runs.append(Run(tree, [tree.add(gap := _gap(location.offset - end)), location.expression]))
                    length, end = length + len(gap) + location.length, location.offset + location.size
            change = self.description.change(position)
            change.remove(At.LOCATION)
            change.remove(At.CONST_VALUE)
            change.attributes[At.LOCATION, form, 0] = [
                Run(self.description, [self.description.add(unsigned(length))]),
                *runs,
            ]

    def _drop_missing_addresses(self, has_symbol: Callable[[bytes], bool]) -> None:
        """A template's argument may be a function that was inlined everywhere."""
        tree = self.description
        for position in tree.index.template_values:
            for token in map(tree.tokens.__getitem__, tree.values(position).values()):
                for part in map(tree.tokens.__getitem__, token.parts if isinstance(token, Series) else ()):
                    address = part.address if isinstance(part, AddressIndex) else part
                    if isinstance(address, Address) and not has_symbol(tree.index.symbols[address.symbol]):
                        tree.change(position).remove(At.LOCATION)

    def _declare_if_absent(self, number: int) -> None:
        if number in self._concrete or number in self._abstract:
            return
        function = Function(b"", b"", 0) if number == _NO_FUNCTION else self.described.functions[number]
        version = self.described.index.version
        form, linkage = (
            Form.STRX if version >= 5 else Form.STRP,
            At.LINKAGE_NAME if version >= 4 else At.MIPS_LINKAGE_NAME,
        )
        names = {name: text for name, text in ((At.NAME, function.name), (linkage, function.linkage_name)) if text}
        attributes = (*((name, form, 0) for name in names), (At.DECLARATION, Form.FLAG, 0))
        values = (Text(text, form) for text in names.values())
        item = self.description.add_item(Abbreviation(Tag.SUBPROGRAM, False, attributes), *values, b"\1")
        self._declared[number] = Placed(self.description, item)
        self.units[function.unit].members.append(self._declared[number])


def _stubs_in(tree: Tree) -> Iterator[bytes]:
    return (token.identifier for token in map(tree.tokens.__getitem__, set(tree.stream)) if isinstance(token, Stub))


def _gap(bits: int) -> bytes:
    if bits % 8:
        return bytes([BIT_PIECE]) + unsigned(bits) + b"\0"
    return bytes([PIECE]) + unsigned(bits // 8) if bits else b""
