"""The text of a shard's offers, which an importer needs only if it misses the cache."""

import os
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

import msgspec

from parpm.shards.text.listing import Index
from parpm.shards.text.tokens import Piece

_PREFIX_SIZE = 8


class _Contents(NamedTuple):
    places: dict[bytes, tuple[int, int, int]]
    """Each piece's start after the contents, its size and the number of its own nodes."""
    tokens: Index
    nodes: bytes


class ExportedText(NamedTuple):
    pieces: dict[bytes, Piece]
    """The offered pieces, by their digests."""
    tokens: Index
    """What theirs stand for."""
    nodes: bytes
    """The numbered ones."""

    def save(self, path: Path) -> None:
        texts = [piece.lexed for piece in self.pieces.values()]
        placed = zip(self.pieces.items(), accumulate(map(len, texts), initial=0), strict=False)
        places = {digest: (start, len(piece.lexed), piece.own_nodes) for (digest, piece), start in placed}
        contents = msgspec.msgpack.encode(_Contents(places, self.tokens, self.nodes))
        path.write_bytes(b"".join([len(contents).to_bytes(_PREFIX_SIZE), contents, *texts]))


class SavedText:
    """Its pieces stay in the file, or every worker would come to hold all the text that any shard imports."""

    def __init__(self, path: Path) -> None:
        self._path = str(path)
        with path.open("rb") as file:
            contents = file.read(int.from_bytes(file.read(_PREFIX_SIZE)))
        self._places, self.tokens, self.nodes = msgspec.msgpack.decode(contents, type=_Contents)
        self._first = _PREFIX_SIZE + len(contents)

    def piece(self, digest: bytes) -> Piece:
        start, size, own_nodes = self._places[digest]
        descriptor = os.open(self._path, os.O_RDONLY)
        try:
            return Piece(os.pread(descriptor, size, self._first + start), own_nodes)
        finally:
            os.close(descriptor)
