"""What the passes on the summary read and change."""

from collections.abc import Callable, Collection, Mapping
from functools import cached_property

from parpm.shards.boundary.arguments import Arguments
from parpm.shards.boundary.assembly import Assembly, examine
from parpm.shards.boundary.decision import names_in_attributes
from parpm.shards.boundary.summary import Summary
from parpm.shards.text.grammar import escape
from parpm.shards.text.instructions import module_assembly, templates_in
from parpm.shards.text.listing import Listing


class Program:
    def __init__(
        self,
        listing: Listing,
        summary: Summary,
        arguments: Arguments,
        assemble: Callable[[bytes], bytes],
        growth_limit: int | None = None,
    ) -> None:
        self.listing, self.summary, self.arguments, self._assemble = listing, summary, arguments, assemble
        self.growth_limit = growth_limit
        self.has_unused_address: set[bytes] = set()
        self.with_constructors: list[bytes] = []
        self.lines: dict[bytes, int] = {}
        """The symbols that stand for lines of the source."""
        self.positions: list[bytes] = []
        """The constants that hold such a line."""

    def replace_uses(self, replacements: Mapping[bytes, bytes]) -> None:
        """Replace symbols in all their users, except in aliases and where the assembler needs their positions."""
        for name, user in self.summary.items() if replacements else ():
            if user.kind == "alias" or replacements.keys().isdisjoint(user.references):
                continue
            replaced = {old: replacements[old] for old in user.references if old in replacements}
            for old in replaced.keys() & user.neighbours:
                del replaced[old]
            self.listing.replace_uses(name, replaced)
            for old, new in replaced.items():
                if old in user.calls:
                    user.calls[new] = user.calls.get(new, 0) + user.calls.pop(old)
            user.addresses = list(dict.fromkeys(replaced.get(other, other) for other in user.addresses))
            user.forces = [replaced.get(other, other) for other in user.forces]
            user.only_reads = [other for other in user.only_reads if other not in replaced.values()]
            user.references = [*user.calls, *user.addresses]

    @cached_property
    def assembly(self) -> Assembly:
        """Ask only once the dead functions are gone, whose assembly never reaches the assembler."""
        functions = (self.listing.text(name) for name, each in self.summary.items() if each.has_assembly)
        return examine(module_assembly(self.listing), templates_in(functions), self._assemble)

    @cached_property
    def spelled_out(self) -> set[bytes]:
        """The names that assembly and attributes may use, out of IR's sight."""
        return {*self.assembly["spelled_out"], *names_in_attributes(self.listing)}

    @cached_property
    def used_out_of_sight(self) -> set[bytes]:
        """The symbols that are `used` or spelled out."""
        return {*self.listing.all_used, *_symbols_behind(self.spelled_out)}

    @cached_property
    def changed_by_assembly(self) -> set[bytes]:
        return _symbols_behind(self.assembly["touched"])

    @cached_property
    def only_called(self) -> list[bytes]:
        """The functions of which the module makes no other use."""
        addressed = self.used_out_of_sight.union(*(each.addresses + each.neighbours for each in self.summary.values()))
        return [name for name, each in self.summary.items() if each.is_function and name not in addressed]


def _symbols_behind(names: Collection[bytes]) -> set[bytes]:
    """The IR names of the symbols that may have one of these names in the object."""
    return {escape(each) for name in names for each in (name, b"\x01" + name, name.removeprefix(b".L"))}
