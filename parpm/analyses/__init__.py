"""The analyses that come with parpm. LLVM's C API exposes none of its own."""

from parpm.analyses.call_graph import CallGraph
from parpm.analyses.cfg import Cfg
from parpm.analyses.dominators import Dominators
from parpm.analyses.loops import Loops
from parpm.analyses.target import TargetInfo
from parpm.pipeline.analyses import AnalysisClass

CONTROL_FLOW: tuple[AnalysisClass, ...] = (Cfg, Dominators, Loops)
"""What a pass preserves if it adds no block and changes no edge."""

SHIPPED: tuple[AnalysisClass, ...] = (*CONTROL_FLOW, CallGraph, TargetInfo)
