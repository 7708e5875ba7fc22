"""The class from which loop passes derive. Unlike the other kinds of pass, it rests on an analysis."""

from parpm.analyses.loops import Loop, Loops
from parpm.passes.context import Context
from parpm.pipeline.passes import PerFunctionPass


class LoopPass(PerFunctionPass):
    """Runs on each loop, inner loops first, after LLVM's `loop-simplify` and `lcssa`."""

    kind = "loop"
    _implied = (Loops,)

    def run(self, loop: Loop, context: Context) -> None:
        raise NotImplementedError
