"""Walks a module's plan: barriers one at a time, and each stage fanned out over its shards."""

from collections.abc import Mapping
from itertools import count, takewhile
from pathlib import Path

from parpm.dispatch import Dispatcher
from parpm.options import Options
from parpm.pipeline.plan import Step
from parpm.stages import Shards
from parpm_workers.job import Job


async def compile_module(inputs: Mapping[Path, str], options: Options, output: Path, jobs: Dispatcher) -> None:
    """`inputs` maps the files to compile as one module to the names by which the user knows them."""
    workspaces = (jobs.folder / f"split{number}" for number in count())
    workspace, writes, names = next(workspaces), {"output": str(output)}, list(inputs.values())

    arguments = {"names": names, "options": options.to_data(), "workspace": str(workspace)}
    reads = {str(number): str(path) for number, path in enumerate(inputs)}
    opened = await jobs.barrier(
        "read input", Job("open", arguments, f"the first passes over {names[0]}", reads, writes)
    )
    steps: list[Step] = opened["steps"]
    jobs.stages[-1].name = steps[0]["name"] if opened["shards"] else "whole module"

    split = opened
    while split["shards"]:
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
