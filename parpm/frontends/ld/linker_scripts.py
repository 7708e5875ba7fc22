"""Lets a linker script name the LTO object as lld does, although lld gets parpm's under another name."""

import os
import re
from fnmatch import fnmatchcase
from pathlib import Path

from parpm.frontends.ld.first_link import Merged
from parpm.frontends.refusals import OPTION, Refusal

_NOT_SCRIPTS = (b"\x7fELF", b"!<arch>", b"!<thin>", b"BC\xc0\xde")
# Comments, and the words as lld's lexer has them.
_TOKEN = re.compile(r'/\*.*?\*/|#[^\n]*|("[^"]*"|[-\w.$/\\~=+\[\]*?!^:]+)', re.DOTALL)


def scripts_for(merged: Merged, usual_name: str, given_name: str, folder: Path) -> dict[str, Path]:
    """For each script that must change, a copy in which what matches `usual_name` matches `given_name`."""
    scripts = {path: text for path in merged.other_files if (text := _script_in(path))}
    if not any("SECTIONS" in text for text in scripts.values()):
        return {}

    def mended(token: re.Match[str]) -> str:
        word = token[1] or ""
        if (is_meant := _matches(word, usual_name)) == _matches(word, given_name):
            return token[0]
        if not is_meant or ".lto" not in word or any(_matches(word, name) for name in merged.objects):
            raise Refusal(OPTION, f"a script's {word} tells lld's name for the LTO object from parpm's")
        return "*." + ".".join(given_name.split(".")[-2:])

    copies: dict[str, Path] = {}
    for path, text in scripts.items():
        if (changed := _TOKEN.sub(mended, text)) != text:
            copies[path] = folder / f"script{len(copies)}"
            copies[path].write_bytes(os.fsencode(changed))
    return copies


def _script_in(path: str) -> str:
    with open(path, "rb") as file:
        start = file.read(8)
        return "" if start.startswith(_NOT_SCRIPTS) else os.fsdecode(start + file.read())


def _matches(word: str, name: str) -> bool:
    if word.startswith('"'):
        return word[1:-1] == name
    # A leading colon asks for a file outside any archive.
    pattern = re.sub(r"\\(.)", r"[\1]", word.removeprefix(":").replace("[^", "[!"))
    return fnmatchcase(name, pattern) if "*" in word or "?" in word or "[" in pattern else pattern == name
