"""Runs a plan's segments on a whole module or on a shard."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from itertools import filterfalse, groupby

from msgspec.structs import replace

from parpm.llvm.capi import llvm
from parpm.llvm.flags import name_of
from parpm.llvm.process_state import other_flags
from parpm.llvm.symbols import defined_functions, find_functions, plant_dead_instructions, skipped_by_passes
from parpm.passes.native_passes import run_native_segment
from parpm.passes.own_passes import is_optimised, run_own_passes
from parpm.passes.reproducers import Rerun
from parpm.passes.run_state import RunState
from parpm.passes.watching import watch
from parpm.plan.standard import HOLD, RELEASE
from parpm.plan.steps import Segment, machine_segment

_INLINER_FLAG = re.compile(r"(inline(default|hint|cold)?|locally-hot-callsite)-threshold|inline-deferral")


class Runner(RunState):
    def run_on_module(self, segments: Sequence[Segment]) -> None:
        for in_process, group in groupby(
            _on_ir(segments), lambda segment: segment.runner == "llvm" and not segment.inliner_flags
        ):
            adjacent = list(group)
            fused = [Segment(text=",".join(segment.text for segment in adjacent))] if in_process else adjacent
            for segment in fused:
                self._run(segment, (), ())

    def run_on_shard(self, segments: Sequence[Segment], imports: Collection[bytes], acyclic: Collection[bytes]) -> None:
        """Run the segments on all but `imports`, the functions that other shards have optimised already."""
        for segment in self._with_work(_on_ir(segments)):
            if segment.shard_text is not None:
                segment = replace(segment, text=segment.shard_text, shard_text=None)
            if segment.renumbers:
                for function in defined_functions(self.module):
                    llvm.RenumberBlocks(function.pointer)
            if segment.inlines:
                skipped = set(find_functions(self.module, imports))
                own = (function for function in defined_functions(self.module) if function not in skipped)
                plant_dead_instructions(self.module, filterfalse(is_optimised, own))
                # In a cycle of calls, globals-aa overlooks what an `optnone` function reads and writes.
                self._run(segment, imports, acyclic)
            elif segment.text:
                self._run(segment, imports, imports)

    def _with_work(self, segments: Sequence[Segment]) -> Sequence[Segment]:
        """Less those for the functions that are not held, if there are none."""
        texts = [segment.text for segment in segments]
        if HOLD not in texts or not all(map(is_optimised, defined_functions(self.module))):
            return segments
        return [*segments[: texts.index(HOLD)], *segments[texts.index(RELEASE) + 1 :]]

    def _run(self, segment: Segment, imports: Collection[bytes], skipped: Collection[bytes]) -> None:
        if segment.runner == "own":
            return run_own_passes(self.module, segment.text)
        with self._journalled(segment):
            if segment.slots and self.plugins:
                self.plugins.run_segment(self, segment)
                return
            if any(self.aids) or self.journal:
                watch(self, segment, imports, skipped)
            if segment.runner == "native":
                run_native_segment(self, segment)
            elif segment.inliner_flags:
                others = [flag for flag in self.module.target["flags"] if not _INLINER_FLAG.match(name_of(flag))]
                with other_flags([*others, *segment.inliner_flags]):
                    self.module.run_passes(segment.text)
            elif segment.as_in_opt:
                # LLVM names some values after the symbols that they come from.
                with self.under_user_names():
                    self.module.run_passes(segment.text)
            else:
                with skipped_by_passes(self.module, skipped):
                    self.module.run_passes(segment.text)

    @contextmanager
    def _journalled(self, segment: Segment) -> Iterator[None]:
        if self.journal:
            module, plugins = self.module, self.plugins.packed if self.plugins else None
            state = (self.carried, dict(self.user_names))
            self.journal.begin(Rerun(segment, module.target, self.aids.verify_each, state, plugins, module.text()))
        yield
        if self.journal:
            self.journal.clear()


def _on_ir(segments: Sequence[Segment]) -> Sequence[Segment]:
    return segments[:-1] if machine_segment(segments) else segments
