"""Expands `@file` arguments as clang's driver does on Unix, or as rustc does."""

import os

from parpm.frontends.refusals import UNREADABLE, Refusal

_MAX_FILES = 256


class UnreadableFile(Refusal):
    """`words` are the arguments without that file's."""

    def __init__(self, words: list[str]) -> None:
        super().__init__(UNREADABLE, "a response file cannot be read ahead of the tool")
        self.words = words


def expand(words: list[str]) -> list[str]:
    """Refuses a file that is missing, is not UTF-8, is a pipe that only the tool may read, or includes itself."""
    expanded, pending, opened, is_whole = [], words[::-1], 0, True
    while pending:
        word = pending.pop()
        if not word.startswith("@"):
            expanded.append(word)
        elif (opened := opened + 1) <= _MAX_FILES and (text := _text_of(word[1:])) is not None:
            pending += split_words(text.removeprefix("\ufeff"))[::-1]
        else:
            is_whole = False
    if not is_whole:
        raise UnreadableFile(expanded)
    return expanded


def expand_lines(words: list[str]) -> list[str]:
    """rustc's files hold one argument on each line, and name no other."""
    expanded = []
    for word in words:
        if not word.startswith("@"):
            expanded.append(word)
        elif (text := _text_of(word[1:])) is None:
            raise UnreadableFile(expanded)
        elif text:
            expanded += [line.removesuffix("\r") for line in text.removesuffix("\n").split("\n")]
    return expanded


def _text_of(path: str) -> str | None:
    if not os.path.isfile(path):
        return None
    try:
        with open(path, "rb") as file:
            return file.read().decode()
    except (OSError, UnicodeDecodeError):
        return None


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
