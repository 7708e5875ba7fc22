"""The one policy on which definitions a shard imports. Each refusal has its reason."""

from collections.abc import Container, Mapping
from enum import Enum
from typing import NamedTuple

from parpm.shards.boundary.views import FORCED_VIEWS, OPTIMISED_VIEWS, View

LARGEST_CONSTANT_BYTES = 64 * 1024
"""Loads from a constant with more text than this do not fold in other shards."""
SURELY_IMPORTED = 100
"""Callers wait for a function of this weight, and import it, whatever its arguments."""
# By how many references an import is away from the shard's own code: the most that it may weigh.
# What a callee's owner chose not to inline is seldom inlined further up.
_LIMITS = (200, 60)
# Each importer repeats the inlining into these.
_SIMPLIFIED_LIMITS = (130, 45)
# LLVM inlines a function this light whether or not the call is its last.
_SURELY_INLINED = 40
_HOT_LIMITS = (1500, 1500, 200)
_DEEPEST_CONSTANT = 4
_ANY_DEPTH = 1 << 30

AS_SPLIT = (View.ADDRESS, View.REPLACEABLE, *FORCED_VIEWS)
"""Their stand-ins never come from their owners' output."""


class Refusal(Enum):
    """Why a shard gets only a declaration."""

    NOT_ON_OFFER = "it may not be inlined, or its text makes sense only in its own shard"
    MODULE_ASSEMBLY = "its assembly may depend on the module's"
    CONFINED = "it uses what only its own shard may name"
    NEW_SYMBOL = "it names what a pass has created, or its shard has copied"


class Exporter(NamedTuple):
    """What the policy knows of the shard that offers a definition."""

    shard: int
    has_module_assembly: bool
    defined: Container[bytes]


class Body(NamedTuple):
    """What the policy knows of a definition that its owner has optimised."""

    weight: int | None
    """A function's weight, or None for a constant."""
    names: list[bytes]
    in_metadata: list[bytes]
    has_assembly: bool
    has_unknown_metadata: bool


def is_imported_as_split(weight: int, absorbed: int) -> bool:
    """Whether shards import a function that an earlier compile has optimised, without waiting for its owner.

    `absorbed` is what its own shard will inline into it.
    """
    return weight <= _SIMPLIFIED_LIMITS[0] and absorbed <= _SURELY_INLINED


def original_reach(view: View, weight: int) -> int:
    """A shard imports the definition as it was split if that is at most this many references away."""
    if view is View.SIMPLIFIED:
        return sum(weight <= limit for limit in _SIMPLIFIED_LIMITS)
    return _ANY_DEPTH if view in FORCED_VIEWS else _DEEPEST_CONSTANT if view is View.VALUE else 0


def optimised_reach(body: Body, view: View) -> int:
    if body.weight is None:
        return _DEEPEST_CONSTANT
    # A function that asks whether its arguments are constant may have got that question from a callee.
    if view is View.FOLDING or any(name.startswith(b"llvm.is.constant") for name in body.names):
        return _ANY_DEPTH
    return sum(body.weight <= limit for limit in (_HOT_LIMITS if view is View.HOT else _LIMITS))


def largest_offer(view: View) -> int:
    """The most instructions that a function on offer may have. Few instructions weigh nothing."""
    return _ANY_DEPTH if view is View.FOLDING else 3 * (_HOT_LIMITS if view is View.HOT else _LIMITS)[0]


def is_worth_offering(body: Body, view: View) -> bool:
    return optimised_reach(body, view) > 0


def refusal(
    body: Body, view: View, exporter: Exporter, owner: Mapping[bytes, int], confined: frozenset[bytes]
) -> Refusal | None:
    """Why a definition cannot leave its shard, after all that was inlined into it."""
    if view not in (OPTIMISED_VIEWS if body.weight is not None else (View.SIZE, View.VALUE)):
        return Refusal.NOT_ON_OFFER
    if body.has_assembly and exporter.has_module_assembly:
        return Refusal.MODULE_ASSEMBLY
    if confined and (body.has_unknown_metadata or not confined.isdisjoint(body.names)):
        return Refusal.CONFINED
    if any(name in exporter.defined and owner.get(name) != exporter.shard for name in (*body.names, *body.in_metadata)):
        return Refusal.NEW_SYMBOL
    return None
