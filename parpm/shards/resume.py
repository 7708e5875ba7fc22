"""Applies the barrier's decision to a shard's text, so that the shard carries on without being merged."""

import re
from typing import NamedTuple

from parpm.shards import stand_ins
from parpm.shards.grammar import NAME, parse_header
from parpm.shards.summary import used_names
from parpm.shards.workspace import Workspace, load_base, load_output

_KEEP_LIST = b"llvm.compiler.used"
_LOCAL = re.compile(rb"(?:define|@(?:%s) =) (?:internal|private) " % NAME)


class Resumed(NamedTuple):
    text: bytes
    foreign: list[bytes]


def resume(workspace: Workspace, index: int, stage: str, shared: list[bytes]) -> Resumed:
    """The output of `stage` without its imported functions, and with only `shared` kept for other shards."""
    base = load_base(workspace)
    listing, _ = load_output(workspace, index, stage)
    released = set(base.layout["shards"][index]["shared"]) - set(used_names(base.listing, _KEEP_LIST))
    kept = [name for name in used_names(listing, _KEEP_LIST) if name not in released]

    replacements = {_KEEP_LIST: b""} if _KEEP_LIST in listing.symbols else {}
    foreign = []
    for name in listing.symbols:
        text = listing.text(name)
        if text.startswith(b"define available_externally ") and (header := parse_header(text)):
            replacements[name] = stand_ins.declaration(listing, name, header, interposable=False)
        if base.owner.get(name, index) != index and not _LOCAL.match(text):
            foreign.append(name)
    keep_list = stand_ins.used_list(_KEEP_LIST, {name: listing.text(name) for name in (*kept, *shared)})
    return Resumed(listing.with_replacements(replacements) + keep_list + b"\n", foreign)
