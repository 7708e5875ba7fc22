"""What must stay together, and what must not be copied, for shards to mean what the module meant."""

import re
from collections import defaultdict
from dataclasses import dataclass, field

from parpm.shards import assembly
from parpm.shards.debug_info import described_variables
from parpm.shards.grammar import NAME, USED_LISTS, escape, parse_header, unescape
from parpm.shards.graph import Clusters
from parpm.shards.listing import Listing
from parpm.shards.naming import CONSTRUCTORS
from parpm.shards.summary import Summary, inline_assembly, used_names

# Stands for what belongs to no symbol: module-level assembly and the lists in compile units.
HOME = b""

_UNSPLITTABLE_INTRINSICS = re.compile(
    rb"llvm\.(experimental\.(stackmap|patchpoint|gc\.|deoptimize)|gc|localescape|init\.trampoline"
    rb"|(public\.)?type\.(test|checked)|instrprof\.|icall\.branch\.funnel)"
)
_CONSTRUCTOR_KEY = re.compile(rb", ptr @(%s) \}" % NAME)


@dataclass
class Rules:
    clusters: Clusters = field(default_factory=Clusters)
    pinned: set[bytes] = field(default_factory=set)
    """Definitions whose text makes sense only in their own shard."""
    confined: set[bytes] = field(default_factory=set)
    """Symbols that only their own shard may name."""
    anchored: set[bytes] = field(default_factory=set)
    """Definitions that something besides IR refers to, so that they exist exactly once."""
    tied_assembly: set[bytes] = field(default_factory=set)
    """Functions whose inline assembly depends on other assembly."""
    shared_assembly: list[bytes] = field(default_factory=list)
    """Statements of module-level assembly that every shard needs."""


def obstacle(listing: Listing) -> str | None:
    """Why the module cannot be split, if it cannot."""
    for name in listing.symbols:
        if name.startswith(b"llvm.") and _UNSPLITTABLE_INTRINSICS.match(name):
            return f"it uses {name.decode()}"
    if listing.contains(b' gc "') and any(map(_names_collector, map(listing.text, listing.symbols))):
        return "it uses a garbage collector, whose tables cover the whole module"
    if b"%0" in listing.types:
        return "it has structure types without names"
    if any(b".note.GNU-stack" in line for line in listing.assembly):
        return "its assembly sets the permissions of the stack"
    return None


def _names_collector(text: bytes) -> bool:
    return (header := parse_header(text)) is not None and b"gc" in header.properties()


def find_rules(listing: Listing, summary: Summary) -> Rules:
    rules = Rules()
    for used_list in USED_LISTS:
        rules.anchored.update(used_names(listing, used_list))
    _join_groups(listing, summary, rules)
    _join_neighbours(listing, summary, rules)
    _join_assembly(listing, summary, rules)
    _confine(summary, rules)
    return rules


def _join_groups(listing: Listing, summary: Summary, rules: Rules) -> None:
    groups: dict[tuple[str, bytes], list[bytes]] = defaultdict(list)
    for name, definition in summary.items():
        if comdat := definition.comdat:
            groups["comdat", comdat].append(name)
        section = definition.properties.get(b"section")
        # Nothing can walk a .text.* section, so the order within one does not matter.
        if section and not (definition.is_function and section.startswith(b'".text.')):
            groups["section", section].append(name)
        if b"!dbg" in definition.properties and not definition.is_function:
            for variable in described_variables(listing, name):
                groups["pieces of one variable", variable].append(name)
    for (reason, _), members in groups.items():
        if len(members) > 1 or reason == "section":
            rules.clusters.join(*members)
            rules.anchored.update(members)
    for name in (CONSTRUCTORS, b"llvm.global_dtors"):
        # LLVM skips an entry whose comdat key it sees only declared.
        keys = _CONSTRUCTOR_KEY.findall(listing.text(name)) if name in summary else []
        rules.clusters.join(name, *(key for key in keys if key in summary))


