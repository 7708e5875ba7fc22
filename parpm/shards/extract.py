"""Writes one shard as a module of its own: its members, and a stand-in for all else that they name."""

from typing import NamedTuple

from parpm.shards import stand_ins
from parpm.shards.composer import Composer, Origins, Source
from parpm.shards.debug_info import compile_units, trimmed_unit
from parpm.shards.grammar import USED_LISTS, Header, escape, instruction_count, parse_header, referenced_names
from parpm.shards.summary import used_names
from parpm.shards.workspace import Workspace, load_base, load_output

# By how many references an import is away from the shard's own code: the most instructions that it may have.
# What a callee's owner chose not to inline is seldom inlined further up.
_IMPORT_LIMITS = {1: 300, 2: 100}
_LARGEST_CONSTANT_BYTES = 64 * 1024
_DEEPEST_CONSTANT = 4
# The linker acts on these, so one copy is enough.
_HOME_METADATA = (b"!llvm.linker.options", b"!llvm.dependent-libraries", b"!llvm.commandline")


class Extracted(NamedTuple):
    text: bytes
    origins: Origins
    imports: list[bytes]
    """Functions that arrive optimised."""
    foreign: list[bytes]
    """All the symbols of other shards that the text names."""


def extract(workspace: Workspace, index: int, stage: str) -> Extracted:
    """`stage` names the outputs of the shards that this one has waited for."""
    return _Extraction(workspace, index, stage).run()


