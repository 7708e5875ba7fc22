"""Takes bitcode to an object for a build's command: in the daemon, on a cluster, or here within make's limit."""

import os
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING

from parpm.daemon.client import try_compile
from parpm.driver.pools import LARGE_INPUT, open_pool
from parpm.driver.stats import largest_function
from parpm.driver.stats_table import format_stats, write_reports
from parpm.driver.trace import stages_of
from parpm.frontends import history
from parpm.frontends.command import Command
from parpm.frontends.core_locks import FreeCores, occupy_core
from parpm.frontends.refusals import MESSAGES, SURROUNDINGS, TOOLCHAIN, Refusal
from parpm.frontends.scratch import temporary_folder
from parpm.frontends.settings import Settings
from parpm.frontends.step import Module, Scratch, Step
from parpm.frontends.stock import log_decision
from parpm.llvm.toolchains.choice import NoToolchain, choose_toolchain
from parpm.llvm.toolchains.installed import library_of
from parpm.llvm.toolchains.toolchain import Toolchain
from parpm.results import Result
from parpm.support.diagnostics import (
    CacheNotice,
    Diagnostic,
    FewShardsNotice,
    MemoryNotice,
    OneCoreNotice,
    RemarkRecords,
    show_diagnostics,
)
from parpm.support.errors import ParpmError
from parpm.support.plugin_paths import is_native
from parpm.support.settings import setting
from parpm_workers.pools.backends import MAX_WORKERS
from parpm_workers.pools.cluster import Cluster
from parpm_workers.pools.jobserver import NoMoreJobs, Tokens, find_jobserver, free_tokens
from parpm_workers.pools.machine import usable_cores

if TYPE_CHECKING:
    from parpm_workers.pools.pool import Pool

_PARPMS_OWN = (OneCoreNotice, FewShardsNotice, CacheNotice, MemoryNotice)


@contextmanager
def back_end_for(command: Command, step: Step) -> Iterator["BackEnd"]:
    toolchain = _toolchain_behind(step, command.settings)
    with ExitStack() as cleanup:
        scratch = Scratch(cleanup.enter_context(temporary_folder()), toolchain, cleanup)
        yield cleanup.enter_context(closing(BackEnd(command, step, scratch)))


class BackEnd:
    def __init__(self, command: Command, step: Step, scratch: Scratch) -> None:
        self._command, self._settings, self._step, self.scratch = command, command.settings, step, scratch
        self._pool: Pool | None = None
        occupy_core()

    def warm_up(self) -> None:
        """Get ready while another program writes the bitcode."""
        if self._command.policy.expects_split and not self._uses_daemon:
            self._own_pool(warm=True)
            import parpm.driver.compilation  # noqa: F401

    def has_spare_core(self) -> bool:
        """Whether the build would let a second worker run just now. A daemon or a cluster decides for itself."""
        if self._settings.daemon or self._settings.scheduler:
            return True
        try:
            tokens = _tokens(self._settings)
        except NoMoreJobs:
            return False
        if tokens is None:
            return True
        with closing(tokens):
            return bool(free_tokens(tokens, 1))

    def compile(self, modules: Sequence[Module]) -> list[Result]:
        """What LLVM has to say is a refusal, since the stock tool says it better, unless that would lose passes."""
        with closing(self):
            return list(map(self._checked_result, modules))

    def report(self, results: Sequence[Result], status: int) -> None:
        diagnostics = (said for result in results for said in result.diagnostics)
        show_diagnostics(said for said in diagnostics if _suits_a_build(said) and not self._step.has_shown(said))
        if status or not results:
            return
        command, settings, result = self._command, self._settings, max(results, key=lambda each: len(each.output))
        shards = result.stats["shards"]
        log_decision(command.words, f"{command.verb} ({f'{shards} shards' if shards > 1 else 'in one piece'})")
        if settings.history:
            _record(command, result)
        write_reports(result, settings.stats_json, settings.trace)
        if settings.stats:
            print(format_stats(result.stats), file=sys.stderr)

    def close(self) -> None:
        pool, self._pool = self._pool, None
        if pool:
            pool.close()

    def _checked_result(self, module: Module) -> Result:
        outcome = self._outcome(module)
        if not self._settings.changes_code:
            said = [str(outcome)] if isinstance(outcome, ParpmError) else []
            said += [each.message for each in outcome.diagnostics if _is_llvms(each)]
            if said:
                raise Refusal(MESSAGES, f"the back end said: {said[0].partition(chr(10))[0]}")
        if isinstance(outcome, ParpmError) and (again := self._step.second_try(module, outcome)):
            outcome = self._outcome(again)
        if isinstance(outcome, ParpmError):
            raise outcome
        return outcome

    def _outcome(self, module: Module) -> Result | ParpmError:
        """A failure to compile is returned. A cluster that cannot be reached is raised."""
        settings, (source, options) = self._settings, module
        options = replace(
            options,
            passes=settings.passes or options.passes,
            plugins=settings.plugins,
            shard_size=settings.shard_size or options.shard_size,
            exact=settings.exact or options.exact,
            growth_limit=settings.growth_limit,
            verify_input=False,
            llvm=str(self.scratch.toolchain.library),
            llvm_args=options.llvm_args + settings.llvm_args,
        )
        if settings.scheduler:
            self._own_pool()
        try:
            if self._uses_daemon and (result := try_compile([source], options, use_cache=settings.cache)):
                return result
            pool = self._own_pool(warm=len(source.data) > LARGE_INPUT)
            from parpm.driver.compilation import compile_now  # Deferred: the daemon's client needs no trio.

            return compile_now([source], options, pool, cache=settings.cache)
        except ParpmError as error:
            return error

    @property
    def _uses_daemon(self) -> bool:
        """The daemon keeps only to its own budget."""
        return self._settings.daemon and not self._settings.scheduler and not self._settings.memory

    def _own_pool(self, *, warm: bool = False) -> "Pool":
        if self._pool is None:
            settings, cluster = self._settings, None
            if settings.scheduler:
                cluster = Cluster(settings.scheduler, settings.tls_ca_file, settings.tls_cert, settings.tls_key)
            try:
                workers, tokens = settings.jobs and min(settings.jobs, MAX_WORKERS), _tokens(settings)
            except NoMoreJobs as limit:
                log_decision(self._command.words, f"one worker ({limit})")
                workers, tokens = 1, None
            try:
                self._pool = open_pool(
                    "dask" if cluster else "process",
                    workers,
                    cluster,
                    tokens,
                    self.scratch.toolchain,
                    warm=warm,
                    memory=settings.memory,
                )
            except ParpmError as error:
                raise error if cluster else Refusal(SURROUNDINGS, str(error)) from None
        return self._pool


