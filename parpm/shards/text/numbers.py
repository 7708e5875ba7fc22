"""Finds the numbers that a function's calls pass, some of which may be lines of the source."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from parpm.shards.text.grammar import NAME, list_items
from parpm.shards.text.tokens import lexed, plain

# As clang passes an `int`. One digit is seldom a line, and often a flag.
_BEFORE = b"i32 noundef "
_ARGUMENT = re.compile(_BEFORE + rb"([1-9][0-9]{1,8}+)(?=[,)]|$)")
_DIRECT_CALL = re.compile(rb'  (?:%%\S++ = )?(?:\w++ )?(?:call|invoke) [^@"]*+@(%s)(\(.*)' % NAME)
_SYMBOL_ARGUMENT = re.compile(rb'ptr [^@"]*+@(%s)' % NAME)


class PassedNumber(NamedTuple):
    callee: bytes
    """Nothing if it is no plain argument of a direct call."""
    position: int
    value: int
    follows: bytes
    """The symbol that the argument before it is, if it is one."""


def cut_out_numbers(function: bytes) -> tuple[bytes, list[PassedNumber]]:
    """Lexed text without its numbers, and those in order. No text if there are none."""
    numbers: list[PassedNumber] = []
    kept, start, end_of_line = [], 0, 0
    for found in _ARGUMENT.finditer(function):
        kept.append(function[start : found.start(1)])
        if (start := found.end()) > end_of_line:
            end_of_line = function.find(b"\n", start) % (len(function) + 1)
            numbers += _numbers_in(plain(function[function.rfind(b"\n", 0, start) + 1 : end_of_line]))
    return (b"".join([*kept, function[start:]]), numbers) if numbers else (b"", [])


def with_addresses(function: bytes, symbols: Mapping[int, bytes]) -> bytes:
    """Lexed text with these symbols' addresses in place of the numbers at these places in `cut_out_numbers`' order."""
    parts = _ARGUMENT.split(function)
    for place in range(len(parts) // 2):
        number = lexed(b"ptrtoint (ptr @%s to i32)" % symbols[place]) if place in symbols else parts[2 * place + 1]
        parts[2 * place + 1] = _BEFORE + number
    return b"".join(parts)


def _numbers_in(line: bytes) -> list[PassedNumber]:
    call, values = _DIRECT_CALL.match(line), _ARGUMENT.findall(line)
    arguments = list_items(call[2]) if call else []
    positions = [position for position, argument in enumerate(arguments) if _ARGUMENT.fullmatch(argument)]
    if not call or len(positions) != len(values):
        return [PassedNumber(b"", 0, int(value), b"") for value in values]
    before = (_SYMBOL_ARGUMENT.fullmatch(arguments[position - 1]) if position else None for position in positions)
    return [
        PassedNumber(call[1], position, int(value), symbol[1] if symbol else b"")
        for position, value, symbol in zip(positions, values, before, strict=True)
    ]
