"""Takes the front end's bitcode to an object: in the daemon, on a cluster, or here within make's limit."""

import os
from contextlib import closing
from dataclasses import replace

from parpm.daemon.client import try_compile
from parpm.driver.pools import open_pool
from parpm.frontends.cc.plain import log_decision
from parpm.frontends.cc.settings import Settings
from parpm.frontends.cc.translation import Translation
from parpm.llvm.tools import run_tool
from parpm.options import Options
from parpm.results import Input, Result
from parpm.shards.elf import with_group_flags_of
from parpm.support.errors import ParpmError
from parpm_workers.pools.backends import Backend
from parpm_workers.pools.cluster import Cluster
from parpm_workers.pools.jobserver import Jobserver, JobserverUnreachable, find_jobserver


def options_for(translation: Translation, settings: Settings) -> Options:
    options = translation.options(own_pipeline=bool(settings.passes))
    return replace(
        options,
        passes=settings.passes,
        plugins=settings.plugins,
        shard_size=settings.shard_size,
        exact=settings.exact,
        llvm_args=options.llvm_args + settings.llvm_args,
    )


def run_back_end(command: list[str], source: Input, options: Options, settings: Settings) -> Result | ParpmError:
    """A failure to compile is returned, as the plain compiler may do better. A wrong setting is raised."""
    if settings.daemon and not settings.scheduler:
        try:
            if result := try_compile([source], options, use_cache=settings.cache):
                return result
        except ParpmError as error:
            return error

    with closing(open_pool(*_pool_settings(command, settings))) as pool:
        from parpm.driver.compilation import compile_now  # Deferred: the daemon's client needs no trio.

        try:
            return compile_now([source], options, pool, cache=settings.cache)
        except ParpmError as error:
            return error


def compress_debug_sections(code: bytes, method: str) -> bytes:
    # llvm-objcopy takes a group with a local signature for one that must not be a comdat.
    return with_group_flags_of(code, run_tool("llvm-objcopy", f"--compress-debug-sections={method}", "-", given=code))


def _pool_settings(
    command: list[str], settings: Settings
) -> tuple[Backend, int | None, Cluster | None, Jobserver | None]:
    workers, cluster = settings.jobs, None
    if settings.scheduler:
        cluster = Cluster(settings.scheduler, settings.tls_ca_file, settings.tls_cert, settings.tls_key)
    try:
        jobserver = find_jobserver(os.environ.get("MAKEFLAGS", ""))
    except JobserverUnreachable as error:
        log_decision(command, f"one worker ({error})")
        workers, jobserver = 1, None
    return "dask" if cluster else "process", workers, cluster, jobserver
