"""A function's control-flow graph."""

from dataclasses import dataclass

from parpm.llvm.ir.hierarchy import Block, Function
from parpm.passes.analyses.keeping import Analyses
from parpm.passes.analyses.kinds import FunctionAnalysis
from parpm.support.graph import postorder


@dataclass(frozen=True)
class Graph:
    successors: dict[Block, list[Block]]
    predecessors: dict[Block, list[Block]]
    """`successors` and `predecessors` have one entry for each edge, and cover unreachable blocks too."""
    reverse_postorder: list[Block]
    """The reachable blocks, from the entry."""


class Cfg(FunctionAnalysis[Graph]):
    """Each block's successors and predecessors."""

    def compute(self, function: Function, analyses: Analyses, /) -> Graph:
        successors = {block: block.successors for block in function.blocks}
        predecessors: dict[Block, list[Block]] = {block: [] for block in successors}
        for block, targets in successors.items():
            for target in targets:
                predecessors[target].append(block)
        return Graph(successors, predecessors, postorder([function.entry], successors.__getitem__)[::-1])