def _toolchain_behind(step: Step, settings: Settings) -> Toolchain:
    """The program's own library, unless the user says otherwise. Never a download."""
    own = library_of(step.program)
    major = step.compiler_major or (own and own.major)
    try:
        chosen = choose_toolchain(major, own, native_plugins=any(map(is_native, settings.plugins)))
    except NoToolchain as lack:
        raise Refusal(TOOLCHAIN, str(lack)) from None
    if own and not step.compiler_major and chosen.major != own.major and not setting("llvm"):
        return own
    if major and chosen.major < major:
        raise Refusal(TOOLCHAIN, f"PARPM_LLVM names LLVM {chosen.major}, which cannot read what LLVM {major} writes")
    return chosen


def _tokens(settings: Settings) -> Tokens | None:
    jobserver = find_jobserver(os.environ.get("CARGO_MAKEFLAGS") or os.environ.get("MAKEFLAGS", ""))
    return jobserver or (FreeCores(max(usable_cores(), settings.jobs or 0)) if occupy_core() else None)


def _is_llvms(said: Diagnostic) -> bool:
    """Neither a note, nor a warning of a way out, nor a record that was asked for."""
    return said.severity != "note" and not isinstance(said, (*_PARPMS_OWN, RemarkRecords))


def _suits_a_build(said: Diagnostic) -> bool:
    """A build's output is no place for the reason why a file was not split or not cached."""
    return said.severity != "note" or not isinstance(said, _PARPMS_OWN)


def _record(command: Command, result: Result) -> None:
    """All that this process did outside the back end counts as serial."""
    stats, outside = result.stats, time.time() - history.STARTED - result.stats["seconds"]
    alone = outside + sum(stage["work_seconds"] for stage in stats["stages"])
    if stats["cache"]["result"] or stats["cache"]["hits"]:
        alone = max(alone, (history.last_cost(command.words) or (0, False))[0])
    history.remember_cost(command.words, alone, is_large=stats["shards"] > 1)
    stages, _ = stages_of(result.trace)
    few = None if stats["cache"]["result"] else stats["few_shards"]
    history.record(
        command.words,
        command.role,
        "cached" if stats["cache"]["result"] else "split" if stats["shards"] > 1 else "one piece",
        **{"outside": outside, "shards": stats["shards"], "workers": stats["workers"]},
        **{"hits": stats["cache"]["hits"], "jobs": stats["cache"]["jobs"], "largest": largest_function(stages)},
        serial=sum(stage.seconds for stage in stages if stage.is_barrier),
        stages=[(stage.name, min(job.start for job in stage.jobs), stage.seconds) for stage in stages],
        **({key: few[key] for key in ("cause", "reason", "remedy")} if few and few["cause"] != "small" else {}),
    )
