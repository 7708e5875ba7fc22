"""The DWARF of a module's description, and where in it to find what each stub stands for."""

import msgspec

from parpm.shards.dwarf.index import File, Index, Reference, Stub
from parpm.shards.dwarf.reader import index_debug_info
from parpm.shards.text.description import Description, Function


class SourceLines(msgspec.Struct, array_like=True, gc=False):
    file: File | None
    shift: int
    lowest: int
    highest: int
    function: int


class Described(msgspec.Struct):
    index: Index
    units: dict[bytes, int]
    """For each unit's stub, its place in the index."""
    entities: dict[bytes, Reference | Stub]
    lines: dict[bytes, SourceLines]
    functions: list[Function]
    retained: list[Reference | Stub]
    same_address: dict[bytes, bytes]


def index_description(description: Description, code: bytes) -> Described:
    """`code` is the object that LLVM has made of its text."""
    index = index_debug_info(code, keeps_symbols=True)
    markers = {int(name): marker for unit in index.units for name, marker in unit.markers.items()}
    places = {int(name): place for place, unit in enumerate(index.units) for name in unit.markers}
    for unit in index.units:
        unit.markers = {}
    return Described(
        index,
        {stub: places[marker] for stub, marker in description.units.values()},
        {stub: markers[marker].target for stub, marker in description.entities.items()},
        {
            stub: SourceLines(None if marker is None else markers[marker].file, *rest)
            for stub, (marker, *rest) in description.lines.items()
        },
        [each._replace(unit=places[description.units[each.unit][1]]) for each in description.functions],
        [markers[marker].target for marker in description.retained],
        description.same_address,
    )
