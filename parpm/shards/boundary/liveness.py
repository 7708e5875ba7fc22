"""Late IPA's decision at the barrier: which symbols other shards still need, now that the inliner has run."""

from collections.abc import Sequence

from parpm.shards.boundary.decision import Boundary
from parpm.shards.boundary.uses import Uses
from parpm.support.errors import NeedsOnePiece, readable


def still_kept(shards: Sequence[Uses], boundary: Boundary) -> list[list[bytes]]:
    """For each shard, its symbols that live code in another names, and what it keeps in sight of others' that live."""
    owner, always = boundary.owner, set(boundary.decision["kept_everywhere"])
    shared: list[set[bytes]] = [set() for _ in shards]
    seen: list[set[bytes]] = [set() for _ in shards]
    pending = [(index, name) for index, uses in enumerate(shards) for name in uses.roots]
    pending += [(owner[name], name) for name in (*boundary.listing.all_used, *always) if name in owner]
    while pending:
        index, name = pending.pop()
        if name in seen[index]:
            continue
        seen[index].add(name)
        uses = shards[index]
        named = uses.defined.get(name)
        if named is None:
            named = uses.imported.get(name, [])
            if (home := owner.get(name)) is not None and name in shards[home].defined:
                shared[home].add(name)
                pending.append((home, name))
        pending += [(index, other) for other in named]
    for name in boundary.decision["must_vanish"]:
        if name in seen[owner[name]] and name in shards[owner[name]].defined:
            raise NeedsOnePiece(f"the static {readable(name)} has a library function's name, and was not inlined")
    always.update(name for name in boundary.decision["kept_while_live"] if name in seen[owner[name]])
    kept = boundary.decision["kept"]
    return [sorted(names.union(always.intersection(before))) for names, before in zip(shared, kept, strict=True)]
