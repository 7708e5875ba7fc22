"""The interprocedural passes that run on summaries in place of the whole module. Their code is in `shards/ipa/`."""

from typing import NamedTuple


class SummaryPass(NamedTuple):
    name: str
    does: str
    sound_if: str


# fmt: off
EARLY = (
    SummaryPass("dead-symbols", "removes what nothing reaches",
                "the linker cannot ask for it, it is not `used`, and all of its comdat group is dead"),
    SummaryPass("unused-addresses", "marks a function `unnamed_addr`, or `local_unnamed_addr` if it is exported",
                "it is only ever called, is not `used`, and no assembly or attribute names it"),
)
LATE = (
    SummaryPass("shared-symbols", "lets each shard delete or change what no other shard names any more",
                "what is `used`, or named by assembly or by an attribute, stays"),
    SummaryPass("final-attributes", "gives callers the `nounwind`, `norecurse` and memory effects of other shards",
                "LLVM has inferred them in the owner, the linker cannot replace it, and no plugin's pass follows"),
)
# fmt: on
