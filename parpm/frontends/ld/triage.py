"""Picks out, without starting any program, the links that have nothing for parpm to do."""

import os

from parpm.frontends.response_files import expand
from parpm.frontends.settings import Settings

_ASKS_FOR_LTO = ("-flto", "-plugin-opt", "--plugin-opt", "--lto-")
_BITCODE = b"BC\xc0\xde"


def reason_to_skip(arguments: list[str], settings: Settings) -> str | None:
    """Why plain lld should run, or None to ask it for the merged module."""
    if settings.changes_code:
        return None
    words = expand(arguments)
    if words is None:
        return "a response file cannot be read ahead of the linker"
    return None if has_bitcode(words) else "the command has no -flto, and names no bitcode"


def has_bitcode(words: list[str]) -> bool:
    """Whether a compiler's or a linker's command seems to link some. A wrong guess costs time and nothing else."""
    return any(word.startswith(_ASKS_FOR_LTO) for word in words) or any(map(_is_bitcode, words))


def _is_bitcode(word: str) -> bool:
    try:
        if not word.endswith((".o", ".bc")) or not os.path.isfile(word):
            return False
        with open(word, "rb", buffering=0) as file:
            return file.read(len(_BITCODE)) == _BITCODE
    except OSError:
        return False
