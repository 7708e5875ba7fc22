"""The one decision about each symbol: who defines it, what other shards may assume, and what its owner must keep.

`BoundaryRules` is the part that comes before the partition, which must respect it. `Boundary` is the whole. Stand-ins,
imports, liveness, the join and the check of the object read it, and decide nothing of their own about a symbol.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import TypedDict

from parpm.llvm.library_facts import library_function_names
from parpm.plan.standard import SIMPLIFIED
from parpm.shards.boundary.assembly import Assembly, words
from parpm.shards.boundary.folding import folding_functions
from parpm.shards.boundary.imports import LARGEST_CONSTANT_BYTES, is_imported_as_split
from parpm.shards.boundary.naming import linker_name
from parpm.shards.boundary.summary import Definition, Summary
from parpm.shards.boundary.together import Ties
from parpm.shards.boundary.views import FORCED_VIEWS, ORIGINAL_TEXT, View
from parpm.shards.text.grammar import escape, parse_attributes
from parpm.shards.text.listing import Listing
from parpm.shards.text.metadata import entry_count, has_flag, hot_count
from parpm.shards.text.tokens import Naming
from parpm.shards.vocabulary import ATTRIBUTES, Rule
from parpm.support.graph import postorder


class SplitOptions(TypedDict):
    """What deciding needs to know besides the listing."""

    original_names: dict[bytes, bytes]
    shard_size: int | None
    growth_limit: int | None
    inlines: bool
    may_hide_source_name: bool
    everywhere: list[bytes]
    """Symbols that a pass may start to use in any function, so that every shard gets them."""
    is_pic: bool
    keeps_type_names: bool
    """A Python pass may ask for a type by its name."""
    naming: Naming
    summary_passes: list[str]
    simplified: str
    adds_instrumentation: bool
    """A pass that is still to run may."""


class Decision(TypedDict):
    """A `Boundary` as plain data."""

    views: bytes
    """The view of each symbol of the listing, as one byte."""
    confined: list[bytes]
    kept: list[list[bytes]]
    """For each shard, what its passes may not delete, rename, fold or give another signature or layout."""
    kept_everywhere: list[bytes]
    declared_everywhere: list[bytes]
    kept_while_live: list[bytes]
    """What every shard keeps in sight until late IPA finds it dead."""
    must_vanish: list[bytes]
    """Statics with a library function's name that only their own shard sees, since the inliner will remove them."""
    hides_source_name: bool
    keeps_type_names: bool
    naming: Naming
    home_has_assembly: bool
    assembly_reads_files: bool
    redirected: list[bytes]
    changed_by_assembly: list[bytes]
    exported: list[bytes]
    """What the object must define."""
    bound_locally: list[bytes]
    """Exported symbols that the module's own code must reach without the dynamic linker."""
    original_names: dict[bytes, bytes]
    linker_names: dict[bytes, bytes]
    """The original names as the object's symbol table spells them."""