class _Extraction:
    def __init__(self, workspace: Workspace, index: int, stage: str) -> None:
        self.workspace, self.index, self.stage = workspace, index, stage
        self.base = load_base(workspace)
        self.shard = self.base.layout["shards"][index]
        self.is_home = index == self.base.layout["home"]
        self.composer = Composer(self.base.listing, for_shard=True)
        self.donors: dict[int, Source] = {}
        self.supplied = {*self.shard["members"], *USED_LISTS}
        self.stand_ins: list[bytes] = []
        self.imports: list[bytes] = []

    def run(self) -> Extracted:
        listing, layout, composer = self.base.listing, self.base.layout, self.composer
        described = layout["described"][self.index]
        is_home = self.is_home
        composer.edit_unit = lambda unit, line: trimmed_unit(line, described.get(unit, {}), is_home=is_home)
        texts = [listing.text(name) for name in self.shard["members"]]
        members = composer.base.translate(b"\n".join([*texts, *self._used_lists()]))
        self._supply_names(depth=1)

        composer.named.extend((composer.base, name) for name in layout["library_lookalikes"])
        composer.base.translate(b" ".join(compile_units(listing) if self.is_home else described))
        metadata = {
            name: composer.base.translate(nodes)
            for name, nodes in listing.named_metadata.items()
            if name != b"!llvm.dbg.cu" and (self.is_home or name not in _HOME_METADATA)
        }
        composer.close()
        while composer.named:
            # Metadata keeps nothing alive, so what only it names is merely declared.
            self._supply_names(depth=None)
            composer.close()

        shared_assembly = (b"module asm " + escape(b" " + statement) for statement in layout["shared_assembly"])
        preamble = [*(listing.assembly if self.is_home else shared_assembly), *self._comdats(texts)]
        text = composer.finish(preamble, [*self.stand_ins, members], metadata)
        foreign = sorted(name for name in self.supplied if self.base.owner.get(name, self.index) != self.index)
        return Extracted(text, composer.origins, self.imports, foreign)

    def _used_lists(self) -> list[bytes]:
        """LLVM leaves alone what is in `llvm.compiler.used`, so a shared member needs no other linkage yet."""
        listing, owner, home = self.base.listing, self.base.owner, self.base.layout["home"]
        lists = []
        for name, extra in zip(USED_LISTS, ([], self.shard["shared"]), strict=True):
            own = [member for member in used_names(listing, name) if owner.get(member, home) == self.index]
            lists.append(stand_ins.used_list(name, {member: listing.text(member) for member in (*own, *extra)}))
        return lists

    def _comdats(self, texts: list[bytes]) -> list[bytes]:
        listing = self.base.listing
        groups: dict[bytes, None] = {}
        for name, text in zip(self.shard["members"], texts, strict=True):
            header = parse_header(text) if listing.comdats else None
            if header and (group := header.properties().get(b"comdat")) is not None:
                groups[b"$" + (group or name)] = None
        return [b"%s = %s" % (group, listing.read(listing.comdats[group])) for group in groups]

    def _supply_names(self, depth: int | None) -> None:
        """Supply every name so far and those that they bring, nearest first. With no depth, as declarations."""
        named = self.composer.named
        while named:
            ring = list(named)
            named.clear()
            for source, name in ring:
                if name in self.supplied:
                    continue
                self.supplied.add(name)
                already_named = len(named)
                origin, text = self._stand_in(source, name, depth)
                self.stand_ins.append(origin.translate(text))
                if name in self.base.forced:
                    # It becomes part of its caller, so what it names is no further away than itself.
                    ring += named[already_named:]
                    del named[already_named:]
            depth = depth and depth + 1

    def _stand_in(self, source: Source, name: bytes, depth: int | None) -> tuple[Source, bytes]:
        base = self.base
        # A declaration that a pass added is known only to the shard that it ran on.
        source = self.composer.base if name in base.listing.symbols else source
        text = source.listing.text(name)
        header = parse_header(text)
        if header is None:
            return source, text
        if depth and name in base.forced:
            private = name in base.copied and header.linkage != b"available_externally"
            return source, stand_ins.function_copy(header, text, private=private)
        if depth and self._may_fold(name, header, text, depth):
            return source, stand_ins.constant_copy(name, header)
        if depth and header.kind == "function" and (donor := self._donor(name)) is not None:
            source, text = donor, donor.listing.text(name)
            header = parse_header(text) or header
            if self._may_import(name, source, header, text, depth):
                self.imports.append(name)
                return source, stand_ins.function_copy(header, text)
        return source, stand_ins.declaration(source.listing, name, header, interposable=name in base.interposable)

    def _may_fold(self, name: bytes, header: Header, text: bytes, depth: int) -> bool:
        if header.kind != "constant" or header("uninitialised") or header.linkage == b"appending":
            return False
        if name in self.base.interposable or name in self.base.pinned:
            return False
        return depth <= _DEEPEST_CONSTANT and len(text) <= _LARGEST_CONSTANT_BYTES

    def _donor(self, name: bytes) -> Source | None:
        """The output of the function's owner, if that is sure to be finished whatever the timing."""
        owner = self.base.owner.get(name)
        if owner is None or not self.base.finished_before[self.index] >> owner & 1:
            return None
        if owner not in self.donors:
            self.donors[owner] = self.composer.source(*load_output(self.workspace, owner, self.stage))
        return self.donors[owner] if name in self.donors[owner].listing.symbols else None

    def _may_import(self, name: bytes, donor: Source, header: Header, text: bytes, depth: int) -> bool:
        base, listing = self.base, donor.listing
        if name in base.interposable or name in base.pinned or b"blockaddress(" in text:
            return False
        if header("attributes") and b" noinline " in listing.attributes(header("attributes")):
            return False
        if instruction_count(text) > _IMPORT_LIMITS.get(depth, 0) and b"@llvm.is.constant" not in text:
            return False
        owner = base.owner[name]
        if b" asm " in text and owner in base.layout["shards_with_tied_assembly"]:
            return False
        for other in referenced_names(text):
            if other in base.confined:
                return False
            if other in listing.symbols and base.owner.get(other) != owner:
                # What a pass created in the donor, or the donor copied, is out of this shard's reach.
                created = parse_header(listing.text(other))
                if created and created.linkage != b"available_externally":
                    return False
        return True
