"""Hands the attributes that the inliner's stage has inferred for a function to the shards that only declare it."""

from collections import defaultdict
from collections.abc import Sequence

from parpm.llvm.module import Module
from parpm.llvm.symbols import find_functions
from parpm.shards.boundary.decision import Boundary
from parpm.shards.boundary.liveness import Uses
from parpm.shards.boundary.views import View
from parpm.shards.text.grammar import function_attribute_group, unescape
from parpm.shards.text.listing import Listing

_INFERRED = (b"nounwind", b"norecurse", b"memory", b"nofree", b"nosync", b"willreturn", b"noreturn")

Additions = list[tuple[dict[bytes, int], list[bytes]]]
"""Attributes with their values, and the functions that get them."""


def note_attributes(module: Module, output: Listing, uses: Uses) -> None:
    numbers: dict[bytes, int] = {}
    for name in output.symbols:
        if output.is_function(name) and not name.startswith(b"llvm."):
            group = function_attribute_group(output.first_line(name))
            if group not in numbers and (found := find_functions(module, [unescape(name)])):
                values = {kind: found[0].attribute_value(kind) for kind in _INFERRED}
                numbers[group] = len(uses["attributes"])
                uses["attributes"].append({kind: value for kind, value in values.items() if value is not None})
            if group in numbers:
                uses["functions"][name] = numbers[group]


def attributes_to_add(shards: Sequence[Uses], boundary: Boundary) -> list[Additions]:
    return [_additions(index, shards, boundary) for index in range(len(shards))]


def add_attributes(module: Module, additions: Additions) -> None:
    for attributes, names in additions:
        for function in find_functions(module, map(unescape, names)):
            for kind, value in attributes.items():
                function.add_attribute(kind, value)


def _additions(index: int, shards: Sequence[Uses], boundary: Boundary) -> Additions:
    own, gains = shards[index], defaultdict(list)
    for name, number in own["functions"].items():
        owner = shards[boundary.owner.get(name, index)]
        if owner is not own and name in owner["defined"] and name in owner["functions"]:
            final, known = owner["attributes"][owner["functions"][name]], own["attributes"][number]
            if final != known and boundary.view(name) is not View.REPLACEABLE:
                gains[tuple(final.items())].append(name)
    return [(dict(attributes), names) for attributes, names in gains.items() if attributes]
