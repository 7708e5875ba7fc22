"""Finds the functions that may compile or link only once they are inlined into callers that pass them constants.

A helper that switches on a register's number, and calls a function that no one defines for any other, is one. The
serial inliner prices it by the part that survives, so other shards must get its body whatever its size.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable

from parpm.llvm.library_facts import library_function_names
from parpm.shards.boundary.imports import SURELY_IMPORTED
from parpm.shards.boundary.summary import Definition, Summary
from parpm.shards.text.grammar import attribute_groups_in
from parpm.shards.text.instructions import (
    Computation,
    call_arguments,
    computations,
    inline_assembly,
    is_constant,
    parameters_of,
    passes_pointers,
)
from parpm.shards.text.listing import Listing
from parpm.support.graph import postorder

# How many wrappers may hand a constant on.
_DEEPEST_WRAPPER = 4
_LONGEST_COMPUTATION = 32

Calls = dict[bytes, list[tuple[bytes, list[bytes]]]]
"""For each callee, the caller and the arguments of each call."""


def folding_functions(listing: Listing, summary: Summary, addressed: Collection[bytes]) -> set[bytes]:
    """`addressed` is what is used other than by calls."""
    declared = listing.symbols.keys() - summary.keys()
    outside = {name for name in declared if listing.is_function(name) and not name.startswith(b"llvm.")}
    outside -= library_function_names()
    demanding = {name for name in declared if name.startswith(b"llvm.is.constant")}
    if forbidding := listing.groups_with(b"dontcall-error") | listing.groups_with(b"dontcall-warn"):
        demanding.update(name for name in outside if attribute_groups_in(listing.code(name)) & forbidding)

    folding, vanishing = set(), {}
    for name, definition in summary.items():
        if definition.may_inline and (
            not demanding.isdisjoint(definition.addresses) or _needs_immediate(listing, definition)
        ):
            folding.add(name)
        if definition.may_inline and definition.is_discardable and name not in addressed:
            vanishing[name] = definition
        else:
            # This use is there to stay, so something defines those.
            outside.difference_update(definition.addresses)
    # Nothing may define an `available_externally` function either.
    needy = {
        n for n, f in vanishing.items() if f.linkage == b"available_externally" or _may_assert(listing, f, outside)
    }
    needy.update([name for name, function in vanishing.items() if not needy.isdisjoint(function.calls)])
    heavy = {name for name in needy if _rough_weight(summary, summary[name]) > SURELY_IMPORTED}
    return folding | _Selectors(listing, summary, vanishing.keys()).always_constant(heavy)


def _may_assert(listing: Listing, function: Definition, outside: set[bytes]) -> bool:
    """An assertion gives no pointer, and takes none but to a message. That rules out `errno` and `longjmp`."""
    calls = (
        ()
        if outside.isdisjoint(function.addresses)
        else call_arguments(listing.code(function.name), outside.__contains__)
    )
    for callee, arguments in calls:
        gives_pointer, takes_pointer = passes_pointers(listing.code(callee))
        if not gives_pointer and (not takes_pointer or all(is_constant(value) for _, value in arguments)):
            return True
    return False


def _rough_weight(summary: Summary, function: Definition) -> int:
    return function.weight + sum(count * summary[callee].weight for callee, count in function.calls.items())


def _needs_immediate(listing: Listing, function: Definition) -> bool:
    return function.has_assembly and any(piece.needs_constant for piece in inline_assembly(listing.code(function.name)))


class _Selectors:
    """Looks for a parameter that every call computes from constants alone."""

    def __init__(self, listing: Listing, summary: Summary, vanishing: Iterable[bytes]) -> None:
        self.listing, self.summary = listing, summary
        self.wrappers = set(vanishing)
        self.calls: Calls = defaultdict(list)
        self.read: set[bytes] = set()
        self.definitions: dict[bytes, tuple[set[bytes], dict[bytes, Computation]]] = {}

    def always_constant(self, candidates: set[bytes]) -> set[bytes]:
        """The candidates with a parameter that is always constant, and the wrappers that hand it on."""
        # For each candidate and position: the parameters still to be followed, the values so far, and the wrappers.
        self._read_calls(candidates)
        trails = [
            (name, {(name, position)}, set[bytes](), set[bytes]())
            for name in candidates
            for position in range(len(self.calls[name][0][1]) if self.calls[name] else 0)
        ]
        found: set[bytes] = set()
        for _ in range(_DEEPEST_WRAPPER + 1):
            self._read_calls({function for _, parameters, _, _ in trails for function, _ in parameters})
            unfinished = []
            for name, parameters, values, wrappers in trails:
                if (further := self._follow(parameters, values)) is None:
                    continue
                if further:
                    unfinished.append((name, further, values, wrappers | {function for function, _ in further}))
                elif values:
                    found.update((name, *wrappers))
            trails = unfinished
        return found

    def _follow(self, parameters: set[tuple[bytes, int]], values: set[bytes]) -> set[tuple[bytes, int]] | None:
        """The callers' own parameters that these get. None if one depends on anything else but constants."""
        further: set[tuple[bytes, int]] = set()
        for function, position in parameters:
            for caller, arguments in self.calls[function]:
                argument = arguments[position] if position < len(arguments) else b""
                if is_constant(argument):
                    values.add(argument)
                    continue
                header = self.listing.header(caller) if caller in self.wrappers else None
                own = [name for _, name in parameters_of(header)] if header else []
                if (sources := self._sources(caller, argument)) is None or not sources.issubset(own):
                    return None
                values.update(() if sources else [argument])
                further.update((caller, own.index(source)) for source in sources)
        return further

    def _sources(self, function: bytes, value: bytes) -> set[bytes] | None:
        """The parameters from which, with constants, a value is computed. None if it may depend on anything else."""
        if function not in self.definitions:
            header = self.listing.header(function)
            parameters = {name for _, name in parameters_of(header)} if header else set()
            self.definitions[function] = parameters, computations(self.listing.code(function))
        parameters, known = self.definitions[function]
        reached = postorder([value], lambda each: known[each].operands if each in known else ())
        if len(reached) > _LONGEST_COMPUTATION or not all(self._may_fold(known[v]) for v in reached if v in known):
            return None
        return parameters.intersection(reached) if value in known or value in parameters else None

    def _may_fold(self, step: Computation) -> bool:
        named = [self.summary.get(name) for name in step.symbols if not name.startswith(b"llvm.")]
        return step.opcode != b"alloca" and all(each and (each.may_inline or each.has_known_value) for each in named)

    def _read_calls(self, callees: set[bytes]) -> None:
        if unread := callees - self.read:
            self.read |= unread
            for name, caller in self.summary.items():
                if not unread.isdisjoint(caller.calls):
                    for callee, arguments in call_arguments(self.listing.code(name), unread.__contains__):
                        self.calls[callee].append((name, [value for _, value in arguments]))
