"""The protocol's constants, and a client's side of it: the requests to send and what the replies mean."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from parpm.cache.installation import with_python
from parpm.results import Progress, Result
from parpm.support.diagnostics import Diagnostic, unpacked
from parpm.support.errors import ParpmError
from parpm.support.inputs import Input
from parpm.support.settings import setting
from parpm_workers.wire import current_directory, frame

PROTOCOL_VERSION = 1
MAX_REQUEST_SIZE = 1 << 20
MAX_INPUTS_SIZE = 1 << 30
MAX_REPLY_SIZE = (1 << 32) - 1
HEARTBEAT_SECONDS = 5
SILENCE_SECONDS = 30
"""A client gives up on a daemon that says nothing for this long."""


class DaemonUnavailable(ParpmError):
    """The daemon did not do the compile, and the input is not at fault: a local compile may well work."""


class DaemonBusy(DaemonUnavailable):
    """The daemon's queue is full."""


class DaemonGone(DaemonUnavailable):
    """No daemon is listening, or it is on its way out. A new one would do."""


class NoDaemon(DaemonGone):
    """No daemon was listening, so none has been tried."""


class DaemonSilent(DaemonUnavailable):
    """The daemon is there, and does not answer."""


Message = dict[str, Any]
"""One of the protocol's, whose `type` says which fields it has."""
_REFUSALS = {"busy": DaemonBusy, "stopping": DaemonGone}


def request(kind: str, **fields: object) -> bytes:
    return frame({"protocol": PROTOCOL_VERSION, "type": kind, **fields})


def compile_request(
    inputs: Sequence[Input], options: Mapping[str, object], *, use_cache: bool, verify_cache: bool
) -> list[bytes]:
    """The pieces to send, in order. Options that are left out have their defaults."""
    cache_folder, cache_size = setting("cache_dir"), setting("cache_size")
    message = request(
        "compile",
        installation=with_python(),
        inputs=[[source.name, len(source.data)] for source in inputs],
        options=options,
        directory=current_directory(),
        use_cache=use_cache,
        verify_cache=verify_cache,
        cache_folder=os.path.abspath(cache_folder) if cache_folder else None,
        cache_size=None if cache_size is None else str(cache_size),
    )
    return [message, *(source.data for source in inputs)]


def checked(reply: object) -> Message:
    """The reply, unless it is a refusal or from a daemon that speaks differently."""
    if not isinstance(reply, dict) or reply.get("protocol") != PROTOCOL_VERSION:
        raise DaemonUnavailable(f"the daemon does not speak version {PROTOCOL_VERSION} of the protocol")
    if reply["type"] == "refused":
        raise _REFUSALS.get(reply["reason"], DaemonUnavailable)(reply["message"])
    return reply


class Replies:
    """Follows the replies to one compile request."""

    def __init__(self, progress: Progress | None, on_diagnostic: Callable[[Diagnostic], None] | None) -> None:
        self._progress, self._on_diagnostic = progress, on_diagnostic
        self._diagnostics: list[Diagnostic] = []

    def take(self, reply: Message) -> Result | None:
        """The result, once the last reply is in."""
        if reply["type"] == "progress" and self._progress:
            self._progress(reply["stage"], reply["done"], reply["total"])
        elif reply["type"] == "diagnostic":
            self._diagnostics.append(unpacked(reply["severity"], reply["message"], reply.get("kind", "")))
            if self._on_diagnostic:
                self._on_diagnostic(self._diagnostics[-1])
        elif reply["type"] == "failed":
            raise ParpmError(reply["message"], self._diagnostics)
        elif reply["type"] == "result":
            return Result(reply["output"], self._diagnostics, reply["stats"], reply["trace"])
        return None
