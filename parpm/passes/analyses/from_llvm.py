"""Offers LLVM's own analyses to Python passes."""

from parpm.llvm.ir.analyses import AliasOracle, Evolutions, Frequencies, PostDominatorTree
from parpm.llvm.ir.hierarchy import Function
from parpm.passes.analyses.keeping import Analyses
from parpm.passes.analyses.kinds import FunctionAnalysis


class PostDominators(FunctionAnalysis[PostDominatorTree]):
    """Which blocks lie on every path from which others to an exit."""

    def compute(self, function: Function, analyses: Analyses, /) -> PostDominatorTree:
        return PostDominatorTree(function)


class ScalarEvolution(FunctionAnalysis[Evolutions]):
    """How values change through loops, their bounds, and trip counts."""

    def compute(self, function: Function, analyses: Analyses, /) -> Evolutions:
        return Evolutions(function)


class Aliases(FunctionAnalysis[AliasOracle]):
    """Which accesses and pointers may overlap."""

    def compute(self, function: Function, analyses: Analyses, /) -> AliasOracle:
        return AliasOracle(function)


class BlockFrequencies(FunctionAnalysis[Frequencies]):
    """How often each block runs."""

    def compute(self, function: Function, analyses: Analyses, /) -> Frequencies:
        return Frequencies(function)
