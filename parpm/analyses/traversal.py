"""Depth-first order for graphs of IR objects."""

from collections.abc import Callable, Hashable, Iterable
from typing import Any, TypeVar, cast

from parpm.shards import graph

Node = TypeVar("Node", bound=Hashable)


def postorder(roots: Iterable[Node], successors: Callable[[Node], Iterable[Node]]) -> list[Node]:
    """The partitioner's walk, which is typed for names but only hashes its nodes."""
    return cast(list[Node], cast(Any, graph.postorder)(roots, successors))