class BoundaryRules:
    def __init__(self, listing: Listing, summary: Summary, assembly: Assembly, split_options: SplitOptions) -> None:
        self._listing, self._summary, self._assembly, self._split_options = listing, summary, assembly, split_options
        forced = _forced(summary) if split_options["inlines"] else set()
        addressed = set[bytes]().union(*(definition.addresses for definition in summary.values()))
        folding = folding_functions(listing, summary, addressed) if split_options["inlines"] else set()
        self._ties = ties = Ties(listing, summary, assembly, forced | folding)
        self._hot = _hot_functions(listing, summary)
        self._kept_everywhere = _always_in_sight(listing)
        self.clusters, self.notices = ties.clusters, ties.notices
        self.addressed = addressed.union(self._kept_everywhere, ties.anchored)
        """What is used other than by calls."""
        self.simplified = _simplified(listing, summary, split_options["simplified"])
        self._absorbed = _absorbed_weights(summary, self.addressed) if self.simplified else {}
        self.views = {name: self._view(definition, forced, folding) for name, definition in summary.items()}
        self._lookalikes = [
            name
            for name in sorted(library_function_names() & summary.keys())
            if summary[name].is_local and summary[name].is_function and self.views[name] is not View.COPY
        ]
        self._must_vanish = list(self._join_only_callers()) if split_options["inlines"] else []

    def _join_only_callers(self) -> Iterator[bytes]:
        """Keeping such a static would stop the inliner, and it would then take the calls meant for the library."""
        for name in self._lookalikes:
            header = self._listing.header(name)
            if self._summary[name].may_inline and name not in self.addressed and header and not header.is_variadic:
                callers = [caller for caller in self._summary.values() if name in caller.calls]
                if (
                    len(callers) == 1
                    and callers[0].calls[name] == 1
                    and self.views[callers[0].name] not in FORCED_VIEWS
                ):
                    self.clusters.join(callers[0].name, name)
                    yield name

    def _view(self, definition: Definition, forced: Collection[bytes], folding: Collection[bytes]) -> View:
        name = definition.name
        if name in self._ties.confined and definition.kind in ("global", "constant"):
            return View.ADDRESS
        if definition.interposable:
            return View.REPLACEABLE
        if definition.kind == "global":
            return View.SIZE
        if name in self._ties.pinned:
            return View.DECLARATION
        if name in forced:
            only_called = definition.is_discardable and name not in self.addressed and name not in definition.calls
            return View.COPY if definition.always_inline and only_called else View.ORIGINAL
        if name in self.simplified and name not in folding and definition.may_inline:
            return View.SIMPLIFIED if is_imported_as_split(definition.weight, self._absorbed[name]) else View.OPTIMISED
        if definition.may_inline:
            return View.FOLDING if name in folding else View.HOT if name in self._hot else View.OPTIMISED
        start, end = self._listing.symbols[name]
        # Its debug information takes a few bytes, and must not tip the scale.
        size = (
            len(self._listing.code(name))
            if LARGEST_CONSTANT_BYTES / 2 < end - start < 2 * LARGEST_CONSTANT_BYTES
            else end - start
        )
        return View.VALUE if definition.has_known_value and size <= LARGEST_CONSTANT_BYTES else View.DECLARATION

    def settle(self, members: Sequence[Sequence[bytes]], home: int) -> Decision:
        """The rest of the decision, once each shard has its members."""
        listing, summary, split_options = self._listing, self._summary, self._split_options
        owner, originals = owners(members), split_options["original_names"]
        renamed = {old: new for new, old in originals.items()}
        wanted = list(dict.fromkeys(escape(renamed.get(name, name)) for name in split_options["everywhere"]))
        # A pass or code generation may add a call to one anywhere, and must see its type.
        lookalikes = [name for name in self._lookalikes if name not in self._must_vanish]
        everywhere = [*self._kept_everywhere, *lookalikes]
        shared = self._reachable_from_outside(members, owner, [*wanted, *everywhere])
        shared_library = split_options["is_pic"] and not has_flag(listing, b"PIE Level")
        return Decision(
            views=bytes(self.views.get(name, View.DECLARATION) for name in listing.symbols),
            confined=sorted(self._ties.confined),
            kept=[list(dict.fromkeys([*filter(shared.__contains__, own), *everywhere])) for own in members],
            kept_everywhere=self._kept_everywhere,
            declared_everywhere=[*_library_lookalikes(summary), *wanted],
            kept_while_live=lookalikes,
            must_vanish=self._must_vanish,
            hides_source_name=split_options["may_hide_source_name"] and not split_options["adds_instrumentation"],
            keeps_type_names=split_options["keeps_type_names"],
            naming=split_options["naming"],
            home_has_assembly=bool(self._assembly["far_reaching"]),
            assembly_reads_files=self._assembly["reads_files"],
            redirected=self._assembly["redirected"],
            changed_by_assembly=sorted(self._ties.changed_by_assembly),
            exported=[name for name, definition in summary.items() if _is_exported(definition)],
            # The linker may discard a group, and then only a global name still leads anywhere.
            bound_locally=[n for n, d in summary.items() if shared_library and d.binds_locally and not d.comdat],
            original_names=originals,
            linker_names=_linker_names(summary, originals),
        )

    def _reachable_from_outside(
        self, members: Sequence[Sequence[bytes]], owner: dict[bytes, int], more: Iterable[bytes]
    ) -> set[bytes]:
        """All that another shard can come to name through text that was split.

        What it names through an optimised body is as that body's owner left it, and needs no keeping.
        """
        summary, views = self._summary, self.views
        copies = {name for name, view in views.items() if view is View.COPY}
        # Any optimised body may lead to one of these, whatever the calls are now.
        shared = {*more, *(name for name, view in views.items() if view is View.ORIGINAL)}
        for index, own in enumerate(members):
            named = {other for name in own for other in summary[name].references}
            for copy in postorder(named & copies, lambda name: copies.intersection(summary[name].references)):
                named.update(summary[copy].references)
            shared.update(name for name in named if owner.get(name, index) != index)
        return set(postorder(shared, lambda name: summary[name].references if views.get(name) in ORIGINAL_TEXT else ()))


