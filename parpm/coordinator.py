"""Walks a module's plan: barriers one at a time, and each stage fanned out over its shards."""

from collections.abc import Mapping
from itertools import count, takewhile
from pathlib import Path
from typing import Any

import trio

from parpm.dispatch import Dispatcher
from parpm.errors import serial_notice
from parpm.mismatches import report_mismatch
from parpm.options import Options
from parpm.pipeline.plan import Step
from parpm.stages import NeedsOnePiece, Shards
from parpm.stats import WHOLE_MODULE
from parpm_workers.job import Job


async def compile_module(inputs: Mapping[Path, str], options: Options, output: Path, jobs: Dispatcher) -> None:
    """`inputs` maps the files to compile as one module to the names by which the user knows them."""
    try:
        await _walk(inputs, options, output, jobs, whole=False)
    except NeedsOnePiece as trouble:
        jobs.forget_stage()
        await _walk(inputs, options, output, jobs, whole=True)
        if trouble.is_fault:
            jobs.cacheable = False
        jobs.say(report_mismatch(str(trouble), inputs, options) if trouble.is_fault else serial_notice(str(trouble)))


async def _walk(inputs: Mapping[Path, str], options: Options, output: Path, jobs: Dispatcher, *, whole: bool) -> None:
    workspaces = (jobs.folder / f"split{number}" for number in count())
    workspace, writes, names = next(workspaces), {"output": str(output)}, list(inputs.values())

    arguments = {"names": names, "options": options.to_data(), "workspace": str(workspace), "whole": whole}
    reads = {str(number): str(path) for number, path in enumerate(inputs)}
    opened = await jobs.barrier(
        "read input", Job("open", arguments, f"the first passes over {names[0]}", reads, writes)
    )
    steps: list[Step] = opened["steps"]
    jobs.stages[-1].name = steps[0]["name"] if _is_split(opened) else WHOLE_MODULE

    split = opened
    while _is_split(split):
        if "parts" in split:
            split |= await _lay_out(jobs, workspace, split["parts"])
        shards = Shards(jobs, workspace, split, opened["target"], options)
        stages = list(takewhile(lambda step: step["kind"] != "barrier", steps[1:]))
        steps = steps[1 + len(stages) :]
        for stage in stages:
            if stage["kind"] == "late":
                await shards.decide_late_ipa()
            await shards.fan_out(stage, generates_code=not steps and stage is stages[-1])
        if not steps:
            await shards.link(output)
            return
        workspace = next(workspaces)
        split = await shards.merge(steps, workspace, output)


def _is_split(barrier: dict[str, Any]) -> bool:
    return "parts" in barrier or bool(barrier["shards"])


async def _lay_out(jobs: Dispatcher, workspace: Path, parts: int) -> dict[str, Any]:
    """Find the shards of a module that is too large for its barrier to summarise alone."""
    arguments = {"workspace": str(workspace), "parts": parts}

    async def survey(part: int) -> None:
        async with jobs.task(part) as task:
            await task.run(Job("survey", {**arguments, "part": part}, "the summaries", {}, {}))

    jobs.begin("summaries", parts, barrier=False)
    async with trio.open_nursery() as tasks:
        for part in range(parts):
            tasks.start_soon(survey, part)
    return await jobs.barrier("partition", Job("lay out", arguments, "the partition", {}, {}))
