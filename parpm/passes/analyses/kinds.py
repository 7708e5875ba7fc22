"""The classes from which analyses derive."""

from parpm.llvm.ir.hierarchy import Function, Module
from parpm.passes.analyses.keeping import Analyses
from parpm.plan.declarations import Analysis, Result


class FunctionAnalysis(Analysis[Result]):
    """A fact about one function's body."""

    scope = "function"

    def compute(self, function: Function, analyses: Analyses, /) -> Result:
        raise NotImplementedError


class ModuleAnalysis(Analysis[Result]):
    """A fact about the whole module, which only code that runs in a barrier can ask for."""

    scope = "module"

    def compute(self, module: Module, analyses: Analyses, /) -> Result:
        raise NotImplementedError


class ImmutableAnalysis(Analysis[Result]):
    """Plain data that no pass can change, such as facts about the target."""

    scope = "immutable"

    def compute(self, module: Module, analyses: Analyses, /) -> Result:
        raise NotImplementedError
