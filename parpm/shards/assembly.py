"""Reads assembly text just far enough to see which names tie it to other assembly and to the IR."""

import re
from collections.abc import Iterable

from parpm.shards.grammar import unescape

_WORD = rb'"[^"\n]*"|[A-Za-z_.\x80-\xff][\w.$\x80-\xff]*'
_WORDS = re.compile(_WORD)
_DEFINITION = re.compile(
    rb"(?:^|(?<=[;:]))[ \t]*(?:(%s)[ \t]*(?::|=(?!=)|\.req\b)"
    rb"|\.(?:set|equ|equiv|eqv|macro|comm|lcomm|weakref)[ \t]+(%s))" % (_WORD, _WORD),
    re.MULTILINE | re.IGNORECASE,
)
_EXPORT = re.compile(rb"\.(?:globa?l|weak|comm)[ \t]+(%s)" % _WORD)
_DESCRIPTION = re.compile(rb"[ \t]*\.(?:symver|weak|hidden|protected|internal)[ \t]+(%s)" % _WORD)
# Any name may come out of these.
_OPAQUE = re.compile(rb"\.(?:include|altmacro)\b")


def words(code: bytes) -> set[bytes]:
    # In inline assembly `$$` is an immediate's prefix, and `$` alone an operand's.
    found = {word.strip(b'"') for word in _WORDS.findall(code)}
    return found | {word.partition(b"$")[0] for word in found} | set(re.findall(rb"[A-Za-z_]\w*", code))


def defined_words(code: bytes) -> set[bytes]:
    """Labels, constants and macros."""
    found = {(label or other).strip(b'"') for label, other in _DEFINITION.findall(code)}
    # The assembler does not mind the case of a macro's name.
    return found | {word.lower() for word in found} | {word.upper() for word in found}


def exported_words(code: bytes) -> set[bytes]:
    return {word.strip(b'"') for word in _EXPORT.findall(code)}


def is_opaque(code: bytes) -> bool:
    return bool(_OPAQUE.search(code))


def module_assembly(lines: Iterable[bytes]) -> bytes:
    return b"\n".join(unescape(line.removeprefix(b"module asm ")) for line in lines)


def descriptions(code: bytes) -> list[tuple[bytes, bytes]]:
    """The statements that only say how a symbol is bound, each with that symbol."""
    outside_macros = re.sub(rb"(?s)\.macro\b.*?\.endm\b", b"", code)
    statements = re.split(rb"[\n;]", outside_macros)
    return [(found[1].strip(b'"'), line) for line in statements if (found := _DESCRIPTION.match(line))]


def reads_files(text: bytes) -> bool:
    """Whether the assembler will open files, which no cache key covers. `text` may be a whole printed module."""
    return b".incbin" in text or b".include" in text
