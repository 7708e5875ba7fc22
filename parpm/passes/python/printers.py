"""The passes behind `print<NAME>`, for plugins' analyses."""

from typing import Any, ClassVar

from parpm.llvm.ir.hierarchy import Function, Module
from parpm.passes.python.context import Context
from parpm.passes.python.kinds import FunctionPass, ModulePass
from parpm.plan.declarations import AnalysisClass, Pass
from parpm.plan.standard import PRINTER


class Printer(Pass):
    optional = False
    analysis: ClassVar[AnalysisClass]

    def run(self, unit: Function | Module, context: Context) -> None:
        subject = f"function {unit.name}" if isinstance(unit, Function) else "the module"
        context.print(f"{self.analysis.name} for {subject}: {_shown(context.get(self.analysis))}")


def printer_of(analysis: AnalysisClass) -> type[Pass]:
    kind = FunctionPass if analysis.scope == "function" else ModulePass
    members = {"name": PRINTER + analysis.name, "analysis": analysis, "requires": (analysis,)}
    return type(f"Print{analysis.__name__}", (Printer, kind), members)


def _shown(result: Any) -> object:
    """Return a result as text, without an object's address, which differs from run to run."""
    has_no_text = str(result) == object.__repr__(result)
    return getattr(result, "__dict__", type(result).__name__) if has_no_text else result
