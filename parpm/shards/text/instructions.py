"""What can be read from the instructions of a printed function."""

import re
from collections.abc import Container, Iterable, Iterator, Mapping
from typing import NamedTuple

from parpm.shards.text.grammar import NAME, Header, exact_names, unescape
from parpm.shards.text.listing import Listing

CALL_WEIGHT = 8

_ASSEMBLY = rb' asm (?:(?:sideeffect|alignstack|inteldialect|unwind) )*("[^"\n]*+"), "'
_TEMPLATE = re.compile(_ASSEMBLY)
_ASSEMBLY_CALL = re.compile(_ASSEMBLY + rb'([^"\n]*+)"(.*)')
_IMMEDIATE = re.compile(rb"(?:^|,)[inesI-PSZ]+(?:,|$)")
# From LLVM 23, the lines of assembly are indented below one heading.
_MODULE_ASSEMBLY = re.compile(rb'^(?:module asm |    )("[^"]*+")$', re.MULTILINE)
_CALL = re.compile(rb"@(%s)(\(.*)" % NAME)
_CALL_WITH_ATTRIBUTES = re.compile(rb"@(%s)\(.*\) (#\d+)" % NAME)
_LIST_PIECE = re.compile(rb'"[^"]*+"|[\[{<(]|[\]}>)]|,')
_FREE = (b"= getelementptr ", b"  br label", b"= phi ")
_FREE_INTRINSICS = (b"llvm.lifetime.", b"llvm.assume", b"llvm.experimental.noalias")


class InlineAssembly(NamedTuple):
    template: bytes
    symbols: list[bytes]
    """Those among its operands."""
    needs_constant: bool
    """It has an operand that must be an immediate, and one that is no constant yet."""


def instruction_count(function: bytes) -> int:
    # Debug records and the continuation lines of a switch or an invoke are indented further.
    return function.count(b"\n  ") - function.count(b"\n   ")


def rough_weight(function: bytes) -> int:
    """No more than its `inlining_weight`."""
    free = sum(map(function.count, _FREE)) + sum(function.count(b"@" + name) for name in _FREE_INTRINSICS)
    return instruction_count(function) - 1 - free


def inlining_weight(function: bytes, size: int, mentions: Mapping[bytes, int]) -> int:
    """Roughly what LLVM's inliner charges for a function, given its size and what its body mentions."""
    weight = size - 1 - sum(map(function.count, _FREE))
    for name, count in mentions.items():
        if name.startswith(b"llvm."):
            weight -= count if name.startswith(_FREE_INTRINSICS) else 0
        elif name.endswith(b"("):
            weight += count * (CALL_WEIGHT - 1)
    return weight


def has_inline_assembly(text: bytes) -> bool:
    return b" asm " in text and bool(_TEMPLATE.search(text))


def inline_assembly(text: bytes) -> list[InlineAssembly]:
    return [
        InlineAssembly(unescape(template), exact_names(operands), b" %" in operands and bool(_IMMEDIATE.search(wants)))
        for template, wants, operands in _ASSEMBLY_CALL.findall(text)
    ]


def templates_in(functions: Iterable[bytes]) -> list[bytes]:
    """Each different piece of inline assembly, in order."""
    return list(map(unescape, dict.fromkeys(template for text in functions for template in _TEMPLATE.findall(text))))


def module_assembly(listing: Listing) -> bytes:
    return b"\n".join(map(unescape, _MODULE_ASSEMBLY.findall(b"\n".join(listing.assembly))))


def all_assembly(module: bytes) -> list[bytes]:
    """Every piece in a module's text."""
    declared = _MODULE_ASSEMBLY.findall(module) if b"module asm" in module else []
    return [unescape(piece) for piece in {*declared, *_TEMPLATE.findall(module)}]


def callees_with(text: bytes, groups: Container[bytes]) -> list[bytes]:
    """Those at the calls that have one of these attribute groups."""
    return [callee for callee, group in _CALL_WITH_ATTRIBUTES.findall(text) if group in groups]


def calls_to(text: bytes, callees: Container[bytes]) -> Iterator[tuple[bytes, list[bytes]]]:
    """Each call's callee and arguments. Of an argument, only the last word is given: `%3`, `7`, `@name`."""
    for callee, rest in _CALL.findall(text, text.index(b"\n")):
        if callee in callees:
            yield callee, _last_words(rest)


def parameter_names(function: Header) -> list[bytes]:
    return _last_words(function("parameters"))


def passes_pointers(declaration: bytes) -> tuple[bool, bool]:
    """Whether a function returns one, and whether it takes one."""
    result, _, rest = declaration.partition(b" @")
    return result.endswith(b" ptr"), b"(ptr" in rest or b", ptr" in rest


def is_constant(argument: bytes) -> bool:
    return bool(argument) and not argument.startswith(b"%")


def other_attachments(known: Iterable[bytes]) -> re.Pattern[bytes]:
    """A pattern that finds every kind of metadata on an instruction but these, in which `*` is any ending."""
    names = b"|".join(map(re.escape, known)).replace(rb"\*", rb"\S*")
    return re.compile(rb", !(?!(?:%s) )([-\w.$\\]++) !" % names)


def _last_words(parenthesised: bytes) -> list[bytes]:
    words, depth = [], 0
    for piece in _LIST_PIECE.finditer(parenthesised):
        depth += (piece[0] in b"[{<(") - (piece[0] in b"]}>)")
        if depth == 0 or (depth == 1 and piece[0] == b","):
            words.append(parenthesised[parenthesised.rfind(b" ", 0, piece.start()) + 1 : piece.start()])
        if depth == 0:
            break
    return words
