"""The analyses that come with parpm."""

from parpm.passes.analyses.call_graph import CallGraph
from parpm.passes.analyses.cfg import Cfg
from parpm.passes.analyses.dominators import Dominators
from parpm.passes.analyses.from_llvm import Aliases, BlockFrequencies, PostDominators, ScalarEvolution
from parpm.passes.analyses.loops import Loops
from parpm.passes.analyses.target import TargetInfo
from parpm.plan.declarations import AnalysisClass

CONTROL_FLOW: tuple[AnalysisClass, ...] = (Cfg, Dominators, Loops)
"""What a pass preserves if it adds no block and changes no edge."""

_LLVMS: tuple[AnalysisClass, ...] = (PostDominators, ScalarEvolution, Aliases, BlockFrequencies)
SHIPPED: tuple[AnalysisClass, ...] = (*CONTROL_FLOW, CallGraph, TargetInfo, *_LLVMS)
