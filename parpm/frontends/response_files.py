"""Expands `@file` arguments as clang's driver does on Unix, or as rustc does."""

import os

_MAX_FILES = 256


def expand(words: list[str]) -> list[str] | None:
    """None if a file is missing, is a pipe that only the compiler may read, or includes itself."""
    expanded, pending, opened = [], words[::-1], 0
    while pending:
        word = pending.pop()
        if not word.startswith("@"):
            expanded.append(word)
            continue
        opened += 1
        if opened > _MAX_FILES or not os.path.isfile(word[1:]):
            return None
        try:
            with open(word[1:], "rb") as file:
                pending += split_words(os.fsdecode(file.read().removeprefix(b"\xef\xbb\xbf")))[::-1]
        except OSError:
            return None
    return expanded


def expand_lines(words: list[str]) -> list[str] | None:
    """rustc's files hold one argument on each line, and name no other."""
    expanded = []
    for word in words:
        if not word.startswith("@"):
            expanded.append(word)
        elif os.path.isfile(word[1:]) and os.access(word[1:], os.R_OK):
            with open(word[1:], errors="surrogateescape") as file:
                expanded += [line.removesuffix("\n") for line in file]
        else:
            return None
    return expanded


def split_words(text: str) -> list[str]:
    """Blanks separate words, both kinds of quote group them, and a backslash escapes anywhere."""
    words: list[str] = []
    word: list[str] | None = None
    quote = ""
    characters = iter(text)
    for character in characters:
        if not quote and character in " \t\r\n":
            if word is not None:
                words.append("".join(word))
            word = None
            continue
        word = word or []
        if character == "\\":
            word.append(next(characters, "\\"))
        elif character == quote:
            quote = ""
        elif not quote and character in "'\"":
            quote = character
        else:
            word.append(character)
    return words if word is None else [*words, "".join(word)]
