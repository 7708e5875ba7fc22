"""What the passes on the summary read and change."""

from collections.abc import Callable
from functools import cached_property

from parpm.shards.boundary.assembly import Assembly, examine
from parpm.shards.boundary.decision import names_in_attributes
from parpm.shards.boundary.summary import Summary
from parpm.shards.text.grammar import escape
from parpm.shards.text.instructions import module_assembly, templates_in
from parpm.shards.text.listing import Listing


class Program:
    def __init__(self, listing: Listing, summary: Summary, assemble: Callable[[bytes], bytes]) -> None:
        self.listing, self.summary, self._assemble = listing, summary, assemble
        self.has_unused_address: set[bytes] = set()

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
        spellings = (prefix + name.removeprefix(b".L") for name in self.spelled_out for prefix in (b"", b"\x01"))
        return {*self.listing.all_used, *map(escape, self.spelled_out), *map(escape, spellings)}

    @cached_property
    def only_called(self) -> list[bytes]:
        """The functions of which the module makes no other use."""
        addressed = self.used_out_of_sight.union(*(each.addresses + each.neighbours for each in self.summary.values()))
        return [name for name, each in self.summary.items() if each.is_function and name not in addressed]
