"""A module as a compile is given it."""

from typing import NamedTuple


class Input(NamedTuple):
    name: str
    """What messages call it."""
    data: bytes
