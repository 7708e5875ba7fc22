"""The plain data that passes hand to each other. Every run gets a copy as good as its own, without paying for one."""

from collections.abc import Callable
from typing import Any

from parpm.llvm.ir.session import IRError
from parpm_workers import packing

# Bytes. Copying less costs less than a pass's run on a small function.
_WORTH_SHARING = 2048
_CHANGING: dict[type, str] = {
    list: "__setitem__ __delitem__ __iadd__ __imul__ append clear extend insert pop remove reverse sort",
    dict: "__setitem__ __delitem__ __ior__ clear pop popitem setdefault update",
}


def packed_plain_data(value: object) -> bytes:
    try:
        packed = packing.pack(value)
        packing.unpack(packed)
    except (TypeError, ValueError, OverflowError) as error:
        raise TypeError(
            "only plain data travels between processes: None, bool, 64-bit int, float, str, bytes, "
            f"and lists and str-keyed dicts of those ({error})"
        ) from error
    return packed


class Copies:
    """Unpacked copies of plain data. One job's runs share a copy until one of them changes it."""

    def __init__(self) -> None:
        self._shared: dict[bytes, Any] = {}

    def of(self, packed: bytes) -> Any:
        if len(packed) < _WORTH_SHARING:
            return packing.unpack(packed)
        if packed not in self._shared:
            kinds = {kind: _noticing(kind, lambda: self._shared.pop(packed, None)) for kind in _CHANGING}
            self._shared[packed] = packing.unpack(packed, lists=kinds[list], dicts=kinds[dict])
        return self._shared[packed]

    def check(self) -> None:
        """Refuse a change to a shared copy that bypassed its methods, as `heapq` does."""
        if any(packing.pack(copy) != packed for packed, copy in self._shared.items()):
            raise IRError("it changed a large state or result in place, which later functions saw. Copy it first")


def _noticing(kind: type, notice: Callable[[], object]) -> type:
    def method(name: str) -> Callable[..., object]:
        def changing(*arguments: object, **named: object) -> object:
            notice()
            return getattr(kind, name)(*arguments, **named)

        return changing

    def as_plain(self: object, protocol: int) -> object:
        return kind, (kind(self),)

    methods = {name: method(name) for name in _CHANGING[kind].split()}
    return type(kind.__name__, (kind,), {"__slots__": (), "__reduce_ex__": as_plain, **methods})
