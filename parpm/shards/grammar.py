"""The forms in which LLVM prints names, functions and variables.

LLVM escapes quotes and line breaks inside strings, so a string is always `"[^"]*"` and a variable one line.
A name here is the text after the `@`, quotes and escapes included.

No pattern in this package repeats a group possessively: Python before 3.11.5 matches those wrongly.
"""

import re
from collections import Counter
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

NAME = rb'"[^"]*+"|[-0-9A-Z_a-z.$]++'
LOCAL = (b"internal", b"private")
DISCARDABLE = (*LOCAL, b"linkonce", b"linkonce_odr", b"available_externally")
INTERPOSABLE = (b"weak", b"linkonce", b"common")
USED_LISTS = (b"llvm.used", b"llvm.compiler.used")

# A look-ahead consumes nothing, so an `@` inside a string can add a name but never hide one.
_MENTION = re.compile(rb'@(?=((?:"[^"\n]*+"|[-0-9A-Z_a-z.$]++)\(?))')
_QUALIFIERS = (
    rb"(?:(?P<linkage>private|internal|available_externally|linkonce_odr|linkonce|weak_odr|weak|common|appending"
    rb"|extern_weak|external) )?(?P<dso_local>dso_local )?(?P<visibility>hidden |protected )?(?:dll(?:im|ex)port )?"
)
_PARENTHESES = rb'\((?:[^()"]++|"[^"]*+")*\)'
for _ in range(5):
    _PARENTHESES = rb'\((?:[^()"]++|"[^"]*+"|%s)*\)' % _PARENTHESES
_FUNCTION = re.compile(
    rb'define %s(?P<result>(?:[^"@]++|"[^"]*+")*)@(?:%s)(?P<parameters>%s)'
    rb"(?P<unnamed> (?:local_)?unnamed_addr)?(?P<space> addrspace\(\d+\))?(?: (?P<attributes>#\d+))?(?P<tail>.*) \{"
    % (_QUALIFIERS, NAME, _PARENTHESES)
)
_VARIABLE = re.compile(
    rb"@(?:%s) = %s(?P<thread>thread_local(?:\(\w+\))? )?(?P<unnamed>(?:local_)?unnamed_addr )?"
    rb"(?P<space>addrspace\(\d+\) )?(?P<uninitialised>externally_initialized )?(?P<kind>global|constant|alias|ifunc) "
    rb'(?P<value>(?:[^",]++|"[^"]*+"|,(?! (?:section|partition|code_model|comdat|align|no_sanitize|sanitize_|!)))*)'
    rb"(?P<tail>.*)" % (NAME, _QUALIFIERS)
)
_PROPERTY = re.compile(
    rb' (section|code_model|align|comdat|gc|prefix|prologue|![-\w.$]+)(?: ("[^"]*"|!?\d+\b)|\(\$(%s)\)|\b)|"[^"]*"'
    % NAME
)
_TYPE_PIECE = re.compile(rb'"[^"]*"|[\[{<(]|[\]}>)]|,| (?!addrspace\()|$')
_ESCAPE = re.compile(rb"\\(\\|[0-9A-F]{2})")
_PLAIN = re.compile(rb"[-A-Za-z._][-\w.]*")


class Header(NamedTuple):
    """A function's first line, or a variable's, alias's or ifunc's only one."""

    kind: str
    fields: re.Match[bytes]

    def __call__(self, field: str) -> bytes:
        return self.fields[field] or b""

    @property
    def linkage(self) -> bytes:
        return self("linkage")

    @property
    def is_local(self) -> bool:
        return self.linkage in LOCAL

    def properties(self) -> Mapping[bytes, bytes]:
        """The section, alignment, comdat, metadata attachments and the like."""
        return _properties(self.fields["tail"])


@lru_cache(maxsize=64)
def _properties(tail: bytes) -> Mapping[bytes, bytes]:
    return {key: value or group for key, value, group in _PROPERTY.findall(tail) if key}


def parse_header(text: bytes) -> Header | None:
    """None for a declaration."""
    if text.startswith(b"declare"):
        return None
    is_function = text.startswith(b"define")
    fields = (_FUNCTION if is_function else _VARIABLE).match(text)
    if fields is None:
        raise ValueError(f"unexpected IR: {text[:200]!r}")
    if fields["linkage"] in (b"external", b"extern_weak"):
        return None
    return Header("function" if is_function else fields["kind"].decode(), fields)


def mentions(header: Header, text: bytes) -> Counter[bytes]:
    """How often a definition names each symbol, with a `(` after the name where it is called."""
    return Counter(_MENTION.findall(text, header.fields.start("parameters" if header.kind == "function" else "value")))


def exact_names(text: bytes) -> list[bytes]:
    """Slower than `referenced_names`, but never fooled by a string."""
    return [name for name in re.findall(rb'@(%s)|"[^"]*"' % NAME, text) if name]


def referenced_names(text: bytes) -> list[bytes]:
    """Every name in the text, and perhaps more."""
    return list(dict.fromkeys(name.removesuffix(b"(") for name in dict.fromkeys(_MENTION.findall(text))))


def instruction_count(function: bytes) -> int:
    # Debug records and the continuation lines of a switch or an invoke are indented further.
    return function.count(b"\n  ") - function.count(b"\n   ")


def leading_type(text: bytes, *, up_to_comma: bool = False) -> bytes:
    """The type with which `text` starts."""
    depth = 0
    for piece in _TYPE_PIECE.finditer(text):
        if piece[0] in (b"[", b"{", b"<", b"("):
            depth += 1
        elif piece[0] in (b"]", b"}", b">", b")"):
            depth -= 1
        elif depth == 0 and piece[0] in (b",", b"" if up_to_comma else b" "):
            return text[: piece.start()]
    return text


def unescape(text: bytes) -> bytes:
    """The bytes that a name or a quoted string stands for."""
    if not text.startswith(b'"'):
        return text
    return _ESCAPE.sub(lambda code: b"\\" if code[1] == b"\\" else bytes([int(code[1], 16)]), text[1:-1])


def escape(name: bytes) -> bytes:
    """A symbol's name as LLVM prints it."""
    if _PLAIN.fullmatch(name):
        return name
    quoted = re.sub(rb'[^ -~]|["\\]', lambda byte: rb"\\" if byte[0] == b"\\" else b"\\%02X" % byte[0][0], name)
    return b'"%s"' % quoted
