"""Writes a shard's text for the stage after the inliner, so that the shard carries on without being merged."""

from collections.abc import Collection

from parpm.shards.boundary import stand_ins
from parpm.shards.text.grammar import KEEP_LIST, parse_header
from parpm.shards.text.listing import Listing


def text_to_resume_from(output: Listing, released: Collection[bytes]) -> bytes:
    """Without its imported functions, and without keeping what it has kept only for other shards."""
    texts = {KEEP_LIST: b""}
    for name in output.offered_functions():
        if header := parse_header(output.first_line(name)):
            texts[name] = stand_ins.declaration(output, name, header)
    kept = {name: output.first_line(name) for name in output.used(KEEP_LIST) if name not in released}
    return output.with_symbols(texts, [stand_ins.used_list(KEEP_LIST, kept)])
