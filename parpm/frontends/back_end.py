"""Takes bitcode to an object for a build's command: in the daemon, on a cluster, or here within make's limit."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from parpm.daemon.client import try_compile
from parpm.driver.pools import open_pool
from parpm.driver.stats import largest_function
from parpm.driver.stats_table import format_stats, write_reports
from parpm.driver.trace import stages_of
from parpm.frontends import history
from parpm.frontends.core_locks import FreeCores, occupy_core
from parpm.frontends.plain import Unsupported, log_decision, run_plain
from parpm.frontends.settings import Settings
from parpm.llvm.toolchains.choice import NoToolchain, choose_toolchain
from parpm.llvm.toolchains.installed import library_of
from parpm.llvm.toolchains.toolchain import Toolchain
from parpm.options import Options
from parpm.results import Input, Result
from parpm.support.diagnostics import ONE_CORE, Diagnostic, is_record
from parpm.support.errors import ParpmError
from parpm.support.plugin_paths import is_native
from parpm_workers.pools.cluster import Cluster
from parpm_workers.pools.cores import usable_cores
from parpm_workers.pools.jobserver import JobserverUnreachable, Tokens, find_jobserver

if TYPE_CHECKING:
    from parpm_workers.pools.pool import Pool


class BackEnd:
    def __init__(self, command: list[str], settings: Settings, toolchain: Toolchain) -> None:
        self._command, self.settings, self.toolchain = command, settings, toolchain
        self._pool: Pool | None = None
        occupy_core()

    def warm_up(self) -> None:
        """Get ready while another program writes the bitcode."""
        if not self._uses_daemon:
            self._own_pool()
            import parpm.driver.compilation  # noqa: F401

    def has_spare_core(self) -> bool:
        """Whether the build would let a second worker run just now. A daemon or a cluster decides for itself."""
        if self.settings.daemon or self.settings.scheduler:
            return True
        try:
            tokens = _tokens(self.settings)
        except JobserverUnreachable:
            return False
        if tokens is None:
            return True
        with closing(tokens):
            if token := tokens.take():
                tokens.give_back(token)
        return bool(token)

    def compile(self, source: Input, options: Options, *, is_last: bool = True) -> Result | ParpmError:
        """A failure to compile is returned, as the plain tool may do better. A wrong setting is raised."""
        settings = self.settings
        options = replace(
            options,
            passes=settings.passes or options.passes,
            plugins=settings.plugins,
            shard_size=settings.shard_size or options.shard_size,
            exact=settings.exact,
            verify_input=False,
            llvm=str(self.toolchain.library),
            llvm_args=options.llvm_args + settings.llvm_args,
        )
        try:
            if self._uses_daemon and (result := try_compile([source], options, use_cache=settings.cache)):
                return result
        except ParpmError as error:
            return error
        pool = self._own_pool()
        from parpm.driver.compilation import compile_now  # Deferred: the daemon's client needs no trio.

        try:
            return compile_now([source], options, pool, cache=settings.cache)
        except ParpmError as error:
            return error
        finally:
            if is_last:
                self.close()

    def report(self, result: Result, done: str) -> None:
        shards = result.stats["shards"]
        log_decision(self._command, f"{done} ({shards} shards)" if shards > 1 else f"{done} (in one piece)")
        if self.settings.history:
            _record(self._command, done, result)
        write_reports(result, self.settings.stats_json, self.settings.trace)
        if self.settings.stats:
            print(format_stats(result.stats), file=sys.stderr)

    def close(self) -> None:
        pool, self._pool = self._pool, None
        if pool:
            pool.close()

    @property
    def _uses_daemon(self) -> bool:
        return self.settings.daemon and not self.settings.scheduler

    def _own_pool(self) -> "Pool":
        if self._pool is None:
            settings, cluster = self.settings, None
            if settings.scheduler:
                cluster = Cluster(settings.scheduler, settings.tls_ca_file, settings.tls_cert, settings.tls_key)
            try:
                workers, tokens = settings.jobs, _tokens(settings)
            except JobserverUnreachable as error:
                log_decision(self._command, f"one worker ({error})")
                workers, tokens = 1, None
            self._pool = open_pool("dask" if cluster else "process", workers, cluster, tokens, self.toolchain)
        return self._pool


def toolchain_behind(program: str, major: int | None, settings: Settings) -> Toolchain:
    """For the bitcode of a compiler or a linker: its own library, unless the user says otherwise. Never a download.

    `major` is a compiler's. A program without one has run passes of its own, and keeps to its version.
    """
    own, must_match = library_of(program), major is None
    major = major or (own and own.major)
    try:
        chosen = choose_toolchain(major, own, native_plugins=any(map(is_native, settings.plugins)))
    except NoToolchain as lack:
        raise Unsupported(str(lack)) from None
    if own and must_match and chosen.major != own.major and not os.environ.get("PARPM_LLVM"):
        return own
    if major and chosen.major < major:
        raise Unsupported(f"PARPM_LLVM names LLVM {chosen.major}, which cannot read what LLVM {major} writes")
    return chosen


def complaint(outcome: Result | ParpmError) -> Unsupported | None:
    """Whether the plain tool would have something to say too, in its own words."""
    said = [str(outcome)] if isinstance(outcome, ParpmError) else []
    said += [each.message for each in outcome.diagnostics if not _is_own(each)]
    return Unsupported(f"the back end said: {said[0].partition(chr(10))[0]}") if said else None


def is_shown(said: Diagnostic) -> bool:
    """A build's output is no place for the reason why a file was not split."""
    return said.severity != "note" or not said.message.startswith(ONE_CORE)