class Boundary:
    def __init__(self, listing: Listing, decision: Decision, members: Sequence[Sequence[bytes]], home: int) -> None:
        self.listing, self.decision, self.home = listing, decision, home
        self.owner = owners(members)
        self.confined = frozenset(decision["confined"])
        self._views = dict(zip(listing.symbols, decision["views"], strict=True))
        self._used: dict[bytes, dict[int, list[bytes]]] = {}

    def view(self, name: bytes) -> View:
        return _VIEWS[self._views.get(name, View.DECLARATION)]

    def used_by(self, shard: int, used_list: bytes) -> list[bytes]:
        """The shard's part of one of the module's own lists."""
        if used_list not in self._used:
            parts: dict[int, list[bytes]] = {}
            for name in self.listing.used(used_list):
                parts.setdefault(self.owner.get(name, self.home), []).append(name)
            self._used[used_list] = parts
        return self._used[used_list].get(shard, [])


_VIEWS = {view.value: view for view in View}


def owners(members: Sequence[Sequence[bytes]]) -> dict[bytes, int]:
    return {name: index for index, own in enumerate(members) for name in own}


def names_in_attributes(listing: Listing) -> set[bytes]:
    attributes = {each for group in listing.attribute_groups.values() for each in parse_attributes(group)}
    return words(b"\n".join(each.value for each in attributes if ATTRIBUTES.rule(each.name) is Rule.SYMBOLS))


def _always_in_sight(listing: Listing) -> list[bytes]:
    """What attributes name as text, and what must stop passes from calling the library function of its name."""
    taken = (name for name in library_function_names() & listing.symbols.keys() if not listing.is_function(name))
    return sorted({*taken, *(set(map(escape, names_in_attributes(listing))) & listing.symbols.keys())})


def _simplified(listing: Listing, summary: Summary, which: str) -> set[bytes]:
    marked = listing.groups_with(SIMPLIFIED) if which == "marked" else set()
    return (
        {name for name, each in summary.items() if each.is_function and (which == "all" or each.attributes in marked)}
        if which
        else set()
    )


def _absorbed_weights(summary: Summary, addressed: Collection[bytes]) -> dict[bytes, int]:
    """What each function gains by inlining the statics that it alone calls. An import of it would name those too."""
    call_sites: Counter[bytes] = Counter()
    for each in summary.values():
        call_sites.update(each.calls)
    lone = {name for name, count in call_sites.items() if count == 1 and name not in addressed}
    lone = {name for name in lone if summary[name].is_local and summary[name].may_inline}
    weights: dict[bytes, int] = {}
    for name in postorder(summary, lambda name: lone.intersection(summary[name].calls)):
        absorbed = lone.intersection(summary[name].calls)
        weights[name] = sum(summary[callee].weight + weights.get(callee, 0) for callee in absorbed)
    return weights


def _forced(summary: Summary) -> set[bytes]:
    forced = {name for name, definition in summary.items() if definition.always_inline}
    demanded = (callee for definition in summary.values() for callee in definition.forces)
    return forced.union(callee for callee in demanded if callee in summary and summary[callee].is_function)


def _hot_functions(listing: Listing, summary: Summary) -> set[bytes]:
    """A call runs no more often than its callee, so no other function has a hot one."""
    if (least := hot_count(listing)) is None:
        return set()
    profiles = ((name, definition.properties.get(b"!prof")) for name, definition in summary.items())
    return {name for name, profile in profiles if profile and entry_count(listing, profile) >= least}


def _library_lookalikes(summary: Summary) -> list[bytes]:
    """Definitions with a library function's name, which the optimiser must see before it adds a call to one."""
    return sorted(name for name in library_function_names() if name in summary and not summary[name].is_discardable)


def _is_exported(definition: Definition) -> bool:
    emitted = definition.linkage != b"appending" and definition.properties.get(b"section") != b'"llvm.metadata"'
    return emitted and not definition.is_discardable and not definition.name.startswith(b"llvm.")


def _linker_names(summary: Summary, originals: dict[bytes, bytes]) -> dict[bytes, bytes]:
    return {
        name: linker_name(old or b"__unnamed_%d" % number, summary[name].linkage == b"private")
        for number, (name, old) in enumerate(originals.items(), 1)
        if name in summary
    }
