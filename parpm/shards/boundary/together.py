"""What must stay together, and what must not be copied, for shards to mean what the module meant."""

from collections import defaultdict
from collections.abc import Collection, Iterator

from parpm.shards import vocabulary
from parpm.shards.boundary.assembly import Assembly, is_temporary, words
from parpm.shards.boundary.naming import CONSTRUCTORS
from parpm.shards.boundary.summary import Definition, Summary
from parpm.shards.text.grammar import attribute_groups_in, constructor_keys, escape, parse_attributes, quoted
from parpm.shards.text.instructions import inline_assembly
from parpm.shards.text.listing import Listing
from parpm.shards.vocabulary import ATTRIBUTES, SECTIONS, Rule
from parpm.support.errors import readable
from parpm.support.graph import Clusters
from parpm.support.ir_strings import unescape

# Stands for what belongs to no symbol: module-level assembly, and all else that an object has once.
HOME = b""


class Ties:
    """`must_inline` are the functions that work only where their callers can inline them."""

    def __init__(self, listing: Listing, summary: Summary, assembly: Assembly, must_inline: Collection[bytes]) -> None:
        self._listing, self._summary = listing, summary
        self.clusters = Clusters()
        self.pinned: set[bytes] = set()
        """Definitions whose text makes sense only in their own shard."""
        self.confined: set[bytes] = set()
        """Symbols that only their own shard may name."""
        self.anchored = set(listing.all_used)
        """Definitions that something besides IR refers to, so that they exist exactly once."""
        self.changed_by_assembly: set[bytes] = set()
        self.notices: list[str] = []

        self._join_groups()
        self._join_neighbours()
        self._join_assembly(assembly)
        self._join_unknown()
        self._bring_users(must_inline)

    def _join_groups(self) -> None:
        listing, summary = self._listing, self._summary
        groups: dict[tuple[str, bytes], list[bytes]] = defaultdict(list)
        for name, definition in summary.items():
            if comdat := definition.comdat:
                groups["comdat", comdat].append(name)
            if b"section" in definition.properties or (definition.attributes and not definition.is_function):
                for section in _sections(listing, definition):
                    groups["section", section].append(name)
            if definition.linkage == b"appending" or name.startswith(b"llvm."):
                self.clusters.join(HOME, name)
        for (reason, _), members in groups.items():
            if reason == "section":
                # Assembly or code generation may add to one, and a linker script may gather several in their order.
                self.clusters.join(HOME, *members)
            if len(members) > 1 or reason == "section":
                self.clusters.join(*members)
                self.anchored.update(members)
        for name in (CONSTRUCTORS, b"llvm.global_dtors"):
            # LLVM skips an entry whose comdat key it sees only declared.
            keys = constructor_keys(listing.text(name)) if name in summary else []
            self.clusters.join(name, *(key for key in keys if key in summary))

    def _join_neighbours(self) -> None:
        for name, definition in self._summary.items():
            properties = definition.properties
            if definition.neighbours or b"prefix" in properties or b"prologue" in properties:
                neighbours = [other for other in definition.neighbours if other in self._summary]
                self.clusters.join(name, *neighbours)
                self.anchored.update(neighbours)
                self.pinned.add(name)
            if definition.kind == "alias" and not _leads_to_function(self._summary, name):
                # Seen as a declaration, it would pass for an object other than its target.
                self.confined.add(name)
            if b"sanitize_memtag" in properties and not _is_surely_tagged(self._listing, definition):
                self.confined.add(name)

    def _join_assembly(self, assembly: Assembly) -> None:
        """Keep far-reaching assembly in one shard and in module order, where it acts just as in the whole module."""
        summary, far_reaching = self._summary, set(assembly["far_reaching"])
        self.anchored.update(self._symbols_named(assembly["spelled_out"]))
        self.changed_by_assembly.update(self._symbols_named(assembly["touched"]))
        # The join could not even find these.
        self.confined |= self._symbols_named(
            [*filter(is_temporary, assembly["spelled_out"]), *assembly["unexportable"]]
        )
        self.confined.update(name for name in self._listing.symbols if unescape(name).startswith((b".L", b"\x01.L")))
        for name, definition in summary.items():
            for piece in inline_assembly(self._listing.text(name)) if definition.has_assembly else ():
                partners = self.confined & self._symbols_named(words(piece.template)) if self.confined else set()
                if piece.template in far_reaching:
                    self.changed_by_assembly.update(piece.symbols)
                    partners.add(HOME)
                if partners:
                    self.clusters.join(*sorted(partners), name)
                    self.pinned.add(name)
        held = (name for name in self.changed_by_assembly if name in summary or name in self.confined)
        self.clusters.join(HOME, *sorted(held))
        self.anchored |= self.changed_by_assembly

    def _symbols_named(self, names: Collection[bytes]) -> set[bytes]:
        found = {escape(prefix + name) for name in names for prefix in (b"", b"\x01")} & self._listing.symbols.keys()
        private = {escape(name[2:]) for name in names if name.startswith(b".L")} & self._summary.keys()
        return found | {name for name in private if self._summary[name].linkage == b"private"}

    def _join_unknown(self) -> None:
        bearers: dict[str, list[bytes]] = defaultdict(list)
        for what, name in self._unknown():
            bearers[what].append(name)
        for what, names in sorted(bearers.items()):
            self.clusters.join(*names)
            self.confined.update(names)
            self.pinned.update(name for name in names if name in self._summary)
            self.notices.append(f"parpm does not know the {what}, so all that uses it stays in one shard")

    def _unknown(self) -> Iterator[tuple[str, bytes]]:
        """Each thing that the vocabulary lacks, with a symbol that has it."""
        listing = self._listing
        attributes = {
            number: unknown
            for number, group in listing.attribute_groups.items()
            if (unknown := [each.name for each in parse_attributes(group) if not ATTRIBUTES.entry(each.name)])
        }
        for name in listing.symbols:
            if name.startswith(b"llvm.") and listing.is_function(name) and not vocabulary.intrinsic(name):
                yield f"intrinsic {readable(name)}", name
            for group in sorted(attribute_groups_in(listing.text(name)) & attributes.keys()) if attributes else ():
                yield from ((f"attribute {readable(attribute)}", name) for attribute in attributes[group])
        for name, definition in self._summary.items():
            for kind in definition.unknown_metadata:
                yield f"metadata !{readable(kind)}", name

    def _bring_users(self, must_inline: Collection[bytes]) -> None:
        """Bring the users of confined symbols to them, and to a pinned function the callers that must inline it."""
        summary = self._summary
        # A copy would pass for the one definition, and be inlined also where the linker should have its say.
        self.pinned.update(name for name in must_inline if summary[name].interposable)
        if not self.confined and not self.pinned:
            return
        forcing_callers: dict[bytes, list[bytes]] = defaultdict(list)
        for name, definition in summary.items():
            if not self.confined.isdisjoint(definition.references):
                self.clusters.join(name, *(other for other in definition.references if other in self.confined))
                self.pinned.add(name)
            for callee in definition.calls:
                if callee in must_inline:
                    forcing_callers[callee].append(name)
        pending = sorted(self.pinned)
        while pending:
            callee = pending.pop()
            for caller in forcing_callers.pop(callee, ()):
                self.clusters.join(callee, caller)
                self.pinned.add(caller)
                pending.append(caller)


def _sections(listing: Listing, definition: Definition) -> list[bytes]:
    """The named sections, of those whose order matters, that it may go to."""
    attributes = parse_attributes(listing.attributes(definition.attributes)) if definition.attributes else ()
    names = [quoted(each.value) for each in attributes if ATTRIBUTES.rule(each.name) is Rule.SECTION]
    names += filter(None, [definition.properties.get(b"section")])
    return [name for name in map(unescape, names) if SECTIONS.rule(name) is not Rule.COPIED]


def _leads_to_function(summary: Summary, alias: bytes) -> bool:
    definition = summary[alias]
    while definition.kind == "alias" and len(definition.addresses) == 1 and definition.addresses[0] in summary:
        definition = summary[definition.addresses[0]]
    return definition.is_function


def _is_surely_tagged(listing: Listing, variable: Definition) -> bool:
    """Code generation takes the memory tag off some definitions, but not off their declarations."""
    header = listing.header(variable.name)
    plain = variable.kind == "global" and b"section" not in variable.properties and not variable.attributes
    return plain and header is not None and not header("thread")
