"""Progress per stage on a terminal."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID

# A compile that is over sooner shows nothing, and does not wait for rich to be imported.
_QUIET_SECONDS = 1.0


@contextmanager
def progress_display(wanted: bool = True) -> Iterator[Callable[[str, int, int], None] | None]:
    if not (wanted and sys.stderr.isatty()):
        yield None
        return
    display = _Display()
    timer = threading.Timer(_QUIET_SECONDS, display.start)
    timer.start()
    try:
        yield display.update
    finally:
        timer.cancel()
        timer.join()
        display.stop()


class _Display:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._stages: dict[str, tuple[int, int]] = {}
        self._rows: dict[str, TaskID] = {}
        self._bars: Progress | None = None

    def start(self) -> None:
        from rich.console import Console
        from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

        columns = (TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn())
        with self._lock:
            self._bars = Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=4)
            self._draw()
            self._bars.start()

    def update(self, stage: str, done: int, total: int) -> None:
        with self._lock:
            self._stages[stage] = (done, total)
            self._draw()

    def stop(self) -> None:
        if self._bars:
            self._bars.stop()

    def _draw(self) -> None:
        if self._bars is None:
            return
        for stage, (done, total) in self._stages.items():
            if stage not in self._rows:
                self._rows[stage] = self._bars.add_task(stage)
            self._bars.update(self._rows[stage], completed=done, total=total)
