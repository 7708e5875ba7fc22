"""All that a plugin imports. docs/pass-reference.md describes it."""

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
from parpm.passes.analyses import CONTROL_FLOW
from parpm.passes.analyses.call_graph import CallGraph
from parpm.passes.analyses.cfg import Cfg
from parpm.passes.analyses.dominators import Dominators
from parpm.passes.analyses.keeping import Analyses, AnalysisError
from parpm.passes.analyses.kinds import FunctionAnalysis, ImmutableAnalysis, ModuleAnalysis
from parpm.passes.analyses.loops import Loop, Loops
from parpm.passes.analyses.target import TargetInfo
from parpm.passes.python.context import Context
from parpm.passes.python.kinds import FunctionPass, LoopPass, ModulePass
from parpm.plan.declarations import Capability, FunctionResult, NativePass, Needed, Point
from parpm.plan.pipelines import Pipeline

__all__ = [
    "CONTROL_FLOW", "Analyses", "AnalysisError", "Argument", "Block", "Builder", "Call", "CallGraph", "Capability",
    "Cfg", "Constant", "Context", "Dominators", "ErasedError", "Function", "FunctionAnalysis", "FunctionPass",
    "FunctionResult", "Global", "IRError", "ImmutableAnalysis", "InlineAsm", "Instruction", "Loop", "LoopPass",
    "Loops", "Module", "ModuleAnalysis", "ModulePass", "NativePass", "Needed", "Phi", "Pipeline", "Point",
    "TargetInfo", "Type", "Value", "Variable",
]  # fmt: skip
