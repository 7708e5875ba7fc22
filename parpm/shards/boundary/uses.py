"""The summary of a shard after the inliner, from which late IPA decides."""

from collections import defaultdict

import msgspec

from parpm.llvm.module import Module
from parpm.llvm.references import references, unwinding_callees
from parpm.llvm.symbols import Symbol, symbols
from parpm.shards.text.grammar import USED_LISTS, escape

_INFERRED = (b"nounwind", b"norecurse", b"memory", b"nofree", b"nosync", b"willreturn", b"noreturn")

Attributes = dict[bytes, int]
"""The attributes that LLVM infers for a function, with their values."""


class Uses(msgspec.Struct):
    defined: dict[bytes, list[bytes]] = {}
    """What each definition names."""
    imported: dict[bytes, list[bytes]] = {}
    """The same for other shards' constants, which late passes may still fold into references to what they name."""
    roots: list[bytes] = []
    functions: dict[bytes, int] = {}
    """For each function that the shard defines or uses, its index in `attributes`."""
    attributes: list[Attributes] = []
    unwinds_through: dict[bytes, list[bytes]] = {}
    """For a function, the callees that alone keep it from being `nounwind`."""

    def attributes_of(self, function: bytes) -> Attributes:
        return self.attributes[self.functions[function]]


class _Names(dict[Symbol, bytes]):
    def __missing__(self, symbol: Symbol) -> bytes:
        name = self[symbol] = escape(symbol.name)
        return name


def find_uses(module: Module) -> Uses:
    uses, named, names = Uses(), references(module), _Names()
    groups: dict[bytes, list[bytes]] = defaultdict(list)
    for symbol in symbols(module):
        if symbol.is_declaration or (name := names[symbol]) in USED_LISTS:
            continue
        if symbol.is_available_externally:
            if not symbol.is_function:
                uses.imported[name] = [names[other] for other in named.get(symbol, ())]
            continue
        uses.defined[name] = [names[other] for other in named.get(symbol, ())]
        if not symbol.is_discardable:
            uses.roots.append(name)
        if (group := symbol.comdat) is not None:
            groups[group].append(name)
    for members in groups.values():
        # A group lives or dies whole.
        for name, following in zip(members, [*members[1:], members[0]], strict=True):
            uses.defined[name].append(following)
    _note_functions(uses, names)
    return uses


def _note_functions(uses: Uses, names: _Names) -> None:
    numbers: dict[bytes, int] = {}
    for function, name in list(names.items()):
        if not function.is_function:
            continue
        if (key := function.attributes_key) not in numbers:
            values = {kind: function.attribute_value(kind) for kind in _INFERRED}
            numbers[key] = len(uses.attributes)
            uses.attributes.append({kind: value for kind, value in values.items() if value is not None})
        uses.functions[name] = numbers[key]
        may_gain = name in uses.defined and b"nounwind" not in uses.attributes_of(name) and function.is_exact
        if may_gain and (callees := unwinding_callees(function)):
            uses.unwinds_through[name] = [names[callee] for callee in callees]
