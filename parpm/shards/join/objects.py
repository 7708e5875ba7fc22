"""Joins the shards' objects into the one that a single assembler would have written.

An assembler has one table of names for its file: a name that is defined anywhere in it, even as a local, binds every
use. So no static is ever made global here, and nothing is resolved, merged or dropped as a linker would.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TypeVar

from parpm.shards import elf
from parpm.shards.boundary.check import ir_name
from parpm.shards.boundary.decision import Boundary
from parpm.shards.boundary.naming import has_helper_name, restore_names
from parpm.shards.dwarf.format import REWRITTEN
from parpm.shards.dwarf.writer import ShardsDebugInfo, join_debug_info
from parpm.shards.elf import ElfObject, Group, Section, Symbol, SymbolMap, read_object
from parpm.shards.join.emit import QUESTION_SIZE, QUESTIONS
from parpm.shards.join.lines import fill_in_lines
from parpm.shards.join.sections import Sections
from parpm.shards.join.writer import write_object
from parpm.support.errors import Mismatch, readable

Key = TypeVar("Key")

# From the least constraining: default, protected, hidden, internal.
_STRICTNESS = {0: 0, 3: 1, 2: 2, 1: 3}


def join_objects(
    objects: Sequence[bytes],
    boundary: Boundary,
    lines: Mapping[bytes, int],
    debug_info: ShardsDebugInfo | None,
    *,
    unique_sections: bool,
) -> bytes:
    """`objects` are in the order of their shards."""
    shards = list(map(read_object, objects))
    for shard in shards:
        if debug_info:
            shard.sections = [section for section in shard.sections if section.name not in REWRITTEN]
        fill_in_lines(shard, lines)
    return write_object(_Join(shards, boundary, unique_sections).run(debug_info))


class _Join:
    def __init__(self, shards: list[ElfObject], boundary: Boundary, unique_sections: bool) -> None:
        # The home shard comes first, as module-level assembly does in the whole module.
        self.shards = [shards[boundary.home], *shards[: boundary.home], *shards[boundary.home + 1 :]]
        self.boundary, self.tables = boundary, [shard.table for shard in shards]
        self.layout = Sections(unique=unique_sections)
        self.null = self.shards[0].symbols[0]
        self.locals = [self.null]
        self.globals: dict[bytes, Symbol] = {}
        self.local_names: dict[bytes, Symbol | None] = {}
        """The local symbols by name, with None where several share one."""
        self.section_symbols: dict[Section, Symbol] = {}
        self.files: dict[bytes, Symbol] = {}
        self.local_aliases: dict[Symbol, Symbol] = {}
        self.bound_locally = frozenset(boundary.decision["bound_locally"])

    def run(self, debug_info: ShardsDebugInfo | None) -> ElfObject:
        home = self.shards[0]
        questions = next((section for section in home.sections if section.name == QUESTIONS), None)
        home.sections = [section for section in home.sections if section is not questions]
        undefined = []
        for shard in self.shards:
            self.layout.add(shard)
            undefined.append(self._define(shard))
        self._bind(home, undefined[0], {})
        answers = self._answers(questions)
        for shard, indices in zip(self.shards[1:], undefined[1:], strict=True):
            self._bind(shard, indices, answers)
        if debug_info:
            described, starts = join_debug_info(debug_info, self.tables, self._find, home.machine)
            self.layout.sections += described
            self.locals += starts
        self._drop_unused({symbol for symbol, _ in answers.values()})

        significant = None if home.significant is None else self._significant()
        for shard in self.shards:
            self._repoint_groups(shard)
        if self.bound_locally:
            self._bind_code_locally(undefined)
        symbols = [*self.locals, *self.globals.values()]
        originals = self.boundary.decision["linker_names"]
        for section in self.layout.sections:
            section.name = restore_names(section.name, originals)
        for symbol in symbols:
            if symbol.place != elf.UNDEFINED:
                symbol.name = restore_names(symbol.name, originals)
            elif (header := self.boundary.listing.header(symbol.name)) and header.is_local:
                # A static `floor` has gone, so code generation's calls are for the library's.
                symbol.other &= ~elf.VISIBILITY
        self._make_local_names_unique()
        # The identity says whether any shard uses GNU's extensions.
        identity = max(shard.identity for shard in self.shards)
        sections, groups = self.layout.sections, self.layout.groups
        return ElfObject(identity, home.machine, home.flags, sections, groups, symbols, significant, home.table)

    def _define(self, shard: ElfObject) -> list[int]:
        """Take over the shard's definitions. Returns the indices of the symbols that it needs from elsewhere."""
        targets, shifts, places = shard.table.targets, shard.table.shifts, self.layout.places
        targets[0], needed = self.null, []
        for index, symbol in enumerate(shard.symbols[1:], 1):
            place = symbol.place
            if isinstance(place, Section) and place in places:
                symbol.place, offset = places[place]
                if symbol.kind == elf.SECTION:
                    targets[index], shifts[index] = self._once(self.section_symbols, symbol.place, symbol), offset
                    continue
                symbol.value += offset
            elif place == elf.UNDEFINED or isinstance(place, Section) or place in self.layout.dropped:
                # Undefined, or in a group that another shard has too.
                targets[index] = None
                needed += [index] if symbol.binding != elf.LOCAL else []
                continue
            if symbol.kind == elf.FILE:
                # Only the home shard need know the source's name.
                targets[index] = self._once(self.files, symbol.name or next(iter(self.files), b""), symbol)
            elif symbol.binding != elf.LOCAL:
                targets[index] = self._define_global(symbol)
            else:
                self.locals.append(symbol)
                if not isinstance(place, Group):
                    self.local_names[symbol.name] = None if symbol.name in self.local_names else symbol
        return needed

    def _once(self, known: dict[Key, Symbol], key: Key, symbol: Symbol) -> Symbol:
        if known.setdefault(key, symbol) is symbol:
            self.locals.append(symbol)
        return known[key]

    def _define_global(self, symbol: Symbol) -> Symbol:
        """A pass may add the same weak or common symbol to every shard."""
        first = self.globals.setdefault(symbol.name, symbol)
        is_same_common = first.place == symbol.place == elf.COMMON and first.size == symbol.size
        if first is not symbol and not is_same_common and not first.binding == symbol.binding == elf.WEAK:
            raise Mismatch(f"two shards define {readable(symbol.name)}")
        return first

    def _bind(self, shard: ElfObject, needed: list[int], answers: dict[bytes, tuple[Symbol, int]]) -> None:
        for index in needed:
            use = shard.symbols[index]
            target = self.globals.get(use.name) or self.local_names.get(use.name)
            if target is None and use.name in self.local_names:
                raise Mismatch(f"several shards have a local {readable(use.name)}, which another one uses")
            if use.name in answers and (target is None or target.place == elf.UNDEFINED):
                target, shard.table.shifts[index] = answers[use.name]
            if target is None:
                target = self.globals[use.name] = Symbol(use.name, use.binding, use.kind, use.other, elf.UNDEFINED)
            elif target.place == elf.UNDEFINED or not self._is_the_modules(use.name):
                _describe(target, use)
            shard.table.targets[index] = target

    def _find(self, name: bytes) -> Symbol | None:
        symbol = self.globals.get(name) or self.local_names.get(name)
        return None if symbol and symbol.place == elf.UNDEFINED and self._is_the_modules(name) else symbol

    def _make_local_names_unique(self) -> None:
        """Each shard numbers its constants and tables from 0, and some loaders look a local symbol up by its name."""
        signatures = {group.signature for group in self.layout.groups}
        named = [s for s in self.locals if s.name and s.kind not in (elf.SECTION, elf.FILE) and s not in signatures]
        taken = {*self.globals, *(symbol.name for symbol in signatures)}
        wanted, repeats = {symbol.name for symbol in named}, Counter[bytes]()
        for symbol in named:
            # On AArch64 these only mark where code and data start, and repeat in any object.
            if (stem := symbol.name) in taken and stem not in (b"$x", b"$d"):
                while symbol.name in taken or symbol.name in wanted:
                    repeats[stem] += 1
                    symbol.name = b"%s.%d" % (stem, repeats[stem])
            taken.add(symbol.name)

    def _is_the_modules(self, name: bytes) -> bool:
        """Whether it is a helper or a shard owns it. A stand-in's visibility then means nothing."""
        return has_helper_name(name) or ir_name(self.boundary.listing, name) in self.boundary.owner

    def _answers(self, questions: Section | None) -> dict[bytes, tuple[Symbol, int]]:
        """What the home shard's assembly has made of each name that it redirects."""
        names, answers = self.boundary.decision["redirected"], {}
        for run in questions.relocations if questions else ():
            for offset, _, index, addend in elf.RELOCATION.iter_unpack(run.entries):
                if target := run.symbols.targets[index]:
                    answers[names[offset // QUESTION_SIZE]] = (target, addend + run.symbols.shifts[index])
        return answers

    def _drop_unused(self, answers: set[Symbol]) -> None:
        """A question or a stand-in can leave an undefined symbol that nothing refers to."""
        unused = {
            symbol
            for symbol in self.globals.values()
            if symbol.place == elf.UNDEFINED and (symbol in answers or self._is_the_modules(symbol.name))
        }
        for section in self.layout.sections if unused else ():
            for run in section.relocations:
                unused.difference_update(map(run.symbols.targets.__getitem__, elf.symbols_in(section, run)))
        for symbol in unused:
            del self.globals[symbol.name]

    def _significant(self) -> list[Symbol]:
        present, found = {*self.locals, *self.globals.values()}, []
        for shard in self.shards:
            own = set(shard.significant or ())
            found += [target for use, target in zip(shard.symbols, shard.table.targets, strict=True) if use in own]
        return [symbol for symbol in found if symbol in present and symbol]

    def _repoint_groups(self, shard: ElfObject) -> None:
        targets = dict(zip(shard.symbols, shard.table.targets, strict=True)) if shard.groups else {}
        for group in shard.groups:
            group.signature = targets[group.signature] or group.signature

    def _bind_code_locally(self, undefined: list[list[int]]) -> None:
        """As in LLVM, code reaches these through a local name, and data holds the one that the loader may rebind."""
        for_code: dict[SymbolMap, SymbolMap] = {}
        for shard, needed in zip(self.shards, undefined, strict=True):
            table = for_code[shard.table] = SymbolMap(list(shard.table.targets), shard.table.shifts)
            for index in needed:
                name, target = ir_name(self.boundary.listing, shard.symbols[index].name), table.targets[index]
                if name in self.bound_locally and target and isinstance(target.place, Section):
                    kind = elf.TLS if target.kind == elf.TLS else elf.NO_TYPE
                    local_name = b".L%s$local" % target.name
                    alias = Symbol(local_name, elf.LOCAL, kind, target.other, target.place, target.value)
                    table.targets[index] = self._once(self.local_aliases, target, alias)
        for section in self.layout.sections:
            if section.flags & elf.EXECUTABLE:
                section.relocations = [run._replace(symbols=for_code[run.symbols]) for run in section.relocations]


def _describe(symbol: Symbol, use: Symbol) -> None:
    """Add what another shard says of a name. In one file, a directive anywhere holds for every use."""
    if use.binding == elf.WEAK and symbol.binding == elf.GLOBAL:
        symbol.binding = elf.WEAK
    symbol.kind = symbol.kind or use.kind
    visibility = max(symbol.other & elf.VISIBILITY, use.other & elf.VISIBILITY, key=_STRICTNESS.__getitem__)
    symbol.other = (symbol.other | use.other) & ~elf.VISIBILITY | visibility
