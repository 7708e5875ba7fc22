"""A function's dominator tree, by the iterative algorithm of Cooper, Harvey and Kennedy."""

from dataclasses import dataclass
from functools import cached_property, reduce

from parpm.llvm.ir.hierarchy import Block, Function
from parpm.passes.analyses.cfg import Cfg
from parpm.passes.analyses.keeping import Analyses
from parpm.passes.analyses.kinds import FunctionAnalysis


@dataclass(frozen=True)
class DominatorTree:
    parent: dict[Block, Block | None]
    """Each reachable block's immediate dominator, in reverse postorder. The entry has none."""

    @cached_property
    def children(self) -> dict[Block, list[Block]]:
        children: dict[Block, list[Block]] = {block: [] for block in self.parent}
        for block, parent in self.parent.items():
            if parent is not None:
                children[parent].append(block)
        return children

    def dominates(self, first: Block, second: Block) -> bool:
        """As in LLVM, a block dominates itself, and every block dominates an unreachable one."""
        if second not in self.parent or first not in self.parent:
            return second not in self.parent
        return self._spans[second].start in self._spans[first]

    @cached_property
    def _spans(self) -> dict[Block, range]:
        """Each block's place in a preorder of the tree, and those of its descendants."""
        sizes: dict[Block, int] = {}
        for block in reversed(self.parent):
            sizes[block] = 1 + sum(sizes[child] for child in self.children[block])
        spans: dict[Block, range] = {}
        for block in self.parent:
            start = spans.setdefault(block, range(sizes[block])).start + 1
            for child in self.children[block]:
                spans[child] = range(start, start + sizes[child])
                start += sizes[child]
        return spans


class Dominators(FunctionAnalysis[DominatorTree]):
    """Which blocks lie on every path from the entry to which others."""

    requires = (Cfg,)

    def compute(self, function: Function, analyses: Analyses, /) -> DominatorTree:
        graph = analyses.get(Cfg)
        blocks = graph.reverse_postorder
        number = {block: index for index, block in enumerate(blocks)}
        sources = [[number[other] for other in graph.predecessors[block] if other in number] for block in blocks]
        parent = {0: 0}

        def common_dominator(first: int, second: int) -> int:
            while first != second:
                first, second = (parent[first], second) if first > second else (first, parent[second])
            return first

        changed = True
        while changed:
            changed = False
            for index in range(1, len(blocks)):
                dominator = reduce(common_dominator, (source for source in sources[index] if source in parent))
                changed |= parent.get(index) != dominator
                parent[index] = dominator
        return DominatorTree({block: blocks[parent[index]] if index else None for block, index in number.items()})
