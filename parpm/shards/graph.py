"""The two graph algorithms that partitioning rests on. Neither recurses, since call chains can be very deep."""

from collections.abc import Callable, Iterable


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


def postorder(roots: Iterable[bytes], successors: Callable[[bytes], Iterable[bytes]]) -> list[bytes]:
    """Everything reachable, each name after its successors except around a cycle."""
    order: list[bytes] = []
    seen: set[bytes] = set()
    path, pending = [b""], [iter(roots)]
    while pending:
        for name in pending[-1]:
            if name not in seen:
                seen.add(name)
                path.append(name)
                pending.append(iter(successors(name)))
                break
        else:
            pending.pop()
            order.append(path.pop())
    return order[:-1]
