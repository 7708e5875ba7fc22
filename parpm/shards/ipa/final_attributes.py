"""Hands the attributes that the inliner's stage has inferred for a function to the shards that only declare it.

`nounwind` is first carried up the call graph, since no shard could see across all of it.
"""

from collections import defaultdict
from collections.abc import Sequence

from parpm.llvm.module import Module
from parpm.llvm.symbols import find_functions
from parpm.shards.boundary.decision import Boundary
from parpm.shards.boundary.uses import Attributes, Uses
from parpm.shards.boundary.views import View
from parpm.support.ir_strings import unescape

Additions = list[tuple[Attributes, list[bytes]]]
"""Attributes, and the functions that get them."""
_Function = tuple[int, bytes]
"""The shard that defines a function, and its name."""


def attributes_to_add(shards: Sequence[Uses], boundary: Boundary) -> list[Additions]:
    def definition(index: int, name: bytes) -> _Function | None:
        """The one that a shard's use of the name is sure to reach."""
        home = index if name in shards[index].defined else boundary.owner.get(name, index)
        is_known = name in shards[home].defined and name in shards[home].functions
        return (home, name) if is_known and boundary.view(name) is not View.REPLACEABLE else None

    callees = {
        (index, name): [definition(index, callee) for callee in through]
        for index, uses in enumerate(shards)
        for name, through in uses.unwinds_through.items()
        if definition(index, name)
    }
    quiet, additions = _never_unwinding(callees, shards), []
    for index, uses in enumerate(shards):
        gains = defaultdict(list)
        for name in uses.functions:
            if (found := definition(index, name)) and (found[0] != index or found in quiet):
                final = shards[found[0]].attributes_of(name) | ({b"nounwind": 0} if found in quiet else {})
                if final and final != uses.attributes_of(name):
                    gains[tuple(final.items())].append(name)
        additions.append([(dict(attributes), names) for attributes, names in gains.items()])
    return additions


def add_attributes(module: Module, additions: Additions) -> None:
    for attributes, names in additions:
        for function in find_functions(module, map(unescape, names)):
            for kind, value in attributes.items():
                function.add_attribute(kind, value)


def _never_unwinding(callees: dict[_Function, list[_Function | None]], shards: Sequence[Uses]) -> set[_Function]:
    callers: dict[_Function, list[_Function]] = defaultdict(list)
    unwinding = []
    for function, through in callees.items():
        for callee in through:
            if callee and callee in callees:
                callers[callee].append(function)
            elif not callee or b"nounwind" not in shards[callee[0]].attributes_of(callee[1]):
                unwinding.append(function)
    quiet = set(callees)
    while unwinding:
        if (function := unwinding.pop()) in quiet:
            quiet.remove(function)
            unwinding += callers[function]
    return quiet
