"""Finds a call that a split link has kept, to a function that nobody defines, and that the stock optimiser removes.

A linker takes it for one that the library's host will supply, and the library then does not load.
"""

from dataclasses import replace

from parpm.frontends.refusals import LEFT_OVER, Refusal
from parpm.frontends.step import Compile, Module
from parpm.plan.standard import DROP_DEBUG_INFO
from parpm.results import Result
from parpm.shards import elf
from parpm.shards.boundary.assembly import words
from parpm.shards.boundary.check import ir_name
from parpm.shards.text.instructions import all_assembly
from parpm.shards.text.listing import Listing
from parpm.support.errors import readable
from parpm.support.files import read_input_file


def check_left_overs(linked: str, module: Module, result: Result, compile_again: Compile) -> None:
    """Refuse a link with a left-over call. Only the whole module's optimiser tells it from a call to the host."""
    if result.stats["shards"] == 1 or not (unresolved := elf.unresolved_symbols(read_input_file(linked))):
        return
    symbols = elf.read_object(result.output).symbols
    if not (ours := unresolved.intersection(each.name for each in symbols if each.place == elf.UNDEFINED)):
        return
    passes = f"{DROP_DEBUG_INFO},{module.options.passes},strip-dead-prototypes"
    whole = compile_again(module._replace(options=replace(module.options, passes=passes, exact=True, emit="ll")))
    remaining, in_assembly = Listing.scan(whole.output), words(b"\n".join(all_assembly(whole.output)))
    # Code generation adds calls too, and their names are not in the input.
    gone = (name for name in ours - in_assembly if not ir_name(remaining, name))
    if removed := sorted(name for name in gone if name in module.source.data):
        raise Refusal(LEFT_OVER, f"only the whole program's optimiser removes the use of {readable(removed[0])}")
