"""Runs a plan's segments on a whole module or on a shard."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import groupby
from typing import TYPE_CHECKING, Any, TypedDict

from parpm.errors import Diagnostic, ParpmError
from parpm.llvm.capi import library_function_names
from parpm.llvm.module import Module
from parpm.llvm.symbols import (
    defined_functions,
    find,
    find_all,
    plant_dead_instructions,
    rename_all,
    skipped_by_passes,
)
from parpm.pipeline.plan import Segment

if TYPE_CHECKING:
    from parpm.passes.loading import Plugins
    from parpm.passes.reproducers import Journal


class PassFailed(ParpmError):
    """A pass raised, crashed or broke the IR."""


class Carried(TypedDict):
    """What Python passes take from a barrier into its stage, and from there into the next barrier, by slot."""

    states: dict[str, bytes]
    shared: dict[str, list[bytes]]
    reports: dict[str, list[tuple[bytes, bytes]]]
    """Each report's function and packed value."""
    unexported: list[bytes]
    """The module's symbols that a shard cannot reach by declaring them."""


def nothing_carried() -> Carried:
    return Carried(states={}, shared={}, reports={}, unexported=[])


@dataclass
class Runner:
    module: Module
    """A native pass replaces it."""
    keep_names: bool
    plugins: "Plugins | None" = None
    debugging: Mapping[str, Any] = field(default_factory=dict)
    carried: Carried = field(default_factory=nothing_carried)
    user_names: Mapping[bytes, bytes] = field(default_factory=dict)
    """The names by which the user knows the symbols that are renamed while the module is split."""
    journal: "Journal | None" = None
    timings: dict[str, float] = field(default_factory=dict)
    cacheable: bool = True

    def run_on_module(self, segments: Sequence[Segment]) -> None:
        for in_process, group in groupby(segments, lambda segment: "runner" not in segment):
            adjacent = list(group)
            fused = [Segment(text=",".join(segment["text"] for segment in adjacent))] if in_process else adjacent
            for segment in fused:
                self._run(segment, (), ())

    def run_on_shard(self, segments: Sequence[Segment], imports: Collection[bytes], acyclic: Collection[bytes]) -> None:
        """Run the segments on all but `imports`, the functions that other shards have optimised already."""
        for segment in segments:
            segment = Segment(**segment)
            segment["text"] = segment.pop("shard_text", segment["text"])
            if segment.get("renumbers"):
                from parpm.llvm.ir.bindings import renumber_blocks

                for function in defined_functions(self.module):
                    renumber_blocks(function.pointer)
            if segment.get("inlines"):
                skipped = set(find_all(self.module, imports))
                plant_dead_instructions(self.module, (f for f in defined_functions(self.module) if f not in skipped))
                # In a cycle of calls, globals-aa overlooks what an `optnone` function reads and writes.
                self._run(segment, imports, acyclic)
            elif segment["text"]:
                self._run(segment, imports, imports)

    def outcome(self) -> dict[str, Any]:
        """What belongs in the job's result, besides its own."""
        unseen = self.plugins is not None and self.plugins.imported_unseen_code()
        timed = bool(self.debugging.get("time_passes"))
        entries = {"timings": self.timings, "uncacheable": timed or unseen or not self.cacheable}
        return {key: value for key, value in entries.items() if value}

    @contextmanager
    def under_user_names(self) -> Iterator[None]:
        """Give a shard's symbols their names back. Not a stand-in for a static `atoi`, which would pass for libc's."""
        restored = {
            name: original
            for name, original in self.user_names.items()
            if original and not original.startswith(b"llvm.") and not find(self.module, original)
            if (symbol := find(self.module, name)) and (symbol.is_local or original not in library_function_names())
        }
        rename_all(self.module, restored)
        yield
        rename_all(self.module, {original: name for name, original in restored.items()})

    def say(self, text: str) -> None:
        if text:
            self.module.diagnostics.append(Diagnostic("output", text))

    def add_time(self, name: str, seconds: float) -> None:
        self.timings[name] = self.timings.get(name, 0) + seconds

    def _run(self, segment: Segment, imports: Collection[bytes], skipped: Collection[bytes]) -> None:
        # The imports are deferred, since a plain compile needs none of them.
        with self._journalled(segment):
            if "slots" in segment:
                from parpm.passes.python_passes import run_python_segment

                run_python_segment(self, segment)
                return
            if self.debugging or self.journal:
                from parpm.passes.watching import watch

                watch(self, segment, imports, skipped)
            if segment.get("runner") == "native":
                from parpm.passes.native_passes import run_native_segment

                run_native_segment(self, segment)
            elif segment.get("as_in_opt"):
                # LLVM names some values after the symbols that they come from.
                with self.under_user_names():
                    self.module.run_passes(segment["text"])
            else:
                with skipped_by_passes(self.module, skipped):
                    self.module.run_passes(segment["text"])

    @contextmanager
    def _journalled(self, segment: Segment) -> Iterator[None]:
        if self.journal:
            self.journal.begin(self, segment)
        yield
        if self.journal:
            self.journal.clear()
