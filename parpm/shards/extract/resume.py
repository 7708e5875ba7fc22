"""Applies the barrier's decision to a shard's text, so that the shard carries on without being merged."""

from parpm.shards.boundary import stand_ins
from parpm.shards.extract.extraction import Extracted
from parpm.shards.text.grammar import KEEP_LIST, is_local, is_offered_function, parse_header
from parpm.shards.workspace import Workspace, load_base, load_output_listing


def resume(workspace: Workspace, index: int, stage: str, still_kept: list[bytes]) -> Extracted:
    """The output of `stage` without its imported functions, and with only `still_kept` kept for other shards."""
    base = load_base(workspace)
    base.forget_offers()
    listing = load_output_listing(workspace, index, stage)
    released = set(base.decision["kept"][index]) - set(base.boundary.used_by(index, KEEP_LIST))
    kept = [*(name for name in listing.used(KEEP_LIST) if name not in released), *still_kept]

    texts, foreign = [], []
    for name in listing.symbols:
        text = listing.text(name)
        if is_offered_function(text) and (header := parse_header(text)):
            text = stand_ins.declaration(listing, name, header)
        if base.owner.get(name, index) != index and not is_local(text):
            foreign.append(name)
        if name != KEEP_LIST:
            texts.append(text)
    texts.append(stand_ins.used_list(KEEP_LIST, {name: listing.text(name) for name in kept}))
    return Extracted(listing.with_symbols(texts), [], [], foreign)
