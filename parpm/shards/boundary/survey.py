"""Summarises a module in parts, so that several workers can share a large one."""

from collections.abc import Iterable
from dataclasses import fields
from operator import attrgetter
from typing import Any

from parpm.shards.boundary.summary import Definition, Summary, collect, definitions
from parpm.shards.text.listing import Listing

# A part is about the text of this many shards. With fewer parts, packing them costs more than sharing the work saves.
_SHARDS_IN_A_PART = 4
_BYTES_PER_INSTRUCTION = 90
_SMALLEST_PART = 16_384
_FEWEST_PARTS, _MOST_PARTS = 4, 64

# Symbols travel as numbers, and the fields after the first three as they are.
Row = tuple[int, list[int], list[int], list[int], Any]
_plain_fields = attrgetter(*[field.name for field in fields(Definition) if field.init][3:])


def count_parts(listing: Listing, shard_size: int) -> int:
    """0 if the module is too small to be worth sharing out."""
    parts = listing.symbols_end // max(shard_size * _SHARDS_IN_A_PART * _BYTES_PER_INSTRUCTION, _SMALLEST_PART)
    return min(parts, _MOST_PARTS) if parts >= _FEWEST_PARTS else 0


def survey(listing: Listing, part: int, parts: int) -> list[Row]:
    span = (listing.symbols_end * part // parts, listing.symbols_end * (part + 1) // parts)
    number = listing.numbers.__getitem__
    return [
        (number(d.name), [*map(number, d.calls)], [*d.calls.values()], [*map(number, d.addresses)], _plain_fields(d))
        for d in definitions(listing, span)
    ]


def join_surveys(listing: Listing, surveys: Iterable[list[Row]]) -> Summary:
    """The definitions, in module order."""
    name = listing.names.__getitem__
    return collect(
        Definition(name(number), dict(zip(map(name, callees), counts, strict=True)), [*map(name, addresses)], *rest)
        for rows in surveys
        for number, callees, counts, addresses, rest in rows
    )
