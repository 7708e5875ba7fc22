"""Facts about the machine that the module is compiled for."""

from typing import NamedTuple

from parpm.llvm.ir.hierarchy import Module
from parpm.passes.analyses.keeping import Analyses
from parpm.passes.analyses.kinds import ImmutableAnalysis


class Target(NamedTuple):
    triple: str
    architecture: str
    data_layout: str
    pointer_size: int
    is_little_endian: bool


class TargetInfo(ImmutableAnalysis[Target]):
    """The triple, the data layout, the size of a pointer and the byte order."""

    def compute(self, module: Module, analyses: Analyses, /) -> Target:
        architecture = module.triple.partition("-")[0]
        return Target(module.triple, architecture, module.data_layout, module.type("ptr").size, module.is_little_endian)
