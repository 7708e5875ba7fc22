"""The shards of one split module, and the jobs that take them through stages and into the next barrier."""

from collections.abc import Sequence

import trio
from msgspec.structs import replace

from parpm.cache.claims import Claimed
from parpm.cache.jobs import Source
from parpm.driver.dispatch import Dispatcher, Files, Task
from parpm.driver.jobs import (
    Conclude,
    Decide,
    Describe,
    Extract,
    Link,
    Locate,
    Optimise,
    Optimised,
    Prepared,
    Resumption,
    Split,
    Value,
)
from parpm.llvm.flags import Target, name_of
from parpm.options import Options
from parpm.passes.plugin_state import PluginState, empty_plugin_state
from parpm.plan.steps import PassGroup, Step, has_plugin_passes, machine_group
from parpm.support.diagnostics import Diagnostic
from parpm.support.errors import Mismatch, ParpmError, readable


class Shards:
    def __init__(
        self,
        jobs: Dispatcher,
        workspace: str,
        split: Split,
        stages: Sequence[Step],
        target: Target,
        options: Options,
    ) -> None:
        """`stages` are those up to the next barrier."""
        self._jobs, self.workspace, shards = jobs, workspace, split.shards
        self._plugin_state, self._target = split.plugin_state, target
        self._keeps_names, self._debug_options = options.keeps_names, options.debug_options
        self._shows_names = _shows_names(stages, target, options)
        self._waits_for = [shard.waits_for for shard in shards]
        self._costs = [shard.cost for shard in shards]
        self._largest = [list(map(readable, shard.largest)) for shard in shards]
        self.last_stage = ""
        self._has_stubs = split.has_stubs
        self._on_machine_code: PassGroup | None = None
        self._for_late_stage: dict[int, Prepared] = {}
        self._resumptions: list[Resumption] = []
        self._results: list[Optimised] = []

    async def fan_out(self, stage: Step, *, generates_code: bool) -> None:
        count = len(self._costs)
        self._jobs.begin(stage.name, count, barrier=False)
        done = [trio.Event() for _ in range(count)]
        outcomes: dict[int, Optimised | ParpmError] = {}
        failure_to_describe: ParpmError | None = None
        priorities = self._longest_chains()

        async def run(index: int) -> None:
            for other in self._waits_for[index]:
                await done[other].wait()
            while index not in outcomes:
                try:
                    await take_turn(index)
                except Claimed as claimed:
                    # Without a turn, so that other shards run meanwhile.
                    assert self._jobs.cache
                    await self._jobs.cache.wait_for(claimed)

        async def take_turn(index: int) -> None:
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
                    outcomes[index] = Mismatch(str(error).partition("\n")[0]) if refused else error
                done[index].set()

        async def describe() -> None:
            nonlocal failure_to_describe
            async with self._jobs.task(count, max(priorities) + 1, is_shard=False) as task:
                try:
                    await task.run(Describe(self.workspace, self._target), "the debug information")
                except ParpmError as error:
                    failure_to_describe = error

        async with trio.open_nursery() as tasks:
            # Beside the first stage, whose shards wait for each other and so leave workers idle.
            if self._has_stubs and not self.last_stage:
                tasks.start_soon(describe)
            for index in range(count):
                tasks.start_soon(run, index)
        self._results = [unwrap(outcomes[index]) for index in range(count)]
        if failure_to_describe:
            raise failure_to_describe
        self.last_stage, self._on_machine_code = stage.kind, machine_group(stage.groups)

    async def decide_late_ipa(self, stage: Step) -> None:
        # A plugin's pass may add to a function what its callers in other shards would then not expect.
        job = Decide(self.workspace, hands_on_attributes=not has_plugin_passes(stage))
        self._resumptions = await self._jobs.barrier("late IPA", job, "late IPA")
        self._waits_for = [[] for _ in self._costs]
        self._costs = [result.size for result in self._results]

    async def join_and_check(self, output: str) -> None:
        await self._jobs.barrier("link", Link(self.workspace, self._target, output), "the link")
        if self._on_machine_code:
            job = Conclude(self._on_machine_code, self.plugin_state(), self._target)
            await self._jobs.barrier("machine passes", job, "the passes on machine code")

    def plugin_state(self) -> PluginState:
        """The plugins' state with the last stage's reports, in the order of the shards."""
        reports: dict[str, list[tuple[bytes, bytes]]] = {}
        for result in self._results:
            for slot, made in result.reports.items():
                reports.setdefault(slot, []).extend(made)
        return {**self._plugin_state, "reports": reports}

    async def _run_shard(self, task: Task, stage: Step, generates_code: bool) -> Optimised:
        index, kind = task.shard, stage.kind
        subject = f"stage '{stage.name}', on the shard with {', '.join(task.functions) or 'only data'}"
        reads = self._files(index, module="bc" if kind == "late" else f"{kind}.ll")
        if kind == "late":
            prepared, resumption = self._for_late_stage[index], self._resumptions[index]
            source = await self._resumed(reads["module"])
        else:
            (prepared, source), resumption = await self._extracted(task, subject, reads), None
            self._for_late_stage[index] = replace(prepared, kept=[], imports=[], acyclic_imports=[], exporting=None)

        writes = self._outputs(index, kind, prepared, generates_code)
        plugin_state = self._plugin_state if has_plugin_passes(stage) else empty_plugin_state()
        settings = (self._target, self._keeps_names, self._debug_options, plugin_state)
        optimised = await task.run(
            Optimise(stage.groups, *settings, prepared, resumption), subject, reads, writes, source
        )
        if self._has_stubs and (said := task.diagnostics):
            located = await task.run(Locate(self.workspace, [each.message for each in said]), subject)
            task.diagnostics = [each._replace(message=text) for each, text in zip(said, located, strict=True)]
        return optimised

    async def _resumed(self, bitcode: str) -> Source | None:
        cache = self._jobs.cache
        return Source(await cache.digest_of(bitcode), needs=[bitcode]) if cache else None

    async def _extracted(self, task: Task, subject: str, text: Files) -> tuple[Prepared, Source | None]:
        """Prepares the shard. With a cache, its text is put off until it has missed."""
        index, cache = task.shard, self._jobs.cache
        job = Extract(self.workspace, index, self._shows_names, wants_key=cache is not None)
        extraction = await task.run(job, subject, writes={} if cache else text)
        notes = self._files(index, ingredients="ingredients")

        async def write_text() -> str:
            return (await task.run(job, subject, writes={**text, **notes})).key

        needs = [self._files(other, text="offered")["text"] for other in extraction.exporters]
        return extraction.prepared, Source(extraction.key, needs, write_text, notes["ingredients"]) if cache else None

    def _outputs(self, index: int, kind: str, prepared: Prepared, generates_code: bool) -> dict[str, str]:
        if generates_code:
            return self._files(index, object="o") | (self._files(index, dwarf="dwarf") if self._has_stubs else {})
        if kind != "inliner":
            return self._files(index, listing=f"{kind}.listing")
        offers = self._files(index, exports="exports", offered="offered") if prepared.exporting else {}
        return self._files(index, bitcode="bc", uses="uses") | offers

    def _files(self, index: int, **suffixes: str) -> dict[str, str]:
        return {role: f"{self.workspace}/{index}.{suffix}" for role, suffix in suffixes.items()}

    def _longest_chains(self) -> list[int]:
        """Each shard's cost plus that of the longest chain of shards waiting for it."""
        chains = list(self._costs)
        for index in reversed(range(len(chains))):
            for other in self._waits_for[index]:
                chains[other] = max(chains[other], self._costs[other] + chains[index])
        return chains


def _shows_names(stages: Sequence[Step], target: Target, options: Options) -> bool:
    """Jobs get the user's names only then, because `.str.N` shifts with an edit and would spoil the cache."""
    as_in_opt = any(group.as_in_opt for stage in stages for group in stage.groups)
    has_remarks = any(name_of(flag).startswith("pass-remarks") for flag in target["flags"])
    return as_in_opt or has_remarks or options.debug_options.is_any_on or any(map(has_plugin_passes, stages))


def unwrap(outcome: Value | ParpmError) -> Value:
    if isinstance(outcome, ParpmError):
        raise outcome
    return outcome
