"""All that a plugin imports. docs/pass-reference.md describes it."""

from parpm.llvm.ir.builder import Builder
from parpm.llvm.ir.hierarchy import Argument, Block, Function, Global, Instruction, Module, Variable
from parpm.llvm.ir.instructions import Call, Phi, Switch
from parpm.llvm.ir.metadata import Location, Metadata
from parpm.llvm.ir.session import ErasedError, IRError
from parpm.llvm.ir.types import Type
from parpm.llvm.ir.values import Constant, InlineAsm, Value
from parpm.llvm.machine_code import MachineFunction, MachineInstruction
from parpm.passes.analyses import CONTROL_FLOW
from parpm.passes.analyses.call_graph import CallGraph
from parpm.passes.analyses.cfg import Cfg
from parpm.passes.analyses.dominators import Dominators
from parpm.passes.analyses.from_llvm import Aliases, BlockFrequencies, PostDominators, ScalarEvolution
from parpm.passes.analyses.keeping import Analyses, AnalysisError
from parpm.passes.analyses.kinds import FunctionAnalysis, ImmutableAnalysis, ModuleAnalysis
from parpm.passes.analyses.loops import Loop, Loops
from parpm.passes.analyses.target import TargetInfo
from parpm.passes.python.context import Context
from parpm.passes.python.kinds import FunctionPass, LoopPass, MachinePass, ModulePass
from parpm.plan.declarations import Capability, FunctionResult, NativePass, Needed, Point
from parpm.plan.pipelines import Pipeline

__all__ = [
    "CONTROL_FLOW", "Aliases", "Analyses", "AnalysisError", "Argument", "Block", "BlockFrequencies", "Builder",
    "Call", "CallGraph", "Capability", "Cfg", "Constant", "Context", "Dominators", "ErasedError", "Function",
    "FunctionAnalysis", "FunctionPass", "FunctionResult", "Global", "IRError", "ImmutableAnalysis", "InlineAsm",
    "Instruction", "Location", "Loop", "LoopPass", "Loops", "MachineFunction", "MachineInstruction", "MachinePass",
    "Metadata", "Module", "ModuleAnalysis", "ModulePass", "NativePass", "Needed", "Phi", "Pipeline", "Point",
    "PostDominators", "ScalarEvolution", "Switch", "TargetInfo", "Type", "Value", "Variable",
]  # fmt: skip
