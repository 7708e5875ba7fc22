"""Converts names and strings between IR's quoted form, the bytes that LLVM holds, and the text that a pass sees."""

import re

_ESCAPE = re.compile(rb"\\(\\|[0-9A-Fa-f]{2})")


def unescape(text: bytes) -> bytes:
    """Return the bytes that a name or a quoted string stands for."""
    if not text.startswith(b'"'):
        return text
    return _ESCAPE.sub(lambda code: b"\\" if code[1] == b"\\" else bytes([int(code[1], 16)]), text[1:-1])


def user_text(raw: bytes) -> str:
    return raw.decode(errors="surrogateescape")


def raw_text(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
