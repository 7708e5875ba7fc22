"""Runs a segment that holds a native plugin's passes, through `opt`."""

from collections.abc import Sequence

from parpm.llvm.module import Module
from parpm.passes.opt import OptRun, run_opt
from parpm.passes.runner import PassFailed, Runner
from parpm.pipeline.plan import Segment


def run_native_segment(runner: Runner, segment: Segment) -> None:
    before = runner.module
    with runner.under_user_names():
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
