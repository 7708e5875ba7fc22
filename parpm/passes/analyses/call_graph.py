"""Which functions call which."""

from dataclasses import dataclass

from parpm.llvm.ir.hierarchy import Function, Module
from parpm.llvm.ir.instructions import Call
from parpm.passes.analyses.keeping import Analyses
from parpm.passes.analyses.kinds import ModuleAnalysis
from parpm.support.graph import postorder


@dataclass(frozen=True)
class Calls:
    callees: dict[Function, list[Function | None]]
    """Each function's callees, one for each call, in order. None stands for an indirect call or inline assembly."""
    callers: dict[Function, list[Function]]
    """Each function's direct callers, listed once."""

    def bottom_up(self) -> list[Function]:
        """Every function, after those that it calls except where they call it back."""
        return postorder(self.callees, lambda function: filter(None, self.callees[function]))


class CallGraph(ModuleAnalysis[Calls]):
    """The direct calls between the module's functions."""

    def compute(self, module: Module, analyses: Analyses, /) -> Calls:
        callees = {
            function: [_callee(call) for call in function.instructions if isinstance(call, Call)]
            for function in module.functions
        }
        callers: dict[Function, list[Function]] = {function: [] for function in callees}
        for function, called in callees.items():
            for callee in filter(None, dict.fromkeys(called)):
                callers[callee].append(function)
        return Calls(callees, callers)


def _callee(call: Call) -> Function | None:
    callee = call.callee
    return callee if isinstance(callee, Function) and callee.value_type is call.signature else None
