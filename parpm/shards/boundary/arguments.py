"""Summarises the constants that calls pass to each static function."""

from collections.abc import Container

import msgspec

from parpm.shards.text.grammar import Header
from parpm.shards.text.instructions import as_number, call_arguments, is_address, is_local_value, parameters_of

Parameter = tuple[bytes, int]


class Passed(msgspec.Struct, array_like=True):
    """All that one parameter gets."""

    type: bytes
    numbers: list[int]
    """The least and the greatest, if there are any."""
    forwarded: list[Parameter]
    """Callers' own parameters."""
    address: bytes = b""
    """`null` or a symbol with its sigil, if every call passes that."""


Arguments = dict[bytes, list[Passed | None]]
"""What each callee gets at each position. None stands for anything else, and an empty list for nothing known."""


def note_arguments(known: Arguments, name: bytes, caller: Header, text: bytes, statics: Container[bytes]) -> None:
    own: list[bytes] | None = None
    for callee, arguments in call_arguments(text, lambda callee: callee in statics and known.get(callee) != []):
        passed: list[Passed | None] = []
        for type_, value in arguments:
            if (number := as_number(type_, value)) is not None:
                passed.append(Passed(type_, [number], []))
                continue
            if type_ == b"ptr":
                passed.append(Passed(type_, [], [], value) if is_address(value) else None)
                continue
            if own is None:
                own = [parameter for _, parameter in parameters_of(caller)] if caller.is_local else []
            is_forwarded = type_.startswith(b"i") and is_local_value(value) and value in own
            passed.append(Passed(type_, [], [(name, own.index(value))]) if is_forwarded else None)
        add_call(known, callee, passed)


def add_call(known: Arguments, callee: bytes, passed: list[Passed | None]) -> None:
    """The result does not depend on the order of the calls."""
    if (before := known.get(callee)) is not None:
        passed = list(map(_either, before, passed)) if len(before) == len(passed) else []
    known[callee] = passed if any(passed) else []


def _either(one: Passed | None, other: Passed | None) -> Passed | None:
    if one is None or other is None or (one.type, one.address) != (other.type, other.address):
        return None
    if numbers := one.numbers + other.numbers:
        one.numbers = [min(numbers), max(numbers)]
    one.forwarded += other.forwarded
    return one
