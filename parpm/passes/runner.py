"""Runs a plan's pass groups on a whole module or on a shard."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from itertools import filterfalse, groupby

from msgspec.structs import replace

from parpm.llvm.flags import name_of
from parpm.llvm.process_state import other_flags
from parpm.llvm.symbols import defined_functions, find_functions, plant_dead_instructions, skipped_by_passes
from parpm.passes.native_passes import run_native_group
from parpm.passes.own_passes import is_optimised, run_own_passes
from parpm.passes.reproducers import Rerun
from parpm.passes.run_state import RunState
from parpm.passes.watching import watch
from parpm.plan.standard import HOLD, RELEASE
from parpm.plan.steps import PassGroup, machine_group

_INLINER_FLAG = re.compile(r"(inline(default|hint|cold)?|locally-hot-callsite)-threshold|inline-deferral")


class Runner(RunState):
    def run_on_module(self, groups: Sequence[PassGroup]) -> None:
        for in_process, run in groupby(
            _on_ir(groups), lambda group: group.runner == "llvm" and not group.inliner_flags
        ):
            adjacent = list(run)
            fused = [PassGroup(text=",".join(group.text for group in adjacent))] if in_process else adjacent
            for group in fused:
                self._run(group, (), ())

    def run_on_shard(self, groups: Sequence[PassGroup], imports: Collection[bytes], acyclic: Collection[bytes]) -> None:
        """Run the pass groups on all but `imports`, the functions that other shards have optimised already."""
        for group in self._with_work(_on_ir(groups)):
            if group.shard_text is not None:
                group = replace(group, text=group.shard_text, shard_text=None)
            if group.renumbers:
                for function in defined_functions(self.module):
                    function.renumber_blocks()
            if group.inlines:
                skipped = set(find_functions(self.module, imports))
                own = (function for function in defined_functions(self.module) if function not in skipped)
                plant_dead_instructions(self.module, filterfalse(is_optimised, own))
                # In a cycle of calls, globals-aa overlooks what an `optnone` function reads and writes.
                self._run(group, imports, acyclic)
            elif group.text:
                self._run(group, imports, imports)

    def _with_work(self, groups: Sequence[PassGroup]) -> Sequence[PassGroup]:
        """Drop the groups between `HOLD` and `RELEASE` if every function would be held."""
        texts = [group.text for group in groups]
        if HOLD not in texts or not all(map(is_optimised, defined_functions(self.module))):
            return groups
        return [*groups[: texts.index(HOLD)], *groups[texts.index(RELEASE) + 1 :]]

    def _run(self, group: PassGroup, imports: Collection[bytes], skipped: Collection[bytes]) -> None:
        if group.runner == "own":
            return run_own_passes(self.module, group.text)
        with self._journalled(group):
            if group.slots and self.plugins:
                self.plugins.run_group(self, group)
                return
            if any(self.debug_options) or self.journal:
                watch(self, group, imports, skipped)
            if group.runner == "native":
                run_native_group(self, group)
            elif group.inliner_flags:
                others = [flag for flag in self.module.target["flags"] if not _INLINER_FLAG.match(name_of(flag))]
                with other_flags([*others, *group.inliner_flags]):
                    self.module.run_passes(group.text)
            elif group.as_in_opt:
                # LLVM names some values after the symbols that they come from.
                with self.under_user_names():
                    self.module.run_passes(group.text)
            else:
                with skipped_by_passes(self.module, skipped):
                    self.module.run_passes(group.text)

    @contextmanager
    def _journalled(self, group: PassGroup) -> Iterator[None]:
        if self.journal:
            module, plugins = self.module, self.plugins.packed if self.plugins else None
            state = (self.plugin_state, dict(self.user_names))
            self.journal.begin(
                Rerun(group, module.target, self.debug_options.verify_each, state, plugins, module.text())
            )
        yield
        if self.journal:
            self.journal.clear()


def _on_ir(groups: Sequence[PassGroup]) -> Sequence[PassGroup]:
    return groups[:-1] if machine_group(groups) else groups
