"""Runs a pass group that holds a native plugin's passes, through `opt`."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from parpm.llvm.module import Module
from parpm.passes.opt import OptRun, run_opt
from parpm.passes.run_state import RunState
from parpm.plan.steps import PassGroup
from parpm.support.errors import PassFailed, readable


def run_native_group(state: RunState, group: PassGroup) -> None:
    before = state.module
    state.runs_unwatched_code |= not group.is_vouched_for
    # Not on standard output, where a pass may print.
    with state.under_user_names(), tempfile.TemporaryDirectory(prefix="parpm-") as folder:
        made = Path(folder, "module.bc")
        run = run_in_opt(state, group, before.bitcode(), ["-o", str(made)])
        if run.status:
            raise PassFailed(f"a native plugin's pass failed: {run.failure}")
        state.say(readable(run.output) + run.messages)
        state.module = Module(made.read_bytes(), before.diagnostics, keep_names=state.keep_names)
        state.module.aim_at(before.target)
    if flaw := state.module.flaw_from_passes():
        raise PassFailed(f"a native plugin's pass left invalid IR: {' '.join(flaw.split())[:400]}")


def run_in_opt(state: RunState, group: PassGroup, bitcode: bytes, flags: Sequence[str]) -> OptRun:
    libraries = [state.plugins.native[index] for index in group.libraries if state.plugins]
    return run_opt(group.text, [*state.module.target["flags"], *flags], libraries, bitcode)
