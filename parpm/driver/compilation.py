"""One compile from start to finish, on a pool that the caller owns."""

import os
import shutil
from collections.abc import Sequence
from functools import partial

import trio

from parpm.cache.jobs import JobCache, StoredResult
from parpm.cache.keys import environment_of
from parpm.cache.named_files import NamedFiles
from parpm.cache.store import Store
from parpm.driver.dispatch import DiagnosticsCallback, Dispatcher
from parpm.driver.flow import compile_module
from parpm.driver.jobs import from_data, to_data
from parpm.driver.part_count import count_parts
from parpm.driver.past_compiles import PastStage, past_stages, remember
from parpm.driver.pools import LARGE_INPUT, pool_errors
from parpm.driver.stats import statistics
from parpm.driver.stopping import StoppableLoop
from parpm.driver.trace import chrome_trace
from parpm.driver.variants import toolchain_for, variant_of
from parpm.llvm.lasting_flags import counting
from parpm.options import Options
from parpm.passes.bundle import packed_plugins
from parpm.results import Progress, Result
from parpm.support.diagnostics import Diagnostic, packed, unpacked
from parpm.support.errors import ParpmError
from parpm.support.inputs import Input
from parpm_workers.failures import first_cause
from parpm_workers.pools.pool import Pool, job_directory
from parpm_workers.wire import current_directory


def compile_now(inputs: Sequence[Input], options: Options, pool: Pool, *, cache: bool) -> Result:
    """Compile and wait for the result, for a command that has no event loop."""
    return StoppableLoop().run(partial(compile_inputs, inputs, options, pool, store=Store() if cache else None))


async def compile_inputs(
    inputs: Sequence[Input],
    options: Options,
    pool: Pool,
    *,
    store: Store | None = None,
    verify_cache: bool = False,
    progress: Progress | None = None,
    on_diagnostics: DiagnosticsCallback | None = None,
) -> Result:
    """Compile the inputs as one module. A failure is a `ParpmError` that carries the diagnostics so far."""
    named = NamedFiles(options, job_directory.get())
    toolchain = toolchain_for(inputs, options)
    plugins, cache = await trio.to_thread.run_sync(packed_plugins, options.plugins), None
    if store and not counting(options.llvm_args):
        environment = await trio.to_thread.run_sync(environment_of, store, toolchain.programs, plugins, named)
        cache = JobCache(store, named, environment, verify_cache) if environment else None
    folder, may_travel = pool.scratch / os.urandom(8).hex(), not named.needs_this_machine
    jobs = Dispatcher(
        pool, folder, cache, progress, plugins, on_diagnostics, options.llvm_args, may_travel, variant_of(toolchain)
    )

    async def note(cache: JobCache, stages: list[PastStage], said: list[Diagnostic], *, is_hit: bool) -> None:
        path = os.path.normpath(os.path.join(job_directory.get() or current_directory() or "", inputs[0].name))
        facts = (cache.store, path, cache.environment, options, stages, said, stats["few_shards"])
        await trio.to_thread.run_sync(partial(remember, *facts, is_hit=is_hit))

    key = await cache.result_key([source.data for source in inputs], options) if cache else ""
    if cache and (stored := await cache.result(key)):
        stats = statistics([], jobs.now(), pool.size, stored["few_shards"]) | {"shards": stored["shards"]}
        stats["cache"]["result"] = True
        replayed = [unpacked(*fields) for fields in stored["diagnostics"]]
        await note(cache, from_data(stored["stages"], list[PastStage]), replayed, is_hit=True)
        return Result(stored["output"], replayed, stats, chrome_trace([], stats))

    try:
        jobs.folder.mkdir(parents=True)
        output = await _run(
            inputs, options, jobs, count_parts(inputs, options, toolchain.major, pool.room(), pool.memory_for_jobs())
        )
    except OSError as error:
        raise ParpmError(f"cannot use the temporary folder {pool.scratch}: {error.strerror}") from error
    finally:
        shutil.rmtree(jobs.folder, ignore_errors=True)
    diagnostics, stats = jobs.diagnostics(), statistics(jobs.stages, jobs.now(), pool.size, jobs.few_shards())
    if cache:
        stages, said = past_stages(jobs.stages), list(map(packed, diagnostics))
        if jobs.cacheable:
            result: StoredResult = {
                "output": output,
                "diagnostics": said,
                "shards": stats["shards"],
                "few_shards": stats["few_shards"],
                "stages": to_data(stages),
            }
            await cache.keep_result(key, result)
        await note(cache, stages, diagnostics, is_hit=False)
    return Result(output, diagnostics + jobs.warnings(), stats, chrome_trace(jobs.stages, stats))


async def _run(inputs: Sequence[Input], options: Options, jobs: Dispatcher, parts: int) -> bytes:
    if sum(len(source.data) for source in inputs) > LARGE_INPUT:
        with pool_errors():
            jobs.pool.warm_up(jobs.variant)
    # A copy, so that a file that changes meanwhile cannot end up under another's cache key.
    files = {jobs.folder / f"input{number}": source for number, source in enumerate(inputs)}
    for path, source in files.items():
        await trio.to_thread.run_sync(path.write_bytes, source.data)
    if jobs.plugins:
        jobs.plugins_file.write_bytes(jobs.plugins)
    output = jobs.folder / "output"
    try:
        await compile_module({path: source.name for path, source in files.items()}, options, output, jobs, parts)
    except (ParpmError, ExceptionGroup) as error:
        cause = first_cause(error)
        if isinstance(cause, ParpmError):
            cause = await jobs.explained(cause, options.reproducer_dir)
            cause.diagnostics[:0] = jobs.diagnostics()
        raise cause from None
    return output.read_bytes()
