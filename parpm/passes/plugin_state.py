"""The plain data that Python passes carry from job to job."""

from typing import NotRequired, TypedDict


class PluginState(TypedDict):
    """What Python passes take from a barrier into its stage, and from there into the next barrier, by slot."""

    states: dict[str, bytes]
    shared: dict[str, list[bytes]]
    reports: dict[str, list[tuple[bytes, bytes]]]
    """Each report's function and packed value."""
    unexported: list[bytes]
    """The module's symbols that a shard cannot reach by declaring them."""
    types: NotRequired[bytes]
    """The definitions of the module's named types, a line each."""
    results: NotRequired[dict[str, bytes]]
    """The last result of each pass that another requires, by its name. These outlast barriers."""


def empty_plugin_state() -> PluginState:
    return PluginState(states={}, shared={}, reports={}, unexported=[])
