"""The thread that owns a store's connection, and how long its callers wait for it.

DiskCache's connections belong to the thread that made them, and it waits a minute for each lock while it opens.
So one thread does all the work, and a caller can walk away from it.
"""

import os
import shutil
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from typing import Any, NamedTuple, TypeVar

import diskcache

from parpm.cache.entries import Entries

T = TypeVar("T")

# Waits are counted in looks, not by the clock, which also runs while this process is suspended.
_LOOK_SECONDS = 0.25
_LOOKS_WITHOUT_CHANGE = 20
_LOOKS_IF_STILL_LOCKED = 4
_LOOKS_IN_ALL = 120
_BUSY = ("SQLITE_BUSY", "SQLITE_PROTOCOL")
# Any other failure of the index is damage.
_SURROUNDINGS = ("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_READONLY", "SQLITE_CANTOPEN", "SQLITE_PERM", "SQLITE_LOCKED")


class Locked(Exception):
    """Another process holds the index and does not let go."""


class Damaged(Exception):
    """The index made no sense, and has been thrown away."""


class _Request(NamedTuple):
    action: Callable[[], Any]
    answer: Future[Any]
    """Cancelled when its caller gives up."""


class Keeper:
    def __init__(self, folder: Path, size_limit: int) -> None:
        self._folder, self._size_limit = folder, size_limit
        self._entries: Entries | None = None
        self._requests: SimpleQueue[_Request | None] = SimpleQueue()
        self._served = 0
        self._locked_at: object = None
        self._thread = threading.Thread(target=self._serve, name="parpm-cache", daemon=True)
        self._thread.start()

    def run(self, operation: Callable[[Entries], T], *, lengthy: bool = False) -> T:
        """A `lengthy` operation has as long as it keeps changing the index."""
        return self._wait_for(self._ask(lambda: operation(self._opened())), lengthy)

    def discard(self) -> None:
        self._ask(self._discard).result()

    def stop(self) -> None:
        closed = self._ask(self._close)
        self._requests.put(None)
        # A forked child has no such thread, and the collector may call this on the thread itself.
        if self._thread.is_alive() and self._thread is not threading.current_thread():
            with suppress(Locked):
                self._wait_for(closed, lengthy=False)

    def _ask(self, action: Callable[[], T]) -> Future[T]:
        answer: Future[T] = Future()
        self._requests.put(_Request(action, answer))
        return answer

    def _wait_for(self, answer: Future[T], lengthy: bool) -> T:
        """A busy index changes hands all the time, and a locked one stands still."""
        seen, unchanged, looks = None, 0, 0
        while not wait([answer], _LOOK_SECONDS).done:
            before, seen = seen, self._activity()
            unchanged, looks = unchanged + 1 if seen == before else 0, looks + 1
            patience = _LOOKS_IF_STILL_LOCKED if seen == self._locked_at else _LOOKS_WITHOUT_CHANGE
            if (unchanged >= patience or (looks >= _LOOKS_IN_ALL and not lengthy)) and answer.cancel():
                self._locked_at = seen
                raise Locked("another process keeps it locked")
        return answer.result()

    def _activity(self) -> object:
        """Differs after each operation here, and after each commit of any process."""
        try:
            log = os.stat(self._folder / f"{diskcache.core.DBNAME}-wal")
        except OSError:
            return self._served
        return self._served, log.st_size, log.st_mtime_ns

    def _serve(self) -> None:
        while request := self._requests.get():
            self._answer(*request)
            # A failure's traceback refers to the store, which could then never be collected.
            del request
        self._close()

    def _answer(self, action: Callable[[], Any], answer: Future[Any]) -> None:
        while not answer.cancelled():
            try:
                result = action()
            except Exception as error:
                code = getattr(error, "sqlite_errorname", "")
                if isinstance(error, diskcache.Timeout) or code.startswith(_BUSY):
                    continue
                # DiskCache takes its own settings from the index, so a changed byte can raise anything.
                if not isinstance(error, OSError | MemoryError) and not code.startswith(_SURROUNDINGS):
                    self._discard()
                    error = Damaged("its index was damaged, and is started afresh")
                if answer.set_running_or_notify_cancel():
                    answer.set_exception(error)
            else:
                self._served += 1
                if answer.set_running_or_notify_cancel():
                    answer.set_result(result)
            return

    def _opened(self) -> Entries:
        if self._entries is None:
            self._folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._entries = Entries(self._folder, self._size_limit)
        return self._entries

    def _close(self) -> None:
        if self._entries is not None:
            self._entries.close()
            self._entries = None

    def _discard(self) -> None:
        """Without its index the entries cannot be found or evicted, so the next use starts afresh."""
        self._close()
        shutil.rmtree(self._folder, ignore_errors=True)
