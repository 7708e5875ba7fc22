"""The plain data that Python passes carry from job to job."""

from typing import TypedDict


class Carried(TypedDict):
    """What Python passes take from a barrier into its stage, and from there into the next barrier, by slot."""

    states: dict[str, bytes]
    shared: dict[str, list[bytes]]
    reports: dict[str, list[tuple[bytes, bytes]]]
    """Each report's function and packed value."""
    unexported: list[bytes]
    """The module's symbols that a shard cannot reach by declaring them."""


def nothing_carried() -> Carried:
    return Carried(states={}, shared={}, reports={}, unexported=[])
