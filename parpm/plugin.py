"""All that a plugin imports. docs/pass-reference.md describes it."""

from parpm.analyses import CONTROL_FLOW
from parpm.analyses.call_graph import CallGraph
from parpm.analyses.cfg import Cfg
from parpm.analyses.dominators import Dominators
from parpm.analyses.loops import Loop, Loops
from parpm.analyses.target import TargetInfo
from parpm.llvm.ir.builder import Builder
from parpm.llvm.ir.module import Module
from parpm.llvm.ir.session import ErasedError, IRError
from parpm.llvm.ir.types import Type
from parpm.llvm.ir.values import (
    Argument,
    Block,
    Call,
    Constant,
    Function,
    Global,
    InlineAsm,
    Instruction,
    Phi,
    Value,
    Variable,
)
from parpm.passes.context import Context
from parpm.passes.loop_pass import LoopPass
from parpm.pipeline.analyses import FunctionAnalysis, ImmutableAnalysis, ModuleAnalysis
from parpm.pipeline.analysis_cache import Analyses, AnalysisError
from parpm.pipeline.passes import (
    Capability,
    FunctionPass,
    FunctionResult,
    ModulePass,
    NativePass,
    Needed,
    Point,
)
from parpm.pipeline.pipelines import Pipeline

__all__ = [
    "CONTROL_FLOW",
    "Analyses",
    "AnalysisError",
    "Argument",
    "Block",
    "Builder",
    "Call",
    "CallGraph",
    "Capability",
    "Cfg",
    "Constant",
    "Context",
    "Dominators",
    "ErasedError",
    "Function",
    "FunctionAnalysis",
    "FunctionPass",
    "FunctionResult",
    "Global",
    "IRError",
    "ImmutableAnalysis",
    "InlineAsm",
    "Instruction",
    "Loop",
    "LoopPass",
    "Loops",
    "Module",
    "ModuleAnalysis",
    "ModulePass",
    "NativePass",
    "Needed",
    "Phi",
    "Pipeline",
    "Point",
    "TargetInfo",
    "Type",
    "Value",
    "Variable",
]
