"""Gives lines and file checksums values that an edit elsewhere does not change, so that a shard's text stays the same.

A source file is cut at each function, type and variable, and a line becomes its piece's slot and its place in the
piece. Slots come from names. Equal lines stay equal and different ones different, which is all that passes ask.
"""

import hashlib
import re
import zlib
from bisect import bisect_right
from collections import Counter, defaultdict
from typing import TypedDict

from parpm.shards.text.listing import Listing

_FIRST_STAND_IN, _SLOTS, _SLOT_SIZE = 1 << 30, 1 << 18, 1 << 12
# A line table takes short steps without saying so, and none of those may lead from one slot to the next.
_LONGEST_PIECE = 4000
_LONGEST_GAP = 1 << 16
# Other files keep their lines. A stand-in takes four bytes where most lines take one or two.
_SOURCES = tuple(b'.%s"' % end for end in b"c cc cpp cxx c++ C i ii inc".split())

_FILE = re.compile(rb'\n(!\d+) = !DIFile\(filename: ("[^"]*"), directory: "[^"]*"(?:, \w+: CSK_MD5, \w+: "(\w{32})")?')
_LANDMARK = re.compile(
    rb"!DI(?:Subprogram\(|GlobalVariable\(|CompositeType\(tag: \w++, |DerivedType\(tag: DW_TAG_typedef, )"
    rb'name: ("[^"]*+")(?:, linkageName: "[^"]*+")?(?:, scope: \S+)?, file: (!\d++), line: (\d++)'
)
_HUGE_LINE = re.compile(rb"ine: \d{10}")
_LOCATION = re.compile(rb"(?<=!DILocation\(line: )(\d++)(?=(?:, column: \d++)?, scope: (!\d++))")
_DECLARATION = re.compile(rb'"[^"]*+"|file: (!\d++), line: (\d++)(?:(, type: [^,]++)?, scopeLine: (\d++))?')
_SCOPES_FILE = re.compile(rb'"[^"]*+"|file: (!\d++)')
_CHECKSUM = re.compile(rb'(?<=CSK_MD5, checksum: ")\w{32}')
_IN_MESSAGE = re.compile(r"(?<=:)\d{10}(?=:)")


class Pieces(TypedDict):
    starts: dict[bytes, list[tuple[int, int]]]
    """For each file's node, the first line and the slot of each piece, in order."""
    checksums: dict[bytes, bytes]
    """The stand-in for each."""


def cut_into_pieces(listing: Listing) -> Pieces:
    files = listing.find_in_nodes(_FILE)
    sources = {node: name.rpartition(b"/")[2].lstrip(b'"') for node, name, _ in files if name.endswith(_SOURCES)}
    landmarks: dict[bytes, dict[int, bytes]] = defaultdict(lambda: {1: b""})
    for name, node, line in listing.find_in_nodes(_LANDMARK) if not listing.find_in_nodes(_HUGE_LINE) else ():
        if node in sources:
            at = landmarks[sources[node]]
            at[int(line)] = min(name, at.get(int(line), name))
    slots: set[int] = set()
    # clang may describe one file twice. Two files of one name merely share their pieces.
    starts = {source: _with_slots(source, at, slots) for source, at in sorted(landmarks.items())}
    names: Counter[bytes] = Counter()
    checksums: dict[bytes, bytes] = {}
    for _, name, checksum in files:
        if checksum and checksum not in checksums:
            names[name] += 1
            checksums[checksum] = hashlib.sha256(b"%s%d" % (name, names[name])).hexdigest()[:32].encode()
    return Pieces(starts={node: starts[name] for node, name in sources.items() if name in starts}, checksums=checksums)


def _with_slots(source: bytes, landmarks: dict[int, bytes], taken: set[int]) -> list[tuple[int, int]]:
    pieces, lines = [], sorted(landmarks)
    seen: Counter[bytes] = Counter()
    for line, following in zip(lines, [*lines[1:], lines[-1] + _LONGEST_GAP], strict=True):
        for start in range(line, min(following, line + _LONGEST_GAP), _LONGEST_PIECE):
            if len(taken) < _SLOTS // 2:
                seen[name := landmarks[line]] += 1
                slot = zlib.crc32(b"%s%s%d" % (source, name, seen[name])) % _SLOTS
                while slot in taken:
                    slot = (slot + 1) % _SLOTS
                taken.add(slot)
                pieces.append((start, slot))
    return pieces


class Positions:
    def __init__(self, listing: Listing, pieces: Pieces) -> None:
        self._listing, self._pieces = listing, pieces
        self._first_lines = {slot: line for starts in pieces["starts"].values() for line, slot in starts}
        self._lines = {node: _Lines(starts) for node, starts in pieces["starts"].items()}
        self._names_source = re.compile(rb"file: (?:%s), line: " % b"|".join(self._lines)).search
        self._lines_of_scope: dict[bytes, _Lines | None] = {}

    @property
    def checksums(self) -> dict[bytes, bytes]:
        """Each stand-in's bytes, and the real ones."""
        pairs = self._pieces["checksums"].items()
        return {bytes.fromhex(new.decode()): bytes.fromhex(old.decode()) for old, new in pairs}

    @property
    def has_lines(self) -> bool:
        return bool(self._lines)

    def hidden(self, nodes: list[bytes]) -> list[bytes]:
        """These lines of the listing, with stand-ins."""
        return [self._hide_location(node) if b"!DILocation(" in node[:32] else self._hide(node) for node in nodes]

    def real_line(self, line: int) -> int:
        slot, place = divmod(line - _FIRST_STAND_IN, _SLOT_SIZE)
        return self._first_lines[slot] + place if slot in self._first_lines else line

    def in_message(self, message: str) -> str:
        return _IN_MESSAGE.sub(lambda found: str(self.real_line(int(found[0]))), message)

    def _hide_location(self, node: bytes) -> bytes:
        if not (found := _LOCATION.search(node)):
            return node
        if (scope := found[2]) not in self._lines_of_scope:
            file = next(filter(None, _SCOPES_FILE.findall(self._listing.line_of(scope))), b"")
            self._lines_of_scope[scope] = self._lines.get(file)
        lines = self._lines_of_scope[scope]
        return node if lines is None else node[: found.start()] + lines[found[1]] + node[found.end() :]

    def _hide(self, node: bytes) -> bytes:
        if self._names_source(node):
            return _DECLARATION.sub(self._hide_declaration, node)
        if b"CSK_MD5" in node:
            return _CHECKSUM.sub(lambda found: self._pieces["checksums"].get(found[0], found[0]), node)
        return node

    def _hide_declaration(self, found: re.Match[bytes]) -> bytes:
        if (lines := self._lines.get(found[1])) is None:
            return found[0]
        body = b"%s, scopeLine: %s" % (found[3] or b"", lines[found[4]]) if found[4] else b""
        return b"file: %s, line: %s%s" % (found[1], lines[found[2]], body)


class _Lines(dict[bytes, bytes]):
    """From one file's lines to their stand-ins, as text."""

    def __init__(self, starts: list[tuple[int, int]]) -> None:
        self._starts = starts

    def __missing__(self, text: bytes) -> bytes:
        line, self[text] = int(text), text
        if index := bisect_right(self._starts, line, key=lambda piece: piece[0]):
            start, slot = self._starts[index - 1]
            if line - start < _LONGEST_PIECE:
                self[text] = b"%d" % (_FIRST_STAND_IN + slot * _SLOT_SIZE + line - start)
        return self[text]
