"""Runs the passes on the summary."""

from collections.abc import Callable, Iterable

from parpm.shards.ipa.aliases import resolve_aliases
from parpm.shards.ipa.constants import mark_unwritten_statics, state_constant_arguments, state_constant_results
from parpm.shards.ipa.constructors import gather_constructors
from parpm.shards.ipa.dead_symbols import remove_dead_symbols
from parpm.shards.ipa.equal_symbols import merge_equal_constants, merge_equal_functions
from parpm.shards.ipa.growth import limit_growth
from parpm.shards.ipa.line_numbers import hide_line_numbers
from parpm.shards.ipa.program import Program
from parpm.shards.ipa.unused_addresses import find_unused_addresses

PASSES: dict[str, Callable[[Program], None]] = {
    "dead-symbols": remove_dead_symbols,
    "aliases": resolve_aliases,
    "equal-constants": merge_equal_constants,
    "equal-functions": merge_equal_functions,
    "unused-addresses": find_unused_addresses,
    "unwritten-statics": mark_unwritten_statics,
    "line-numbers": hide_line_numbers,
    "constant-arguments": state_constant_arguments,
    "constant-results": state_constant_results,
    "constructors": gather_constructors,
    "growth-limit": limit_growth,
}


def run_summary_passes(program: Program, names: Iterable[str]) -> None:
    for name in names:
        PASSES[name](program)
