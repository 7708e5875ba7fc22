"""The analyses that come with parpm. LLVM's C API exposes none of its own."""

from parpm.passes.analyses.call_graph import CallGraph
from parpm.passes.analyses.cfg import Cfg
from parpm.passes.analyses.dominators import Dominators
from parpm.passes.analyses.loops import Loops
from parpm.passes.analyses.target import TargetInfo
from parpm.plan.declarations import AnalysisClass

CONTROL_FLOW: tuple[AnalysisClass, ...] = (Cfg, Dominators, Loops)
"""What a pass preserves if it adds no block and changes no edge."""

SHIPPED: tuple[AnalysisClass, ...] = (*CONTROL_FLOW, CallGraph, TargetInfo)