def step_aside(command: list[str], settings: Settings, obstacle: Unsupported, tool: str = "compiler") -> NoReturn:
    """Run the plain tool, unless that would leave out what the user asked for."""
    if settings.changes_code:
        raise ParpmError(f"cannot apply the plugins, passes or LLVM options that were asked for: {obstacle}") from None
    run_plain(command, str(obstacle), settings, tool)


@contextmanager
def temporary_folder() -> Iterator[Path]:
    """A shell removes it when its input closes, so it goes even if this process is killed."""
    with ExitStack() as stack:
        try:
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="parpm-cc-"))
            remove = ["/bin/sh", "-c", 'read _ || rm -rf -- "$0"', folder]
            quiet = subprocess.DEVNULL
            sweeper = subprocess.Popen(
                remove, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True
            )
        except OSError as error:
            raise Unsupported(f"cannot make a temporary folder: {error.strerror}") from error
        stack.callback(sweeper.communicate, b"\n")
        yield Path(folder)


def _tokens(settings: Settings) -> Tokens | None:
    jobserver = find_jobserver(os.environ.get("CARGO_MAKEFLAGS") or os.environ.get("MAKEFLAGS", ""))
    return jobserver or (FreeCores(max(usable_cores(), settings.jobs or 0)) if occupy_core() else None)


def _record(command: list[str], done: str, result: Result) -> None:
    """All that this process did outside the back end counts as serial."""
    stats, outside = result.stats, time.time() - history.STARTED - result.stats["seconds"]
    alone = outside + sum(stage["work_seconds"] for stage in stats["stages"])
    if stats["cache"]["result"] or stats["cache"]["hits"]:
        alone = max(alone, (history.last_cost(command) or (0, False))[0])
    history.remember_cost(command, alone, is_large=stats["shards"] > 1)
    stages, _ = stages_of(result.trace)
    history.record(
        command,
        "linker" if done == "linked" else "compiler",
        "cached" if stats["cache"]["result"] else "split" if stats["shards"] > 1 else "one piece",
        **{"alone": alone, "outside": outside, "shards": stats["shards"], "workers": stats["workers"]},
        **{"hits": stats["cache"]["hits"], "jobs": stats["cache"]["jobs"], "largest": largest_function(stages)},
        serial=sum(stage.seconds for stage in stages if stage.is_barrier),
        stages=[(stage.name, min(job.start for job in stage.jobs), stage.seconds) for stage in stages],
        reason=next((said.message for said in result.diagnostics if said.message.startswith(ONE_CORE)), ""),
    )


def _is_own(said: Diagnostic) -> bool:
    """Notes, warnings of a way out, and the records that were asked for."""
    if is_record(said):
        return True
    return said.severity == "note" or said.message.endswith("compiling without it") or said.message.startswith(ONE_CORE)
