"""Length-prefixed msgpack messages."""

import os
import select
from collections.abc import Awaitable, Callable
from typing import Any

from parpm_workers import packing
from parpm_workers.job import PoolError

_PREFIX_SIZE = 4
_READ_SIZE = 1 << 20
MAX_MESSAGE_SIZE = 1 << 30


class MessageTooLarge(PoolError):
    """Raised on reading the prefix, before any of the message is held."""


def frame(message: object) -> bytes:
    payload = packing.pack(message)
    return len(payload).to_bytes(_PREFIX_SIZE) + payload


def current_directory() -> str | None:
    """What a request says of its sender's directory: None if that has been deleted."""
    try:
        return os.getcwd()
    except FileNotFoundError:
        return None


def is_readable(descriptor: int) -> bool:
    """Whether a read would return at once."""
    poll = select.poll()
    poll.register(descriptor, select.POLLIN)
    return bool(poll.poll(0))


def read_message(receive: Callable[[int], bytes], limit: int = MAX_MESSAGE_SIZE) -> Any:
    """Raises EOFError if the stream ends first."""
    reader = _Reader(limit)
    while wanted := reader.wanted():
        reader.add(receive(wanted))
    return reader.message()


async def receive_message(receive: Callable[[int], Awaitable[bytes | bytearray]], limit: int = MAX_MESSAGE_SIZE) -> Any:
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
            raise MessageTooLarge(f"a message of {size} bytes is over the limit of {self._limit}")
        return min(_PREFIX_SIZE + size - len(self._data), _READ_SIZE)

    def add(self, data: bytes | bytearray) -> None:
        if not data:
            raise EOFError
        self._data += data

    def message(self) -> Any:
        try:
            return packing.unpack(bytes(memoryview(self._data)[_PREFIX_SIZE:]))
        except (ValueError, OverflowError) as error:
            raise PoolError("the message is not valid msgpack") from error
