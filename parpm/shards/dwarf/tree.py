"""The entries of one object's index, and the changes that the join makes to them on their way out."""

from array import array
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from msgspec.structs import replace

from parpm.shards.dwarf.index import Abbreviation, Index, Item, Specification, Token


class Tree:
    def __init__(self, index: Index) -> None:
        self.index, self.tokens, self.stream = index, index.tokens, array("I", index.stream)
        self.changes: dict[int, Change] = {}
        self.twins: list[tuple[int, int, Tree, int]] = []
        """From a start to an end, the stream is left out. Another tree has the same entries from a position on."""
        self.offsets: list[int] = []
        """For each position, where it has gone in `.debug_info`. Zero if nowhere."""
        self.end_of_children = self.add(b"\0")

    def add(self, token: Token) -> int:
        self.tokens.append(token)
        return len(self.tokens) - 1

    def add_item(self, abbreviation: Abbreviation, *values: Token) -> Item:
        start = len(self.stream)
        self.stream.extend(map(self.add, (abbreviation, *values)))
        return Item(start, len(self.stream), None, None)

    def abbreviation(self, position: int) -> Abbreviation:
        token = self.tokens[self.stream[position]]
        assert isinstance(token, Abbreviation)
        return token

    def values(self, position: int) -> dict[Specification, int]:
        attributes = self.abbreviation(position).attributes
        return dict(zip(attributes, self.stream[position + 1 : position + 1 + len(attributes)], strict=True))

    def entries(self, item: Item) -> Iterator[tuple[int, int]]:
        """The position of each, and of its parent."""
        position, parents = item.start, [-1]
        while position < item.end:
            token = self.tokens[self.stream[position]]
            if isinstance(token, Abbreviation):
                yield position, parents[-1]
                parents += [position] if token.has_children else []
                position += 1 + len(token.attributes)
            else:
                parents.pop()
                position += 1

    def change(self, position: int) -> "Change":
        """The pending change to an entry. A new one starts as a copy of the entry."""
        if position not in self.changes:
            abbreviation, values = self.abbreviation(position), self.values(position)
            attributes = {specification: [Run(self, [token])] for specification, token in values.items()}
            end = position + 1 + len(values)
            self.changes[position] = Change(end, abbreviation.kind, abbreviation.has_children, attributes)
        return self.changes[position]

    def runs(self, item: Item) -> Iterator["Run"]:
        """The item's runs of tokens, with the changes applied. Call it only once all changes are made."""
        at, changed = item.start, self._changed
        while (next_ := bisect_left(changed, at)) < len(changed) and (position := changed[next_]) < item.end:
            yield Run(self, self.stream[at:position], at)
            yield from self._changed_entry(position, change := self.changes[position])
            at = change.end
        yield Run(self, self.stream[at : item.end], at)

    @cached_property
    def _changed(self) -> list[int]:
        return sorted(self.changes)

    def _changed_entry(self, position: int, change: "Change") -> Iterator["Run"]:
        if change.is_left_out:
            return
        abbreviation = Abbreviation(change.kind, change.has_children, tuple(change.attributes))
        yield Run(
            self, [self.add(replace(abbreviation, has_children=True) if change.members else abbreviation)], position
        )
        for runs in change.attributes.values():
            yield from runs
        for tree, item in change.members:
            yield from tree.runs(item)
        if change.members and not change.has_children:
            yield Run(self, [self.end_of_children])


class Run(NamedTuple):
    tree: Tree
    tokens: Sequence[int]
    position: int | None = None
    """The position of the first token, if references may lead to these tokens."""


class Placed(NamedTuple):
    tree: Tree
    item: Item


@dataclass
class Change:
    """What is written in place of an entry's tokens, up to `end`."""

    end: int
    kind: int
    has_children: bool
    """Whether children follow in the stream."""
    attributes: dict[Specification, list[Run]]
    members: list[Placed] = field(default_factory=list)
    """Entries that become its first children."""
    is_left_out: bool = False

    def remove(self, name: int) -> None:
        self.attributes = {each: runs for each, runs in self.attributes.items() if each[0] != name}
