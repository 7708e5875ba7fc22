"""Compiles from Python: once, on a pool that stays warm, or through the daemon."""

import atexit
import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, Future, InvalidStateError
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Self

import anyio

from parpm.daemon import async_client, client
from parpm.daemon.address import socket_path
from parpm.daemon.protocol import DaemonBusy, DaemonUnavailable, Replies, compile_request  # noqa: F401 (public)
from parpm.daemon.status import Status
from parpm.driver.pools import open_pool
from parpm.driver.variants import with_toolchain
from parpm.options import Options
from parpm.results import Progress, Result
from parpm.support.diagnostics import Diagnostic
from parpm.support.errors import ParpmError
from parpm.support.files import read_input_file
from parpm.support.inputs import Input
from parpm.support.settings import MEMORY

Source = str | os.PathLike[str] | bytes | bytearray | memoryview
"""A file's path, or bitcode or textual IR itself as bytes."""
Sources = Source | Sequence[Source]
"""Several are linked into one module first."""


def compile(
    source: Sources,
    options: Options | None = None,
    *,
    workers: int | None = None,
    cache: bool = True,
    memory: int | str | None = None,
) -> Result:
    """Compile one module on workers that last for this call. A failure is a `ParpmError`."""
    with Compiler(workers=workers, cache=cache, memory=memory) as compiler:
        return compiler.compile(source, options)


async def compile_async(
    source: Sources,
    options: Options | None = None,
    *,
    workers: int | None = None,
    cache: bool = True,
    memory: int | str | None = None,
) -> Result:
    """`compile`, for asyncio and trio. Cancelling it stops the workers."""
    made: Future[Compiler] = Future()

    def make() -> None:
        compiler = Compiler(workers=workers, cache=cache, memory=memory)
        try:
            made.set_result(compiler)
        except InvalidStateError:
            # asyncio's own cancellation does not wait for a thread, so the caller has left.
            compiler.close()

    try:
        # In a thread, since the first one may have to install LLVM.
        await anyio.to_thread.run_sync(make)
        return await made.result().compile_async(source, options)
    finally:
        if not made.cancel():
            made.result().close()


class Compiler:
    """A pool of workers that stays warm until `close`. Any number of threads and tasks may share it."""

    def __init__(self, *, workers: int | None = None, cache: bool = True, memory: int | str | None = None) -> None:
        """`memory` bounds the workers together, in bytes or like `"4G"`."""
        self._closing, budget = threading.Lock(), None if memory is None else MEMORY.parse(str(memory), "memory")
        with ExitStack() as resources:
            pool = resources.enter_context(closing(open_pool("process", workers, memory=budget, is_library=True)))
            from parpm.driver.background import BackgroundCompiles  # Deferred: the daemon's client needs no trio.

            self._compiles = resources.enter_context(closing(BackgroundCompiles(pool, cache=cache)))
            self._resources = resources.pop_all()
        self._closed = False
        self._process = os.getpid()
        atexit.register(self.close)

    def compile(self, source: Sources, options: Options | None = None, *, progress: Progress | None = None) -> Result:
        """`progress` is called from another thread."""
        future = self._submit(*_prepared(source, options), progress)
        try:
            return _result_of(future)
        finally:
            future.cancel()

    async def compile_async(
        self, source: Sources, options: Options | None = None, *, progress: Progress | None = None
    ) -> Result:
        future = self._submit(*await anyio.to_thread.run_sync(_prepared, source, options), progress)
        try:
            # A limiter of its own, so that long compiles use up none of the application's threads.
            own = anyio.CapacityLimiter(1)
            return await anyio.to_thread.run_sync(_result_of, future, abandon_on_cancel=True, limiter=own)
        finally:
            future.cancel()

    def close(self) -> None:
        """Stop the workers. Compiles that are still running fail."""
        # A forked child shares the workers' sockets and folder, but not the thread that drives them.
        if os.getpid() != self._process:
            return
        with self._closing:
            self._closed = True
            atexit.unregister(self.close)
            self._resources.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _submit(self, inputs: list[Input], options: Options, progress: Progress | None) -> Future[Result]:
        if os.getpid() != self._process:
            raise ParpmError("a Compiler cannot be used after a fork; make one in this process")
        with self._closing:
            if self._closed:
                raise ParpmError("this Compiler is closed")
            return self._compiles.submit(inputs, options, progress)


class DaemonClient:
    """Compiles on the daemon's workers. It holds no connection between calls, so there is nothing to close."""

    def __init__(self, socket: str | os.PathLike[str] | None = None, *, start: bool = True, cache: bool = True) -> None:
        """With `start`, a compile starts a daemon if none is running."""
        self._path, self._start, self._cache = socket_path(socket), start, cache

    def compile(
        self,
        source: Sources,
        options: Options | None = None,
        *,
        progress: Progress | None = None,
        on_diagnostic: Callable[[Diagnostic], None] | None = None,
    ) -> Result:
        """Raises `DaemonUnavailable` if the daemon does not take the compile."""
        replies = partial(Replies, progress, on_diagnostic)
        return client.compile_there(self._path, self._request(source, options), replies, start=self._start)

    async def compile_async(
        self,
        source: Sources,
        options: Options | None = None,
        *,
        progress: Progress | None = None,
        on_diagnostic: Callable[[Diagnostic], None] | None = None,
    ) -> Result:
        """Cancelling it cancels the compile in the daemon."""
        pieces = await anyio.to_thread.run_sync(self._request, source, options)
        replies = partial(Replies, progress, on_diagnostic)
        return await async_client.compile_there(self._path, pieces, replies, start=self._start)

    def status(self) -> Status:
        """As `parpm daemon status --json` prints it."""
        return client.status(self._path)

    def _request(self, source: Sources, options: Options | None) -> list[bytes]:
        inputs, options = _prepared(source, options)
        return compile_request(inputs, options.to_data(), use_cache=self._cache, verify_cache=False)


def _prepared(source: Sources, options: Options | None) -> tuple[list[Input], Options]:
    inputs = _read(source)
    return inputs, with_toolchain(inputs, options or Options())


def _read(source: Sources) -> list[Input]:
    if isinstance(source, str | bytes | bytearray | memoryview) or not isinstance(source, Sequence):
        return [_read_one(source, "<input>")]
    if not source:
        raise ParpmError("there is nothing to compile")
    return [_read_one(each, f"<input {number}>") for number, each in enumerate(source, 1)]


def _read_one(source: object, name: str) -> Input:
    if isinstance(source, bytes | bytearray | memoryview):
        return Input(name, bytes(source))
    if not isinstance(source, str | os.PathLike):
        raise TypeError(f"a source must be a path or bytes, not {type(source).__name__}")
    if isinstance(source, str) and ("\n" in source or "\0" in source):
        raise ParpmError("a string names a file; pass IR itself as bytes, with .encode()")
    return Input(os.fspath(source), read_input_file(Path(source)))


def _result_of(future: Future[Result]) -> Result:
    try:
        return future.result()
    except CancelledError:
        raise ParpmError("the Compiler was closed during the compile") from None
