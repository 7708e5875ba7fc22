"""Graph algorithms. None recurses, since call chains can be very deep."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

Node = TypeVar("Node", bound=Hashable)


class Clusters:
    """Disjoint sets of names. Each is known by its leader."""

    def __init__(self) -> None:
        self._parents: dict[bytes, bytes] = {}

    def leader(self, name: bytes) -> bytes:
        parents = self._parents
        while (parent := parents.get(name)) is not None:
            parents[name] = name = parents.get(parent, parent)
        return name

    def join(self, host: bytes, *guests: bytes) -> None:
        """The host's leader leads the result."""
        leader = self.leader(host)
        for guest in guests:
            if (other := self.leader(guest)) != leader:
                self._parents[other] = leader


def postorder(roots: Iterable[Node], successors: Callable[[Node], Iterable[Node]]) -> list[Node]:
    """Everything reachable, each node after its successors except around a cycle."""
    order: list[Node] = []
    path: list[Node] = []
    seen: set[Node] = set()
    pending = [iter(roots)]
    while pending:
        for node in pending[-1]:
            if node not in seen:
                seen.add(node)
                path.append(node)
                pending.append(iter(successors(node)))
                break
        else:
            pending.pop()
            if path:
                order.append(path.pop())
    return order


def components(roots: Iterable[Node], successors: Callable[[Node], Iterable[Node]]) -> list[list[Node]]:
    """The strongly connected ones, each after those that it leads to. `successors` is called once for each node."""
    predecessors: dict[Node, list[Node]] = defaultdict(list)

    def noting(node: Node) -> list[Node]:
        for other in (following := list(successors(node))):
            predecessors[other].append(node)
        return following

    found, placed = [], set[Node]()
    for node in reversed(postorder(roots, noting)):
        if node not in placed:
            found.append(postorder([node], lambda each: (other for other in predecessors[each] if other not in placed)))
            placed.update(found[-1])
    return found[::-1]
