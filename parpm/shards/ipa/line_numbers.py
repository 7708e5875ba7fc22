"""Takes lines of the source out of the shards' text, so that a line added above a function leaves its shard as it was.

Where a call passes one, it passes a symbol's address instead, which the join replaces. That is right for any number.
The tests here only choose the numbers that no pass would gain from knowing.
"""

from collections import defaultdict
from functools import cache

from parpm.llvm.library_facts import library_function_names
from parpm.shards.boundary.arguments import Parameter
from parpm.shards.boundary.naming import name_for_line
from parpm.shards.ipa.program import Program
from parpm.shards.text import stand_ins
from parpm.shards.text.grammar import declared_parameters, is_source_name
from parpm.shards.text.instructions import arguments_that_are, parameters_of, use_count
from parpm.shards.text.metadata import has_flag
from parpm.shards.text.numbers import PassedNumber

# Without a file's name beside them, numbers are taken for lines if many functions each pass their own.
_FEWEST_CALLERS, _SHARE_DISTINCT = 6, 0.75
_DEEPEST_FORWARDING = 4


def hide_line_numbers(program: Program) -> None:
    listing, summary = program.listing, program.summary
    for each in summary.values():
        if each.is_position:
            each.has_known_value = False
            program.positions.append(each.name)
    # The join cannot sign the addresses in a table of its own.
    parameters = set() if has_flag(listing, b"ptrauth-elf-got") else _line_parameters(program)
    is_x86 = listing.triple.startswith(b"x86_64")
    for name, each in summary.items() if parameters else ():
        lines = {at: number.value for at, number in enumerate(each.numbers) if number[:2] in parameters}
        if not lines:
            continue
        symbols = {line: name_for_line(name, at) for at, line in enumerate(dict.fromkeys(lines.values()))}
        values = [number.value for number in each.numbers]
        listing.replace_numbers(name, {at: symbols[line] for at, line in lines.items()}, values, each.numberless_digest)
        for line, symbol in symbols.items():
            listing.declare(symbol, stand_ins.number(symbol, is_absolute=is_x86))
            program.lines[symbol] = line
        each.addresses += symbols.values()
        each.references += symbols.values()
    for callee, position in parameters:
        # Their range would change with the lines.
        if position < len(passed := program.arguments.get(callee, [])):
            passed[position] = None


def _line_parameters(program: Program) -> set[Parameter]:
    listing, summary = program.listing, program.summary
    calls: dict[Parameter, list[tuple[bytes, PassedNumber]]] = defaultdict(list)
    for name, each in summary.items():
        for number in each.numbers:
            calls[number.callee, number.position].append((name, number))

    @cache
    def is_file_name(symbol: bytes) -> bool:
        return symbol in summary and summary[symbol].kind == "constant" and is_source_name(listing.first_line(symbol))

    def gets_lines(passed: list[tuple[bytes, PassedNumber]]) -> bool:
        if any(is_file_name(number.follows) for _, number in passed):
            return True
        uses = {(caller, number.value) for caller, number in passed}
        callers, values = map(set, zip(*uses, strict=True))
        return len(callers) >= _FEWEST_CALLERS and len(values) >= _SHARE_DISTINCT * len(uses)

    return {each for each, passed in calls.items() if gets_lines(passed) and _is_passed_on(program, *each)}


def _is_passed_on(program: Program, callee: bytes, position: int, depth: int = 0) -> bool:
    """Whether nothing that LLVM can see computes with this argument."""
    listing = program.listing
    if callee not in listing.symbols or not listing.is_function(callee) or callee.startswith(b"llvm."):
        return False
    parameters, group = declared_parameters(listing.first_line(callee))
    if position >= len(parameters):
        return True
    if callee in library_function_names() or (group and b"allocsize" in listing.attributes(group)):
        return False
    if (header := listing.header(callee)) is None or not program.summary[callee].may_inline:
        return b"returned" not in parameters[position]
    text, (_, parameter) = listing.code(callee), parameters_of(header)[position]
    takers = arguments_that_are(text, parameter)
    return (
        depth < _DEEPEST_FORWARDING
        and len(takers) == use_count(text, parameter)
        and all(_is_passed_on(program, *taker, depth + 1) for taker in set(takers))
    )
