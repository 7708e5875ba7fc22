"""Runs a plan's segments on a whole module or on a shard."""

from collections.abc import Collection, Sequence

from parpm.llvm.module import Module
from parpm.llvm.symbols import defined_functions, find_all, plant_dead_instructions, skipped_by_function_passes
from parpm.pipeline.plan import Segment


def run_on_module(module: Module, segments: Sequence[Segment]) -> None:
    if segments:
        module.run_passes(",".join(segment["text"] for segment in segments))


def run_on_shard(module: Module, segments: Sequence[Segment], imports: Collection[bytes]) -> None:
    """Run the segments on all but `imports`, the functions that other shards have optimised already."""
    imported = find_all(module, imports)
    for segment in segments:
        text = segment.get("shard_text", segment["text"])
        if segment.get("inlines"):
            skipped = set(imported)
            plant_dead_instructions(module, (f for f in defined_functions(module) if f not in skipped))
            module.run_passes(text)
        elif text:
            with skipped_by_function_passes(imported):
                module.run_passes(text)
