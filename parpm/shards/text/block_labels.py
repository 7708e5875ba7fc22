"""Names the blocks whose addresses are taken. LLVM cannot read a numbered one's address after its function."""

import re
from collections import defaultdict

from parpm.shards.text.grammar import NAME

_NUMBERED_ADDRESS = re.compile(rb"blockaddress\(@(%s), %%(\d+)\)" % NAME)
_STRING_OR_ADDRESS = re.compile(rb'"[^"\n]*+"|' + _NUMBERED_ADDRESS.pattern)
_LABEL = re.compile(rb'"[^"]*"|(%|\n)(\d+)\b')


def name_addressed_blocks(text: bytes) -> bytes:
    if not _NUMBERED_ADDRESS.search(text):
        return text
    # Longer than any prefix that an earlier stage chose.
    prefix = b"addressed."
    while prefix in text:
        prefix += b"."
    blocks: dict[bytes, set[bytes]] = defaultdict(set)

    def name_address(found: re.Match[bytes]) -> bytes:
        if found[1] is None:
            return found[0]
        blocks[found[1]].add(found[2])
        return b"blockaddress(@%s, %%%s%s)" % (found[1], prefix, found[2])

    pieces: list[bytes] = []
    done = 0
    while (found := text.find(b"blockaddress(", done)) >= 0:
        start, previous, done = text.rfind(b"\n", 0, found) + 1, done, text.index(b"\n", found)
        pieces += (text[previous:start], _STRING_OR_ADDRESS.sub(name_address, text[start:done]))
    preamble, *functions = b"".join([*pieces, text[done:]]).split(b"\ndefine ")
    for index, function in enumerate(functions):
        name = re.match(rb'(?:[^"@]++|"[^"]*+")*@(%s)' % NAME, function)
        if name and name[1] in blocks:
            body, end, rest = function.partition(b"\n}\n")
            functions[index] = _name_labels(body, blocks[name[1]], prefix) + end + rest
    return b"\ndefine ".join([preamble, *functions])


def _name_labels(body: bytes, numbers: set[bytes], prefix: bytes) -> bytes:
    return _LABEL.sub(lambda found: found[1] + prefix + found[2] if found[2] in numbers else found[0], body)
