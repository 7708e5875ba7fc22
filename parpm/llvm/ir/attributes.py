"""The attributes of a function, a parameter or a call."""

from collections.abc import Iterator, Mapping

from parpm.llvm.capi import FUNCTION_INDEX, Pointer, llvm
from parpm.llvm.ir.bindings import attribute_name, function_attributes, pointer_array, sized_string
from parpm.llvm.ir.session import Handle
from parpm.support.ir_strings import raw_text, user_text

_OF_FUNCTION = (
    *("GetAttributeCountAtIndex", "GetAttributesAtIndex", "AddAttributeAtIndex"),
    *("RemoveEnumAttributeAtIndex", "RemoveStringAttributeAtIndex"),
)
_OF_CALL = (
    *("GetCallSiteAttributeCount", "GetCallSiteAttributes", "AddCallSiteAttribute"),
    *("RemoveCallSiteEnumAttribute", "RemoveCallSiteStringAttribute"),
)


class Attributes(Mapping[str, str | int]):
    """A string attribute maps to its text, and one of LLVM's own to its number, which is 0 if it holds none."""

    def __init__(self, holder: Handle, function: Handle, index: int = FUNCTION_INDEX) -> None:
        self._holder, self._function, self._index = holder, function, index
        calls = (getattr(llvm, name) for name in (_OF_FUNCTION if holder is function else _OF_CALL))
        self._count, self._list, self._add, self._remove_own, self._remove_string = calls

    def add(self, text: str) -> None:
        """Add attributes written as in IR, such as `noinline`, `memory(read)` or `align 8`."""
        on_function = self._index == FUNCTION_INDEX
        declaration = f"declare void @f() {text}" if on_function else f"declare void @f(ptr {text})"

        def take(function: Pointer) -> list[Pointer]:
            return function_attributes(function, FUNCTION_INDEX if on_function else 1)

        for attribute in self._holder._session.parse_declaration(declaration, f"the attribute {text!r}", take):
            self._add(self._changing(), self._index, attribute)

    def __setitem__(self, key: str, value: str) -> None:
        """Set a string attribute, `"key"="value"`."""
        name, text = raw_text(key), raw_text(value)
        holder, context = self._changing(), self._holder._session.parsed.context
        self._add(holder, self._index, llvm.CreateStringAttribute(context, name, len(name), text, len(text)))

    def discard(self, name: str) -> None:
        if attribute := self._by_name().get(name):
            if llvm.IsStringAttribute(attribute):
                self._remove_string(self._changing(), self._index, raw_text(name), len(raw_text(name)))
            else:
                self._remove_own(self._changing(), self._index, llvm.GetEnumAttributeKind(attribute))

    def __getitem__(self, name: str) -> str | int:
        attribute = self._by_name()[name]
        if llvm.IsStringAttribute(attribute):
            return user_text(sized_string(llvm.GetStringAttributeValue, attribute))
        # LLVM does not check, and would read a type or a range as a number.
        return int(llvm.GetEnumAttributeValue(attribute)) if llvm.IsEnumAttribute(attribute) else 0

    def __iter__(self) -> Iterator[str]:
        return iter(self._by_name())

    def __len__(self) -> int:
        return int(self._count(self._holder._pointer, self._index))

    def __repr__(self) -> str:
        return repr(dict(self))

    def _by_name(self) -> dict[str, Pointer]:
        found = pointer_array([0] * len(self))
        self._list(self._holder._pointer, self._index, found)
        return {_name_of(attribute): attribute for attribute in found}

    def _changing(self) -> Pointer:
        pointer = self._holder._pointer
        self._holder._session.changing(self._function)
        return pointer


def _name_of(attribute: Pointer) -> str:
    if llvm.IsStringAttribute(attribute):
        return user_text(sized_string(llvm.GetStringAttributeKind, attribute))
    return attribute_name(llvm.GetEnumAttributeKind(attribute))