def _join_neighbours(listing: Listing, summary: Summary, rules: Rules) -> None:
    for name, definition in summary.items():
        if definition.neighbours or b"prefix" in definition.properties or b"prologue" in definition.properties:
            neighbours = [other for other in definition.neighbours if other in summary]
            rules.clusters.join(name, *neighbours)
            rules.anchored.update(neighbours)
            rules.pinned.add(name)
        if definition.kind == "alias" and not _leads_to_function(summary, name):
            # Seen as a declaration, it would pass for an object other than its target.
            rules.confined.add(name)


def _leads_to_function(summary: Summary, alias: bytes) -> bool:
    definition = summary[alias]
    while definition.kind == "alias" and len(definition.addresses) == 1 and definition.addresses[0] in summary:
        definition = summary[definition.addresses[0]]
    return definition.is_function


def _join_assembly(listing: Listing, summary: Summary, rules: Rules) -> None:
    code = {name: b"\n".join(definition.assembly) for name, definition in summary.items() if definition.assembly}
    code[HOME] = assembly.module_assembly(listing.assembly)
    definers: dict[bytes, list[bytes]] = defaultdict(list)
    for name, text in code.items():
        for word in assembly.defined_words(text):
            definers[word].append(name)
    opaque = any(map(assembly.is_opaque, code.values()))
    exported = assembly.exported_words(b"\n".join(code.values()))

    for name, text in code.items():
        words = assembly.words(text)
        # A label that assembly exports is reachable from any shard, like any other symbol.
        partners = [definers[word][0] for word in sorted(words - exported) if word in definers]
        partners += [HOME] if opaque else []
        if any(partner != name for partner in partners):
            rules.clusters.join(name, *partners)
            rules.tied_assembly.update((name, *partners))
        named = [symbol for word in sorted(words) if (symbol := _symbol_named(listing, word)) in summary]
        rules.anchored.update(named)
        if name == HOME or re.search(rb"\.(symver|set|equ)\b", text):
            # Directives such as .symver and .set need the definition in the same object.
            rules.clusters.join(name, *named)
    for word, names in definers.items():
        if word not in exported and (symbol := _symbol_named(listing, word)) and symbol not in summary:
            rules.clusters.join(names[0], symbol)
            rules.confined.add(symbol)
    rules.pinned |= rules.tied_assembly
    rules.shared_assembly = [
        statement
        for word, statement in assembly.descriptions(code[HOME])
        if word not in definers and _symbol_named(listing, word) not in summary
    ]


def _symbol_named(listing: Listing, word: bytes) -> bytes:
    return next((name for name in (escape(word), escape(b"\x01" + word)) if name in listing.symbols), b"?")


def _confine(summary: Summary, rules: Rules) -> None:
    """Bring the users of confined symbols to them, and the callers that must inline a pinned function."""
    if not rules.confined and not rules.pinned:
        return
    forcing_callers: dict[bytes, list[bytes]] = defaultdict(list)
    for name, definition in summary.items():
        if not rules.confined.isdisjoint(definition.references):
            rules.clusters.join(name, *(other for other in definition.references if other in rules.confined))
            rules.pinned.add(name)
        for callee in definition.calls:
            if summary[callee].always_inline or callee in definition.forces:
                forcing_callers[callee].append(name)
    pending = sorted(rules.pinned)
    while pending:
        callee = pending.pop()
        for caller in forcing_callers.pop(callee, ()):
            rules.clusters.join(callee, caller)
            rules.pinned.add(caller)
            pending.append(caller)


def spelled_out_names(listing: Listing) -> set[bytes]:
    """The names that may be used as text, by assembly or by code generation."""
    code = [assembly.module_assembly(listing.assembly)]
    code += [text for name in listing.symbols for text in inline_assembly(listing.text(name))]
    used = (unescape(name) for used_list in USED_LISTS for name in used_names(listing, used_list))
    return assembly.words(b"\n".join(code)) | set(used)
