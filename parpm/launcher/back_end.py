"""Takes the front end's bitcode to an object: in the daemon, on a cluster, or here within make's limit."""

import os
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from parpm.errors import ParpmError
from parpm.launcher.log import log_decision
from parpm.launcher.settings import Settings
from parpm.launcher.translation import Translation
from parpm.llvm.tools import run_tool
from parpm.options import Options
from parpm.results import Input, Result

if TYPE_CHECKING:
    from parpm_workers.pools.pool import Pool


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
        from parpm.daemon.client import try_compile

        try:
            if result := try_compile([source], options, use_cache=settings.cache):
                return result
        except ParpmError as error:
            return error

    with closing(_make_pool(command, settings)) as pool:
        # The worker loads LLVM while this process imports the rest.
        pool.start_first_worker()

        import trio

        from parpm.cache.store import Store
        from parpm.compilation import compile_inputs

        store = Store() if settings.cache else None
        try:
            return trio.run(lambda: compile_inputs([source], options, pool, store=store))
        except ParpmError as error:
            return error


def compress_debug_sections(code: bytes, method: str, folder: Path) -> bytes:
    from parpm.shards.elf import with_group_flags_of

    path = folder / "uncompressed.o"
    path.write_bytes(code)
    # llvm-objcopy takes a group with a local signature for one that must not be a comdat.
    return with_group_flags_of(code, run_tool("llvm-objcopy", f"--compress-debug-sections={method}", path, "-"))


def _make_pool(command: list[str], settings: Settings) -> "Pool":
    from parpm_workers.pools.backends import Cluster, make_pool
    from parpm_workers.pools.jobserver import JobserverUnreachable, find_jobserver

    workers, cluster = settings.jobs, None
    if settings.scheduler:
        cluster = Cluster(settings.scheduler, settings.tls_ca_file, settings.tls_cert, settings.tls_key)
    try:
        jobserver = find_jobserver(os.environ.get("MAKEFLAGS", ""))
    except JobserverUnreachable as error:
        log_decision(command, f"one worker ({error})")
        workers, jobserver = 1, None
    return make_pool("dask" if cluster else "process", workers, cluster=cluster, jobserver=jobserver)
