"""Say how an object differs from clang's, in all that does not depend on what was inlined."""

import functools
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from bench.differential.elf import Object, Section, Symbol, read_objects
from bench.support.commands import llvm_tool, run

# The compiler fills these as it sees fit, so whether they exist and what they hold depends on inlining.
# Every other section is "named": the source asked for it.
COMPILERS_OWN = re.compile(
    r"\.(l?(text|data|bss|rodata)|tdata|tbss|gcc_except_table|init_array|fini_array|rela?)(\..*)?"
    r"|\.(rela?|debug_).*|\.(eh_frame|group|kcfi_traps|symtab|strtab|shstrtab|note\.GNU-no-split-stack)"
    r"|\.llvm\.call-graph-profile|__patchable_function_entries|",
    re.DOTALL,
)
FREE_CONTENTS = (".comment", ".llvm_addrsig")
# Whether a function counts as cold follows from what it calls after inlining.
TEMPERATURE = re.compile(r"^\.text\.(unlikely|hot|startup)(\.$|(?=\.)|$)")
# Code generation adds these beside whichever code needs them.
MADE_ON_DEMAND = ("DW.ref.", "__llvm_retpoline_", "__kcfi_typeid_")
DERIVED_PREFIX = re.compile(r"^(__emutls_[vt]\.|__cfi_)")
# Generated assembly writes `uid%=`. The number has to be unique, but may be any.
UNIQUE_NUMBER = re.compile(r"(?<=uid)\d+")
DEFINITION = re.compile(
    r"^(?:define (?P<function_linkage>\w+)[^@]*@(?P<function>[\w.$]+)\("
    r"|@(?P<variable>[\w.$]+) = (?!extern)(?P<variable_linkage>\w+))",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Pair:
    actual: Object
    expected: Object
    bitcode: Path
    vanishing: Collection[str]

    @functools.cached_property
    def ours(self) -> dict[str, Symbol]:
        return _by_name(self.actual)

    @functools.cached_property
    def theirs(self) -> dict[str, Symbol]:
        return _by_name(self.expected)

    @functools.cached_property
    def both(self) -> list[tuple[Symbol, Symbol]]:
        return [(symbol, self.theirs[name]) for name, symbol in self.ours.items() if name in self.theirs]

    @functools.cached_property
    def linkages(self) -> dict[str, str]:
        """The first word of each definition in the source. Most comparisons never need to read it."""
        text = run([llvm_tool("llvm-dis"), self.bitcode, "-o", "-"])
        return {
            found["function"] or found["variable"]: found["function_linkage"] or found["variable_linkage"]
            for found in DEFINITION.finditer(text)
        }

    def discardable(self, symbol: Symbol) -> bool:
        if symbol.local or symbol.name.startswith(MADE_ON_DEMAND):
            return True
        source_name = DERIVED_PREFIX.sub("", symbol.name)
        return symbol.binding == "Weak" and self.linkages.get(source_name, "").startswith("linkonce")


def object_differences(candidate: Path, reference: Path, bitcode: Path, vanishing: Collection[str] = ()) -> list[str]:
    """Compare two objects made from `bitcode`. A name in `vanishing` may stay undefined only if it does for clang."""
    actual, expected = read_objects(candidate, reference)
    pair = Pair(actual, expected, bitcode, vanishing)
    return list(dict.fromkeys(finding for check in CHECKS for finding in check(pair)))


def _leaked_names(pair: Pair) -> Iterator[str]:
    names = [symbol.name for symbol in pair.actual.symbols]
    names += [section.name for section in pair.actual.sections]
    return (f"leaked name: {name}" for name in names if "parpm" in name)


def _definitions(pair: Pair) -> Iterator[str]:
    for finding, one, other in (("lost", pair.theirs, pair.ours), ("added", pair.ours, pair.theirs)):
        for name, symbol in one.items():
            if name not in other and symbol.defined and not pair.discardable(symbol):
                yield f"definition {finding}: {name} ({_attributes(symbol)})"
    counts = Counter(symbol.name for symbol in pair.actual.symbols if not symbol.local)
    yield from (f"symbol listed twice: {name}" for name, count in counts.items() if count > 1)


def _references(pair: Pair) -> Iterator[str]:
    """Inlining decides whether the last use of another file's symbol survives, and the link supplies it either way."""
    for name, symbol in pair.ours.items():
        if symbol.defined or name in pair.theirs:
            continue
        if name in pair.vanishing:
            yield f"reference survives: {name}, which clang optimises away"
        elif pair.linkages.get(DERIVED_PREFIX.sub("", name), "available_externally") != "available_externally":
            yield f"undefined symbol that the module defines: {name}"


def _symbol_attributes(pair: Pair) -> Iterator[str]:
    for ours, theirs in pair.both:
        yield from _unless_equal(f"symbol changed: {ours.name}", _attributes(ours), _attributes(theirs))


def _placement(pair: Pair) -> Iterator[str]:
    sharing: dict[tuple[int, str], dict[int, str]] = defaultdict(dict)
    for ours, theirs in pair.both:
        if not (ours.section and theirs.section):
            continue
        if ours.size == theirs.size:
            large = ("X86_64_LARGE" in section.flags for section in (ours.section, theirs.section))
            yield from _unless_equal(f"large section: {ours.name}", *large)
        # A static may turn out to be constant, or never to be read, and then it moves.
        if theirs.local and not _is_named(ours.section) and not _is_named(theirs.section):
            continue
        yield from _unless_equal(f"symbol moved: {ours.name}", _home(ours.section), _home(theirs.section))
        sharing[ours.section.index, theirs.section.name][theirs.section.index] = ours.name
    for (_, name), symbols in sharing.items():
        if len(symbols) > 1:
            yield f"sections merged: {', '.join(symbols.values())} share one {name}, and have their own with clang"


def _groups(pair: Pair) -> Iterator[str]:
    ours, theirs = (Counter(_plain(group.signature) for group in side.groups) for side in (pair.actual, pair.expected))
    yield from (f"group repeated: {name}" for name, count in ours.items() if count > max(1, theirs[name]))
    flags = {group.signature: group.flags for group in pair.expected.groups}
    for group in pair.actual.groups:
        yield from _unless_equal(
            f"group flags: {group.signature}", group.flags, flags.get(group.signature, group.flags)
        )
    for symbol, other in pair.both:
        if symbol.section and other.section and not other.local:
            yield from _unless_equal(f"group member: {symbol.name}", _group(symbol.section), _group(other.section))
    for section in pair.actual.sections:
        if ("GROUP" in section.flags) != (section.group is not None):
            yield f"group member: the flags of {section.name} disagree with the groups"
        if section.type in ("REL", "RELA") and section.group != pair.actual.sections[section.info].group:
            yield f"group member: {section.name} is not in the group of its section"


def _section_attributes(pair: Pair) -> Iterator[str]:
    ours, theirs = _sections_by_name(pair.actual), _sections_by_name(pair.expected)
    for name in ours:
        if name in theirs:
            kinds = (sorted(set(map(_kind, side[name]))) for side in (ours, theirs))
            yield from _unless_equal(f"section changed: {name}", *kinds)


def _named_data(pair: Pair) -> Iterator[str]:
    """Tables, notes and dependent libraries must match byte for byte. Named code may be inlined away."""
    ours, theirs = (
        {name: parts for name, parts in _sections_by_name(side).items() if _is_named(parts[0]) and not _is_code(parts)}
        for side in (pair.actual, pair.expected)
    )
    present = {section.name for section in pair.actual.sections}
    yield from (f"section lost: {name}" for name in theirs if name not in present)
    present = {section.name for section in pair.expected.sections}
    yield from (f"section added: {name}" for name in ours if name not in present)
    views: dict[str, Callable[[list[Section]], object]] = {
        "contents": lambda parts: b"".join(part.contents for part in parts).hex(),
        "size": lambda parts: sum(part.size for part in parts),
        "alignment": lambda parts: max(1, *(part.alignment for part in parts)),
        "groups": lambda parts: [_group(part) for part in parts if part.group],
    }
    for name in ours:
        if name in theirs and name not in FREE_CONTENTS:
            for label, view in views.items():
                yield from _unless_equal(f"section {label}: {name}", view(ours[name]), view(theirs[name]))


def _order(pair: Pair) -> Iterator[str]:
    ours, theirs = (_named_order(side) for side in zip(*pair.both, strict=True)) if pair.both else ({}, {})
    for name, order in ours.items():
        if sorted(order) == sorted(theirs.get(name, ())):
            yield from _unless_equal(f"order in section: {name}", order, theirs[name])


CHECKS = (
    _leaked_names,
    _definitions,
    _references,
    _symbol_attributes,
    _placement,
    _groups,
    _section_attributes,
    _named_data,
    _order,
)


def _unless_equal(subject: str, *values: object) -> Iterator[str]:
    actual, expected = values
    if actual != expected:
        yield f"{subject} is {actual!s:.200}; with clang, {expected!s:.200}"


def _plain(name: str) -> str:
    return UNIQUE_NUMBER.sub("", name)


def _by_name(side: Object) -> dict[str, Symbol]:
    # Locals come first in the table, so a global of the same name wins. `$d` and `$x` mark AArch64's data and code.
    return {
        _plain(symbol.name): symbol
        for symbol in side.symbols
        if symbol.type not in ("Section", "File") and not (symbol.local and symbol.name.startswith((".L", "$")))
    }


def _sections_by_name(side: Object) -> dict[str, list[Section]]:
    sections = defaultdict(list)
    for section in side.sections:
        sections[section.name].append(section)
    return sections


def _named_order(symbols: Iterable[Symbol]) -> dict[str, list[str]]:
    places = sorted(
        (symbol.section.index, symbol.value, _plain(symbol.name), symbol.section.name)
        for symbol in symbols
        if symbol.section and (_is_named(symbol.section) or symbol.section.type in ("INIT_ARRAY", "FINI_ARRAY"))
    )
    order = defaultdict(list)
    for _, _, name, section in places:
        order[section].append(name)
    return order


def _attributes(symbol: Symbol) -> str:
    words = [symbol.place, symbol.binding, symbol.type]
    if not symbol.local:
        words.append(symbol.visibility)
        words += [f"size {symbol.size}"] if symbol.defined and symbol.type in ("Object", "TLS") else []
        words += [f"value {symbol.value}"] if symbol.place in ("Common", "Absolute") else []
    return " ".join(words)


def _is_named(section: Section) -> bool:
    return not COMPILERS_OWN.fullmatch(section.name)


def _is_code(parts: list[Section]) -> bool:
    return any({"ALLOC", "EXECINSTR"} <= part.flags for part in parts)


def _home(section: Section) -> str:
    return f"{TEMPERATURE.sub('.text', section.name)} ({_kind(section)})"


def _kind(section: Section) -> str:
    # Sections of one name differ in having a group, and which groups survive depends on inlining.
    # INFO_LINK says nothing that a relocation section's type does not.
    words = [section.type, *sorted(section.flags - {"GROUP", "INFO_LINK"}), f"entry size {section.entry_size}"]
    return " ".join([*words, "linked"] if section.link else words)


def _group(section: Section) -> str | None:
    return _plain(section.group.signature) if section.group else None
