"""A compile's place in its plan, and the barriers that see the whole module."""

from collections.abc import Iterator, Mapping
from itertools import count
from pathlib import Path

import trio

from parpm.driver.dispatch import Dispatcher
from parpm.driver.jobs import LayOut, Merge, Open, Outline, Split, Survey
from parpm.driver.stages import Shards
from parpm.driver.stats import WHOLE_MODULE
from parpm.options import Options
from parpm.plan.steps import Step


class Walk:
    """With `whole`, the first barrier runs the entire plan."""

    def __init__(
        self, inputs: Mapping[Path, str], options: Options, output: Path, jobs: Dispatcher, *, whole: bool = False
    ) -> None:
        self._inputs = {str(path): name for path, name in inputs.items()}
        self._options, self.output, self._jobs, self._whole = options, str(output), jobs, whole
        self._workspaces = (str(jobs.folder / f"split{number}") for number in count())
        self._steps: list[Step] = []
        """Those that have not started."""

    @property
    def is_at_end(self) -> bool:
        return not self._steps

    def stages_before_next_barrier(self) -> Iterator[Step]:
        while self._steps and self._steps[0]["kind"] != "barrier":
            yield self._steps.pop(0)

    async def read_input_and_run_first_barrier(self) -> Shards | None:
        job = Open(self._inputs, self._options, self._whole, next(self._workspaces), self.output)
        subject = f"the first passes over {next(iter(self._inputs.values()))}"
        opened = await self._jobs.barrier("read input", job, subject)
        (barrier, *self._steps), self._target = opened.steps, opened.target
        self._jobs.stages[-1].name = barrier["name"] if opened.split else WHOLE_MODULE
        return await self._shards(job.workspace, opened.split)

    async def merge_and_run_barrier(self, shards: Shards) -> Shards | None:
        previous = (shards.workspace, shards.last_stage, self._steps, shards.carried_out())
        job = Merge(*previous, self._target, self._options, next(self._workspaces), self.output)
        name, self._steps = self._steps[0]["name"], self._steps[1:]
        return await self._shards(job.workspace, await self._jobs.barrier(name, job, f"barrier '{name}'"))

    async def _shards(self, workspace: str, split: Split | None) -> Shards | None:
        if split is None:
            return None
        outlines = split.shards or await self._lay_out(workspace, split.parts)
        return Shards(self._jobs, workspace, outlines, split.carried, self._target, self._options)

    async def _lay_out(self, workspace: str, parts: int) -> list[Outline]:
        async def survey(part: int) -> None:
            async with self._jobs.task(part) as task:
                await task.run(Survey(workspace, part, parts), "the summaries")

        self._jobs.begin("summaries", parts, barrier=False)
        async with trio.open_nursery() as tasks:
            for part in range(parts):
                tasks.start_soon(survey, part)
        return await self._jobs.barrier("partition", LayOut(workspace, parts), "the partition")
