"""A compile's place in its plan, and the barriers that see the whole module."""

from collections.abc import Iterator, Mapping
from itertools import takewhile
from pathlib import Path

import trio

from parpm.driver.dispatch import Dispatcher
from parpm.driver.jobs import LayOut, Merge, Open, OpenedPart, OpenPart, Split
from parpm.driver.stages import Shards, unwrap
from parpm.driver.stats import WHOLE_MODULE
from parpm.options import Options
from parpm.plan.steps import EARLY_PASSES, SUMMARY_IPA, Step
from parpm.support import logs
from parpm.support.errors import NeedsOnePart, NeedsOnePiece, ParpmError
from parpm.support.settings import setting


class Walk:
    """Takes one compile through the steps of its plan. With `whole`, the first barrier runs them all."""

    def __init__(
        self,
        inputs: Mapping[Path, str],
        options: Options,
        output: Path,
        jobs: Dispatcher,
        *,
        parts: int = 0,
        whole: bool = False,
    ) -> None:
        self._inputs = {str(path): name for path, name in inputs.items()}
        self._options, self.output, self._jobs, self._whole = options, str(output), jobs, whole
        self._parts, self._subject = parts, f"the first passes over {next(iter(inputs.values()))}"
        self._steps: list[Step] = []
        """The steps that have not started."""
        self._fault: ParpmError | None = None

    @property
    def is_at_end(self) -> bool:
        return not self._steps

    def stages_before_next_barrier(self) -> Iterator[Step]:
        while self._steps and self._steps[0].kind != "barrier":
            yield self._steps.pop(0)

    async def read_in_parts(self) -> Shards | None:
        """The first shards, or None if one worker must read the module.

        That worker also words any error, so that the message does not depend on the number of parts.
        """
        if not self._parts:
            return None
        workspace = next(self._jobs.workspaces)
        try:
            first, *_ = parts = await self._open_parts(workspace)
            size = sum(part.instructions for part in parts)
            job = LayOut(workspace, len(parts), size, first.plugin_state, first.target, self._options)
            split = await self._jobs.barrier(SUMMARY_IPA, job, "the summaries")
        except (NeedsOnePart, NeedsOnePiece) as error:
            logs.info("read_whole", because=str(error))
            self._jobs.forget_all()
            return None
        for part in range(1, len(parts)):
            Path(workspace, f"{part}.part").unlink()
        self._steps, self._target = first.steps[1:], first.target
        return self._shards(workspace, split)

    async def read_whole(self) -> Shards | None:
        job = Open(self._inputs, self._options, self._whole, next(self._jobs.workspaces), self.output)
        opened = await self._jobs.barrier("read input", job, self._subject)
        if self._fault and setting("strict"):
            raise ParpmError(f"a part failed although the whole module is sound: {self._fault}")
        (barrier, *self._steps), self._target = opened.steps, opened.target
        self._jobs.stages[-1].name = barrier.name if opened.split else WHOLE_MODULE
        return self._shards(job.workspace, opened.split)

    async def merge_and_run_barrier(self, shards: Shards) -> Shards | None:
        previous = (shards.workspace, shards.last_stage, self._steps, shards.plugin_state())
        job = Merge(*previous, self._target, self._options, next(self._jobs.workspaces), self.output)
        name, self._steps = self._steps[0].name, self._steps[1:]
        return self._shards(job.workspace, await self._jobs.barrier(name, job, f"barrier '{name}'"))

    def _shards(self, workspace: str, split: Split | None) -> Shards | None:
        stages = list(takewhile(lambda step: step.kind != "barrier", self._steps))
        return Shards(self._jobs, workspace, split, stages, self._target, self._options) if split else None

    async def _open_parts(self, workspace: str) -> list[OpenedPart]:
        outcomes: dict[int, OpenedPart | ParpmError] = {}

        async def open_part(part: int) -> None:
            async with self._jobs.task(part) as task:
                job = OpenPart(next(iter(self._inputs)), self._options, workspace, part, self._parts)
                try:
                    outcomes[part] = await task.run(job, self._subject)
                except (NeedsOnePart, NeedsOnePiece) as error:
                    outcomes[part] = error
                except ParpmError as error:
                    outcomes[part], self._fault = NeedsOnePart(str(error)), error

        self._jobs.begin(EARLY_PASSES, self._parts, barrier=False)
        async with trio.open_nursery() as tasks:
            for part in range(self._parts):
                tasks.start_soon(open_part, part)
        return [unwrap(outcomes[part]) for part in range(self._parts)]
