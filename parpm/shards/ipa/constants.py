"""Finds statics that are never written, and functions whose arguments or results are constants.

Numbers are stated as `range` attributes, which LLVM's own passes then act on in every shard.
"""

from collections import defaultdict

from parpm.llvm.library_facts import library_function_names
from parpm.shards.boundary.arguments import Parameter, Passed
from parpm.shards.boundary.imports import LARGEST_CONSTANT_BYTES
from parpm.shards.ipa.program import Program
from parpm.shards.text.grammar import as_constant
from parpm.shards.text.instructions import (
    is_local_value,
    parameters_of,
    symbol_in,
    with_parameter_ranges,
    with_result_range,
)


def mark_unwritten_statics(program: Program) -> None:
    listing, summary = program.listing, program.summary
    unwritten = {name for each in summary.values() for name in each.only_reads} - program.used_out_of_sight
    for each in summary.values() if unwritten else ():
        if not unwritten.isdisjoint(each.addresses):
            unwritten.difference_update(name for name in each.addresses if name not in each.only_reads)
        unwritten.difference_update(each.neighbours)
    for name in sorted(unwritten):
        header = listing.header(name)
        if (
            header
            and header.kind == "global"
            and not header("uninitialised")
            and len(header("value")) <= LARGEST_CONSTANT_BYTES
        ):
            listing.edit_first_line(name, as_constant(header))
            summary[name].kind, summary[name].has_known_value = "constant", True


def state_constant_results(program: Program) -> None:
    listing = program.listing
    for name, each in program.summary.items():
        if each.results and not each.is_opaque and name not in program.changed_by_assembly:
            listing.edit_first_line(name, with_result_range(listing.first_line(name), *each.results))


def state_constant_arguments(program: Program) -> None:
    listing, summary, library = program.listing, program.summary, library_function_names()
    passed = {
        (name, position): each
        for name in program.only_called
        if summary[name].is_local and not summary[name].is_opaque and name not in library
        for position, each in enumerate(program.arguments.get(name, ()))
        if each
    }
    ranges: dict[bytes, dict[int, tuple[bytes, int, int]]] = defaultdict(dict)
    for (name, position), numbers in _follow_forwarding(passed).items():
        if numbers:
            ranges[name][position] = (passed[name, position].type, min(numbers), max(numbers))
    for (name, position), each in passed.items():
        if each.address:
            _bind_address(program, name, position, each.address)
    for name, known in ranges.items():
        line = with_parameter_ranges(listing.first_line(name), known, len(program.arguments[name]))
        listing.edit_first_line(name, line)


def _bind_address(program: Program, name: bytes, position: int, address: bytes) -> None:
    listing, function, symbol = program.listing, program.summary[name], symbol_in(address)
    parameters = parameters_of(header) if (header := listing.header(name)) else []
    type_, parameter = parameters[position] if len(parameters) == len(program.arguments[name]) else (b"", b"")
    # The symbol may have been merged into another since.
    is_there = symbol is None or symbol in listing.symbols
    # Reading a constant is no memory effect.
    is_memory = symbol is not None and not (symbol in program.summary and program.summary[symbol].kind == "constant")
    if is_memory and function.attributes and b"argmem" in listing.attributes(function.attributes):
        # It would then reach memory by another way than through its arguments.
        return
    if type_ == b"ptr" and is_local_value(parameter) and parameter not in listing.types and is_there:
        listing.index["bound_parameters"].setdefault(name, {})[parameter] = address
        if symbol is not None and symbol not in function.addresses:
            function.addresses.append(symbol)
            function.references.append(symbol)


def _follow_forwarding(passed: dict[Parameter, Passed]) -> dict[Parameter, list[int]]:
    """The bounds of each parameter that only numbers can reach."""
    takers: dict[Parameter, list[Parameter]] = defaultdict(list)
    for parameter, each in passed.items():
        for source in each.forwarded:
            takers[source].append(parameter)
    bounds = {parameter: each.numbers for parameter, each in passed.items()}
    pending = list(takers)
    while pending:
        source = pending.pop()
        for taker in takers.get(source, ()):
            if taker not in bounds:
                continue
            if source not in bounds or passed[source].type != passed[taker].type:
                del bounds[taker]
                pending.append(taker)
            elif (both := bounds[taker] + bounds[source]) and (wider := [min(both), max(both)]) != bounds[taker]:
                bounds[taker] = wider
                pending.append(taker)
    return bounds
