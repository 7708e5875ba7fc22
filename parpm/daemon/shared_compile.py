"""One compile in flight, and the replies that each of its clients is owed."""

from collections.abc import Sequence

import trio

from parpm.daemon.protocol import Message
from parpm.results import Result
from parpm.support.diagnostics import Diagnostic, packed
from parpm.support.errors import ParpmError


class SharedCompile:
    """Replies are kept until the end, so a client that joins late or reads slowly misses none and delays nobody."""

    def __init__(self, identity: object, name: str) -> None:
        self.identity, self.name = identity, name
        self.clients = 0
        self.scope = trio.CancelScope()
        self.started = trio.current_time()
        self.stage: str | None = None
        self._replies: list[Message] = []
        self._diagnostics_sent = 0
        self._changed = trio.Event()

    async def reply(self, index: int) -> Message:
        while index >= len(self._replies):
            await self._changed.wait()
        return self._replies[index]

    def report_progress(self, stage: str, done: int, total: int) -> None:
        self.stage = stage
        self._add(type="progress", stage=stage, done=done, total=total)

    def report_diagnostics(self, so_far: Sequence[Diagnostic]) -> None:
        for severity, message, kind in map(packed, so_far[self._diagnostics_sent :]):
            self._diagnostics_sent += 1
            self._add(type="diagnostic", severity=severity, message=message, kind=kind)

    def finish(self, outcome: Result | ParpmError) -> None:
        self.report_diagnostics(outcome.diagnostics)
        if isinstance(outcome, ParpmError):
            self._add(type="failed", message=str(outcome))
        else:
            self._add(type="result", output=outcome.output, stats=outcome.stats, trace=outcome.trace)

    def _add(self, **reply: object) -> None:
        self._replies.append(reply)
        self._changed.set()
        self._changed = trio.Event()
