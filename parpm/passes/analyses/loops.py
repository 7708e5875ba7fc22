"""A function's natural loops, and how they nest."""

from dataclasses import dataclass, field

from parpm.llvm.ir.hierarchy import Block, Function
from parpm.passes.analyses.cfg import Cfg, Graph
from parpm.passes.analyses.dominators import Dominators
from parpm.passes.analyses.keeping import Analyses
from parpm.passes.analyses.kinds import FunctionAnalysis
from parpm.support.graph import postorder


@dataclass
class Loop:
    header: Block
    blocks: list[Block]
    """The loop's blocks, including those of inner loops, in reverse postorder."""
    latches: list[Block]
    """The blocks inside that branch to the header."""
    exits: list[Block]
    """The blocks outside that the loop branches to."""
    preheader: Block | None
    """The header's only predecessor outside, if that leads nowhere else."""
    parent: "Loop | None" = field(compare=False, repr=False)
    children: list["Loop"] = field(default_factory=list, repr=False)

    @property
    def function(self) -> Function:
        return self.header.function

    @property
    def depth(self) -> int:
        """The depth of nesting, which is 1 for an outermost loop."""
        return 1 + self.parent.depth if self.parent else 1

    def __contains__(self, block: Block) -> bool:
        return block in self.blocks

    def __hash__(self) -> int:
        return hash(self.header)


@dataclass(frozen=True)
class LoopForest:
    outermost: list[Loop]
    _innermost: dict[Block, Loop] = field(compare=False, repr=False)

    def loop_of(self, block: Block) -> Loop | None:
        """The innermost loop that holds the block."""
        return self._innermost.get(block)

    def innermost_first(self) -> list[Loop]:
        """Every loop, each after those inside it."""
        return postorder(self.outermost, lambda loop: loop.children)


class Loops(FunctionAnalysis[LoopForest]):
    """The loops with a single entry. As in LLVM, a cycle with several entries is no loop."""

    requires = (Cfg, Dominators)

    def compute(self, function: Function, analyses: Analyses, /) -> LoopForest:
        graph, tree = analyses.get(Cfg), analyses.get(Dominators)
        position = {block: index for index, block in enumerate(graph.reverse_postorder)}
        forest = LoopForest([], {})
        # Outer headers come first, so an inner loop overwrites its blocks' entries.
        for header in graph.reverse_postorder:
            sources = [block for block in dict.fromkeys(graph.predecessors[header]) if block in position]
            if latches := [block for block in sources if tree.dominates(header, block)]:
                loop = _loop(graph, position, header, latches, forest.loop_of(header))
                (loop.parent.children if loop.parent else forest.outermost).append(loop)
                forest._innermost.update(dict.fromkeys(loop.blocks, loop))
        return forest


def _loop(graph: Graph, position: dict[Block, int], header: Block, latches: list[Block], parent: Loop | None) -> Loop:
    def earlier(block: Block) -> list[Block]:
        return [] if block is header else [other for other in graph.predecessors[block] if other in position]

    inside = {header, *postorder(latches, earlier)}
    blocks = sorted(inside, key=position.__getitem__)
    exits = dict.fromkeys(target for block in blocks for target in graph.successors[block] if target not in inside)
    outside = [block for block in graph.predecessors[header] if block not in inside]
    preheader = outside[0] if len(outside) == 1 and graph.successors[outside[0]] == [header] else None
    return Loop(header, blocks, latches, list(exits), preheader, parent)
