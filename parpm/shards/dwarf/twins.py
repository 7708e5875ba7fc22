"""Finds the entries that several shards have written for one function, so that the joined unit has each once."""

from bisect import bisect_right
from collections import defaultdict, deque
from collections.abc import Callable, Hashable

from parpm.shards.dwarf.format import At, Form, Tag
from parpm.shards.dwarf.index import Abbreviation, FileStub, Line, LinkageName, Reference, Stub, Text
from parpm.shards.dwarf.tree import Placed, Run, Tree

_HAVE_INSTANCES = (Tag.SUBPROGRAM, Tag.VARIABLE, Tag.PARAMETER, Tag.LABEL, Tag.LEXICAL_BLOCK)
_TELL_APART = (At.NAME, At.DECL_LINE, At.TYPE)


class Twins:
    def __init__(self, meaning: Callable[[FileStub | Line | LinkageName | Stub], Hashable]) -> None:
        """`meaning` is equal for two stubs if they stand for the same."""
        self.meaning, self.numbers = meaning, dict[Hashable, int]()
        self._identities: dict[Tree, _Identities] = {}

    def content(self, placed: Placed) -> tuple[int, ...]:
        tree, item = placed
        return tuple(map(self._of(tree).__getitem__, tree.stream[item.start : item.end]))

    def leave_out_if_covered(self, variant: Placed, abstract: Placed) -> bool:
        """A pass may have changed an attribute of a function in one shard, or removed a block."""
        pairs = self._pairs(variant, abstract)
        if is_covered := not variant.item.needs and all(at in pairs for at, _ in variant.tree.entries(variant.item)):
            variant.tree.twins += ((at, at + 1, abstract.tree, other) for at, other in pairs.items())
        return is_covered

    def make_instance(self, concrete: Placed, abstract: Placed) -> None:
        """Make `concrete` an instance of `abstract`, as LLVM would if the shard with its code had also inlined it."""
        tree, own, others = concrete.tree, self._of(concrete.tree), self._of(abstract.tree)
        for position, origin in self._pairs(concrete, abstract).items():
            change = tree.change(position)
            if change.kind in _HAVE_INSTANCES:
                said = {(each[0], others[token]) for each, token in abstract.tree.values(origin).items()}
                for each, token in tree.values(position).items():
                    if (each[0], own[token]) in said:
                        del change.attributes[each]
                reference = Run(abstract.tree, [abstract.tree.add(Reference(origin))])
                change.attributes[At.ABSTRACT_ORIGIN, Form.REF4, 0] = [reference]
            elif not change.has_children:
                change.is_left_out = True
                tree.twins.append((position, position + 1, abstract.tree, origin))

    def _of(self, tree: Tree) -> "_Identities":
        if tree not in self._identities:
            self._identities[tree] = _Identities(self, tree)
        return self._identities[tree]

    def _pairs(self, one: Placed, other: Placed) -> dict[int, int]:
        """Map the positions of one function's entries to those of the same declarations in the other."""
        waiting: dict[Hashable, deque[int]] = defaultdict(deque)
        parents, other_parents = dict(one.tree.entries(one.item)), dict(other.tree.entries(other.item))
        for position in other_parents:
            waiting[self._declaration(other.tree, position)].append(position)
        pairs, inlined = {one.item.start: other.item.start}, set[int]()
        for position, parent in list(parents.items())[1:]:
            kind = one.tree.abbreviation(position).kind
            if kind == Tag.INLINED_SUBROUTINE or parent in inlined:
                inlined.add(position)
            elif kind != Tag.LEXICAL_BLOCK and (candidates := waiting.get(self._declaration(one.tree, position))):
                origin = pairs[position] = candidates.popleft()
                # A block has nothing to know it by but its variables.
                while parent not in pairs and (origin := other_parents[origin]) != other.item.start:
                    if one.tree.abbreviation(parent).kind == other.tree.abbreviation(origin).kind == Tag.LEXICAL_BLOCK:
                        pairs[parent] = origin
                    parent = parents[parent]
        return pairs

    def _declaration(self, tree: Tree, position: int) -> Hashable:
        identities = self._of(tree)
        values = (identities[token] for each, token in tree.values(position).items() if each[0] in _TELL_APART)
        return tree.abbreviation(position).kind, *values


class _Identities(dict[int, int]):
    """Maps one tree's tokens to numbers that are equal for tokens of any tree that mean the same."""

    def __init__(self, twins: Twins, tree: Tree) -> None:
        self._meaning, self._numbers, self._tree = twins.meaning, twins.numbers, tree
        self._starts = [item.start for item in tree.index.items]

    def __missing__(self, number: int) -> int:
        token = self._tree.tokens[number]
        identity: Hashable = (self._tree, number)
        if isinstance(token, (bytes, Abbreviation, Text)):
            identity = token
        elif isinstance(token, (FileStub, Line, LinkageName, Stub)):
            identity = (type(token), self._meaning(token))
        elif isinstance(token, Reference):
            item = self._tree.index.items[bisect_right(self._starts, token.position) - 1]
            identity = token.position - item.start if token.position != item.start else identity
        found = self[number] = self._numbers.setdefault(identity, len(self._numbers))
        return found
