"""The flow of a compile."""

from collections.abc import Mapping
from pathlib import Path

from parpm.cache.jobs import LostEntry
from parpm.driver.dispatch import Dispatcher
from parpm.driver.investigation import report_mismatch
from parpm.driver.walk import Walk
from parpm.options import Options
from parpm.support.diagnostics import OneCoreNotice
from parpm.support.errors import Mismatch, NeedsOnePiece


async def follow_plan(walk: Walk) -> None:
    """Barriers run one at a time, and each stage fans out over the shards that the barrier before it made."""
    shards = await walk.read_in_parts() or await walk.read_whole()
    # A barrier makes no shards if it has finished the module in one piece.
    while shards:
        for stage in walk.stages_before_next_barrier():
            if stage.kind == "late":
                await shards.decide_late_ipa(stage)
            await shards.fan_out(stage, generates_code=walk.is_at_end)
        if walk.is_at_end:
            return await shards.join_and_check(walk.output)
        shards = await walk.merge_and_run_barrier(shards)


async def compile_module(
    inputs: Mapping[Path, str], options: Options, output: Path, jobs: Dispatcher, parts: int
) -> None:
    """`inputs` maps the files to compile as one module to the names by which the user knows them."""
    try:
        await follow_plan(Walk(inputs, options, output, jobs, parts=parts))
    except LostEntry:
        # From now on the cache serves nothing, so this happens once.
        jobs.forget_all()
        await compile_module(inputs, options, output, jobs, parts)
    except NeedsOnePiece as trouble:
        jobs.forget_stage()
        await follow_plan(Walk(inputs, options, output, jobs, whole=True))
        is_fault = isinstance(trouble, Mismatch)
        jobs.cacheable &= not is_fault
        jobs.say(report_mismatch(str(trouble), inputs, options) if is_fault else OneCoreNotice.because(str(trouble)))
