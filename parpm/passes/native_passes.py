"""Runs a segment that holds a native plugin's passes, through `opt`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from parpm.llvm.module import Module
from parpm.llvm.symbols import find, rename_all
from parpm.passes.opt import OptRun, run_opt
from parpm.passes.runner import PassFailed, Runner
from parpm.pipeline.plan import Segment


def run_native_segment(runner: Runner, segment: Segment) -> None:
    before = runner.module
    with under_user_names(runner):
        run = run_in_opt(runner, segment, before.bitcode(), [])
        if run.status:
            raise PassFailed(f"a native plugin's pass failed: {run.failure}")
        runner.say(run.messages)
        runner.module = Module(run.output, before.diagnostics, keep_names=runner.keep_names)
        runner.module.aim_at(before.target)
    if flaw := runner.module.flaw():
        raise PassFailed(f"a native plugin's pass left invalid IR: {' '.join(flaw.split())[:400]}")


def run_in_opt(runner: Runner, segment: Segment, bitcode: bytes, flags: Sequence[str]) -> OptRun:
    libraries = [runner.plugins.native[index] for index in segment.get("libraries", ()) if runner.plugins]
    return run_opt(segment["text"], [*runner.module.target["flags"], *flags], libraries, bitcode)


@contextmanager
def under_user_names(runner: Runner) -> Iterator[None]:
    """Give a shard's own functions their names back. Not stand-ins: one named `atoi` would pass for libc's."""
    module = runner.module
    restored = {
        name: original
        for name, original in runner.user_names.items()
        if original and (symbol := find(module, name)) and symbol.is_function and symbol.is_local
        if not find(module, original)
    }
    rename_all(module, restored)
    yield
    rename_all(runner.module, {original: name for name, original in restored.items()})
