"""Cuts IR at all that may need translating. The result is stored, and splits again at little cost."""

import hashlib
import re
from collections.abc import Mapping
from typing import NamedTuple

SEPARATOR = b"\0"
"""LLVM never prints one."""
FIRST_OWN_NODE = b"\n\0!0\0 = "
"""A lexed piece's own nodes start with this. No other line starts with a token."""
DIGEST_SIZE = 16
# Strings are tokens too, so that nothing inside one is taken for a reference. A call's token ends in its parenthesis.
_TOKEN = re.compile(
    rb'([@%!#"](?!(?<=%)[0-9])(?:(?<=[!#])[0-9]++|(?<=")[^"]*+"|(?<=%)(?:"[^"]*+"|[-0-9A-Z_a-z.$]++)'
    rb'|(?<=@)(?:"[^"]*+"|[-0-9A-Z_a-z.$]++)\(?))'
)


class Naming(NamedTuple):
    """What is named by its content."""

    nodes: bool = False
    """Whether metadata nodes and attribute groups are named by content. A distinct node then belongs to one symbol."""
    types: bool = False
    has_stubs: bool = False
    """Whether stubs replace the types, files and lines of debug information."""


class Piece(NamedTuple):
    """Lexed text. It may end with the definitions of some metadata nodes of its own, which are `!0` and up."""

    lexed: bytes
    own_nodes: int = 0


def tokenise(text: bytes) -> list[bytes]:
    """Split the text into a list that has the tokens at its odd positions."""
    return _TOKEN.split(text)


def lexed(text: bytes) -> bytes:
    return SEPARATOR.join(tokenise(text))


def plain(text: bytes) -> bytes:
    return text.replace(SEPARATOR, b"")


def digest_of(text: bytes) -> bytes:
    return hashlib.sha256(text).digest()[:DIGEST_SIZE]


def without_numbered_tokens(text: bytes) -> bytes:
    """Lexed text without its metadata nodes and attribute groups."""
    return re.sub(rb"\0[!#][0-9]++\0", b"", text)


def with_other_symbols(text: bytes, replacements: Mapping[bytes, bytes]) -> bytes:
    """Replace symbols in lexed text, in calls too."""
    tokens = {b"@" + old + call: b"@" + new + call for old, new in replacements.items() for call in (b"", b"(")}
    return SEPARATOR.join([tokens.get(part, part) for part in text.split(SEPARATOR)])


def with_constants(body: bytes, constants: Mapping[bytes, bytes]) -> bytes:
    """Lexed text with these in place of some local values."""
    values = re.compile(rb'"[^"]*+"|(?:%s)(?![-\w.$])' % b"|".join(map(re.escape, constants)))
    return lexed(values.sub(lambda found: constants.get(found[0], found[0]), plain(body)))
