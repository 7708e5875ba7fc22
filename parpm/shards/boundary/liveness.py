"""Late IPA's decision at the barrier: which symbols other shards still need, now that the inliner has run."""

from collections import defaultdict
from collections.abc import Sequence
from typing import TypedDict

from parpm.shards.boundary.decision import Boundary
from parpm.shards.boundary.vocabulary import LINKAGES
from parpm.shards.text.grammar import USED_LISTS, parse_header, referenced_names
from parpm.shards.text.listing import Listing
from parpm.support.errors import NeedsOnePiece, readable


class Uses(TypedDict):
    """What one shard's symbols name."""

    defined: dict[bytes, list[bytes]]
    imported: dict[bytes, list[bytes]]
    """Other shards' constants, which late passes may still fold into references to what they name."""
    roots: list[bytes]
    functions: dict[bytes, int]
    """For each that it defines or declares, which of the `attributes` it has."""
    attributes: list[dict[bytes, int]]
    """Those that LLVM infers, with their values."""


def find_uses(listing: Listing) -> Uses:
    uses = Uses(defined={}, imported={}, roots=[], functions={}, attributes=[])
    groups: dict[bytes, list[bytes]] = defaultdict(list)
    for name in listing.symbols:
        text = listing.text(name)
        if name in USED_LISTS or (header := parse_header(text)) is None:
            continue
        if header.linkage == b"available_externally":
            if header.kind != "function":
                uses["imported"][name] = referenced_names(text)
            continue
        uses["defined"][name] = referenced_names(text)
        if not LINKAGES[header.linkage].discardable:
            uses["roots"].append(name)
        if (group := header.properties().get(b"comdat")) is not None:
            groups[group or name].append(name)
    for members in groups.values():
        # A group lives or dies whole.
        for name, following in zip(members, [*members[1:], members[0]], strict=True):
            uses["defined"][name].append(following)
    return uses


def still_kept(shards: Sequence[Uses], boundary: Boundary) -> list[list[bytes]]:
    """For each shard, its symbols that live code in another names, and what it keeps in sight of others' that live."""
    owner, always = boundary.owner, set(boundary.decision["kept_everywhere"])
    shared: list[set[bytes]] = [set() for _ in shards]
    seen: list[set[bytes]] = [set() for _ in shards]
    pending = [(index, name) for index, uses in enumerate(shards) for name in uses["roots"]]
    pending += [(owner[name], name) for name in (*boundary.listing.all_used, *always) if name in owner]
    while pending:
        index, name = pending.pop()
        if name in seen[index]:
            continue
        seen[index].add(name)
        uses = shards[index]
        named = uses["defined"].get(name)
        if named is None:
            named = uses["imported"].get(name, [])
            if (home := owner.get(name)) is not None and name in shards[home]["defined"]:
                shared[home].add(name)
                pending.append((home, name))
        pending += [(index, other) for other in named]
    for name in boundary.decision["must_vanish"]:
        if name in seen[owner[name]] and name in shards[owner[name]]["defined"]:
            raise NeedsOnePiece(f"the static {readable(name)} has a library function's name, and was not inlined")
    always.update(name for name in boundary.decision["kept_while_live"] if name in seen[owner[name]])
    kept = boundary.decision["kept"]
    return [sorted(names.union(always.intersection(before))) for names, before in zip(shared, kept, strict=True)]
