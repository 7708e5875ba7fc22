"""Joins the shards' outputs into one module again, for a barrier that needs all of the IR."""

from parpm.shards.boundary.views import View
from parpm.shards.text import stand_ins
from parpm.shards.text.composer import Composer, Source
from parpm.shards.text.grammar import USED_LISTS, definitions, escape, parse_header
from parpm.shards.workspace import Base, Workspace, load_base, load_output, load_output_listing
from parpm.support.ir_strings import unescape

Pieces = dict[bytes, tuple[Source, bytes]]
"""Each symbol's text, and where it comes from."""


def is_untouched(workspace: Workspace, stage: str) -> bool:
    shards = range(len(load_base(workspace).layout["shards"]))
    return all(load_output_listing(workspace, index, stage).is_empty for index in shards)


def merge(workspace: Workspace, stage: str) -> bytes:
    """The module with its symbols in their original order, and after them those that passes created."""
    base = load_base(workspace)
    composer = Composer(base.listing, for_shard=False)
    outputs = [load_output(workspace, index, stage) for index in range(len(base.layout["shards"]))]
    sources = [composer.source(*output) for output in outputs]

    pieces = _original_symbols(base, sources)
    taken = {*base.listing.symbols, *(name for source in sources for name in source.listing.symbols)}
    for index, source in enumerate(sources):
        # A copy that was not inlined after all shares its debug scopes with every other copy.
        fresh = composer.source(*outputs[index], fresh_scopes=True)
        for name in source.listing.symbols:
            if name in USED_LISTS or base.owner.get(name) == index:
                continue
            text = source.listing.text(name)
            header = parse_header(text)
            if header and header.is_local:
                unique = _unique(name, taken) if name in pieces or name in base.listing.symbols else name
                source.rename(name, unique)
                fresh.rename(name, unique)
                is_copy = name in base.listing.symbols and base.boundary.view(name) is View.COPY
                pieces[unique] = (fresh if is_copy else source, text)
            elif name not in base.listing.symbols and (header or name not in pieces):
                pieces[name] = (source, text)

    texts = [source.translate(text) for source, text in pieces.values()]
    texts += [_used_list(name, base, sources, pieces) for name in USED_LISTS]
    composer.is_deleted = (base.listing.symbols.keys() - pieces.keys()).__contains__
    metadata = {name: composer.base.translate(nodes) for name, nodes in base.listing.named_metadata.items()}
    composer.close()
    comdats = {name: kind for source in sources for name, kind in source.listing.comdats.items()}
    if any(source.listing.is_empty for source in sources):
        comdats = base.listing.comdats | comdats
    return composer.finish(
        [*base.listing.settings, *base.listing.assembly, *definitions(comdats.items())],
        texts,
        metadata,
    )


def _original_symbols(base: Base, sources: list[Source]) -> Pieces:
    pieces: Pieces = {}
    whole = sources[0].composer.base
    # What no shard owns, an untouched one may still name.
    untouched: set[int | None] = {index for index, source in enumerate(sources) if source.listing.is_empty}
    untouched |= {None} if untouched else set()
    for name in base.listing.symbols:
        owner = base.owner.get(name)
        if owner is not None and name in sources[owner].listing.symbols:
            pieces[name] = (sources[owner], sources[owner].listing.text(name))
        elif name not in USED_LISTS and owner in untouched:
            pieces[name] = (whole, base.listing.text(name))
        elif name not in USED_LISTS:
            text = base.listing.text(name)
            if (header := parse_header(text)) is None:
                pieces[name] = (whole, text)
            elif header.linkage == b"available_externally":
                pieces[name] = (whole, stand_ins.declaration(base.listing, name, header, replaceable=True))
    return pieces


def _unique(name: bytes, taken: set[bytes]) -> bytes:
    unique = escape(b"%s.%d" % (unescape(name), len(taken)))
    while unique in taken:
        unique = escape(unescape(unique) + b".1")
    taken.add(unique)
    return unique


def _used_list(name: bytes, base: Base, sources: list[Source], pieces: Pieces) -> bytes:
    """The module's own list and what passes added to it, without the symbols listed only for being shared."""
    members = base.listing.used(name)
    for source in sources:
        added = (member for member in source.listing.used(name) if member not in base.listing.symbols)
        # Two shards may each have added a private symbol of one name.
        members += [source.new_name(member) for member in added]
    return stand_ins.used_list(name, {member: pieces[member][1] for member in members if member in pieces})
