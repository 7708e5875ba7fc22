"""Length-prefixed msgpack messages."""

from collections.abc import Awaitable, Callable
from typing import Any

from parpm import packing
from parpm.errors import ParpmError

_PREFIX_SIZE = 4
_READ_SIZE = 1 << 20
MAX_MESSAGE_SIZE = 1 << 30


def frame(message: object) -> bytes:
    payload = packing.pack(message)
    return len(payload).to_bytes(_PREFIX_SIZE) + payload


def read_message(receive: Callable[[int], bytes], limit: int = MAX_MESSAGE_SIZE) -> Any:
    """Raises EOFError if the stream ends first."""
    reader = _Reader(limit)
    while wanted := reader.wanted():
        reader.add(receive(wanted))
    return reader.message()


async def receive_message(receive: Callable[[int], Awaitable[bytes]], limit: int = MAX_MESSAGE_SIZE) -> Any:
    reader = _Reader(limit)
    while wanted := reader.wanted():
        reader.add(await receive(wanted))
    return reader.message()


class _Reader:
    """Collects one message, never asking for a byte of the next."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._data = bytearray()

    def wanted(self) -> int:
        if len(self._data) < _PREFIX_SIZE:
            return _PREFIX_SIZE - len(self._data)
        size = int.from_bytes(self._data[:_PREFIX_SIZE])
        if size > self._limit:
            raise ParpmError(f"a message of {size} bytes is over the limit of {self._limit}")
        return min(_PREFIX_SIZE + size - len(self._data), _READ_SIZE)

    def add(self, data: bytes) -> None:
        if not data:
            raise EOFError
        self._data += data

    def message(self) -> Any:
        return packing.unpack(bytes(self._data[_PREFIX_SIZE:]))
