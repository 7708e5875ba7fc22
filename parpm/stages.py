"""The shards of one split module, and the jobs that take them through stages and into the next barrier."""

from pathlib import Path
from typing import Any

import trio

from parpm.dispatch import Dispatcher, Task
from parpm.errors import Diagnostic, ParpmError, readable
from parpm.options import Options
from parpm.pipeline.plan import Step
from parpm_workers.job import Job


class NeedsOnePiece(ParpmError):
    """The shards gave no object. That is a fault in parpm, or else something that it knows it cannot do."""

    def __init__(self, reason: str, *, is_fault: bool) -> None:
        super().__init__(reason)
        self.is_fault = is_fault


class Shards:
    def __init__(self, jobs: Dispatcher, folder: Path, split: dict[str, Any], target: Any, options: Options) -> None:
        """`split` is the result of the barrier that made the shards."""
        shards = split["shards"]
        self._carried = split["carried"]
        self._jobs, self._folder, self._target, self._options = jobs, folder, target, options
        self._waits_for: list[list[int]] = [shard["waits_for"] for shard in shards]
        self._costs: list[int] = [shard["cost"] for shard in shards]
        self._largest = [[readable(name) for name in shard["largest"]] for shard in shards]
        self._last_stage = ""
        self._kept: list[list[bytes]] = []
        self._results: list[dict[str, Any]] = []

    async def fan_out(self, stage: Step, *, generates_code: bool) -> None:
        count = len(self._costs)
        self._jobs.begin(stage["name"], count, barrier=False)
        done = [trio.Event() for _ in range(count)]
        outcomes: dict[int, dict[str, Any] | ParpmError] = {}
        priorities = self._longest_chains()

        async def run(index: int) -> None:
            for other in self._waits_for[index]:
                await done[other].wait()
            async with self._jobs.task(index, priorities[index], self._waits_for[index], self._largest[index]) as task:
                # A failure stops only the shards that need this one, so what is reported never depends on timing.
                failures = (
                    outcomes[other] for other in self._waits_for[index] if isinstance(outcomes[other], ParpmError)
                )
                try:
                    outcomes[index] = next(failures, None) or await self._run_shard(task, stage, generates_code)
                except ParpmError as error:
                    # Inline assembly, say, may be valid only where the whole module would have had it inlined.
                    refused = generates_code and Diagnostic("error", str(error)) in task.diagnostics
                    outcomes[index] = NeedsOnePiece(str(error).partition("\n")[0], is_fault=True) if refused else error
                done[index].set()

        async with trio.open_nursery() as tasks:
            for index in range(count):
                tasks.start_soon(run, index)
        self._results = [_unwrap(outcomes[index]) for index in range(count)]
        self._last_stage = stage["kind"]

    async def decide_late_ipa(self) -> None:
        job = Job("decide", {"workspace": str(self._folder)}, "late IPA", {}, {})
        self._kept = (await self._jobs.barrier("late IPA", job))["kept"]
        self._waits_for = [[] for _ in self._costs]
        self._costs = [result["size"] for result in self._results]

    async def link(self, output: Path) -> None:
        arguments = {"workspace": str(self._folder), "target": self._target}
        linked = await self._jobs.barrier("link", Job("link", arguments, "the link", {}, {"output": str(output)}))
        if linked:
            raise NeedsOnePiece(linked.get("mismatch") or linked["obstacle"], is_fault="mismatch" in linked)

    async def merge(self, steps: list[Step], workspace: Path, output: Path) -> dict[str, Any]:
        """Run the barrier that `steps` starts with. The module is then split into `workspace`, or finished."""
        reports: dict[str, list[Any]] = {}
        for result in self._results:
            for slot, made in result.get("reports", {}).items():
                reports.setdefault(slot, []).extend(made)
        arguments = {
            "previous": str(self._folder),
            "stage": self._last_stage,
            "steps": steps,
            "carried": {**self._carried, "reports": reports},
            "target": self._target,
            "options": self._options.to_data(),
            "workspace": str(workspace),
        }
        name = steps[0]["name"]
        return await self._jobs.barrier(name, Job("merge", arguments, f"barrier '{name}'", {}, {"output": str(output)}))

    async def _run_shard(self, task: Task, stage: Step, generates_code: bool) -> dict[str, Any]:
        index, kind = task.shard, stage["kind"]
        subject = f"stage '{stage['name']}', on the shard with {', '.join(task.functions) or 'only data'}"
        text = {"text": str(self._folder / f"{index}.{kind}.ll")}
        place: dict[str, Any] = {"workspace": str(self._folder), "shard": index}
        # Only where something shows them, because `.str.N` shifts with an edit and would spoil the cache.
        debugging, has_plugin_passes = self._options.debugging, any("runner" in s for s in stage["segments"])
        place["user_names"] = has_plugin_passes or bool(debugging) or any("as_in_opt" in s for s in stage["segments"])
        if kind == "late":
            prepare = Job("resume", {**place, "stage": self._last_stage, "kept": self._kept[index]}, subject, {}, text)
        else:
            prepare = Job("extract", {**place, "stage": kind}, subject, {}, text)
        prepared = await task.run(prepare)

        arguments = {
            "segments": stage["segments"],
            "target": self._target,
            "keep_names": self._options.keeps_names,
            "debugging": debugging,
            "carried": self._carried if has_plugin_passes else None,
            "user_names": prepared["user_names"],
            "imports": prepared["imports"],
            "acyclic_imports": prepared["acyclic_imports"],
            "emission": prepared["emission"] if generates_code else None,
        }
        suffixes = {"object": "o"} if generates_code else {"listing": f"{kind}.listing"}
        if kind == "inliner":
            suffixes["uses"] = "uses"
        writes = {role: str(self._folder / f"{index}.{suffix}") for role, suffix in suffixes.items()}
        return await task.run(Job("optimise", arguments, subject, text, writes, portable=True))

    def _longest_chains(self) -> list[int]:
        """Each shard's cost plus that of the longest chain of shards waiting for it."""
        chains = list(self._costs)
        for index in reversed(range(len(chains))):
            for other in self._waits_for[index]:
                chains[other] = max(chains[other], self._costs[other] + chains[index])
        return chains


def _unwrap(outcome: dict[str, Any] | ParpmError) -> dict[str, Any]:
    if isinstance(outcome, ParpmError):
        raise outcome
    return outcome
