"""The classes from which a plugin derives its passes."""

from collections.abc import Sequence
from typing import ClassVar

from parpm.llvm.ir.hierarchy import Function, Module
from parpm.llvm.machine_code import MachineFunction
from parpm.passes.analyses.loops import Loop, Loops
from parpm.passes.python.context import Context
from parpm.plan.declarations import FunctionResult, Pass


class ModulePass(Pass):
    """Runs once, on the whole module, after every function has been through all that precedes it."""

    kind = "module"

    def gate(self, module: Module) -> bool:
        """Whether the pass is to run. If not, its result is None."""
        return True

    def run(self, module: Module, context: Context) -> object:
        """Run the pass. The plain data that it returns is for the passes that require this one."""
        raise NotImplementedError

    _idle_hooks = (gate,)


class PerFunctionPass(Pass):
    """What function and loop passes have in common."""

    optional: ClassVar[bool] = True
    """An optional pass skips `optnone` functions."""

    def initialise(self, module: Module, context: Context) -> object:
        """Runs once, after all that precedes the pass. The plain data that it returns is `context.state`."""
        return None

    def gate(self, function: Function) -> bool:
        """Whether to run on this function."""
        return True

    def finalise(self, module: Module, results: Sequence[FunctionResult], context: Context) -> object:
        """Runs once, before the next pass, with the reports in the order of the module's functions.

        The plain data that it returns is for the passes that require this one.
        """
        return None

    _idle_hooks = (initialise, gate, finalise)


class FunctionPass(PerFunctionPass):
    """Runs on each function that the module defines, on any core."""

    kind = "function"

    def run(self, function: Function, context: Context) -> None:
        raise NotImplementedError


class LoopPass(PerFunctionPass):
    """Runs on each loop, inner loops first, after LLVM's `loop-simplify` and `lcssa`."""

    kind = "loop"
    _implied = (Loops,)

    def run(self, loop: Loop, context: Context) -> None:
        raise NotImplementedError


class MachinePass(Pass):
    """Reads each function's machine code, after register allocation, on any core."""

    kind = "machine"

    def run(self, function: MachineFunction, context: Context) -> None:
        raise NotImplementedError

    def finalise(self, results: Sequence[FunctionResult], context: Context) -> None:
        """Runs once, at the end of the compile, with the reports in the order of the functions' names."""

    _idle_hooks = (finalise,)
