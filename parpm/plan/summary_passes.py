"""The interprocedural passes that run on summaries in place of the whole module. Their code is in `shards/ipa/`."""

from typing import NamedTuple


class SummaryPass(NamedTuple):
    name: str
    does: str
    sound_if: str
    in_place_of: str = ""
    """A pass of LLVM's. If one is named, this pass runs only when the inliner's stage has that one."""


LINE_NUMBERS = "line-numbers"
# fmt: off
EARLY = (
    SummaryPass("dead-symbols", "removes what nothing reaches",
                "the linker cannot ask for it, it is not `used`, and all of its comdat group is dead"),
    SummaryPass("aliases", "makes the users of an alias use its target",
                "neither linker can replace the alias or its target, and no assembly redefines them"),
    SummaryPass("equal-constants", "makes the users of equal constants share one",
                "they are local and `unnamed_addr`, have no section or metadata, are not `used`, and no assembly "
                "names them", in_place_of="constmerge"),
    SummaryPass("equal-functions", "makes the users of equal functions share one",
                "the same holds for them, and they have no assembly and are not `optnone` or `naked`",
                in_place_of="mergefunc"),
    SummaryPass("unused-addresses", "marks a function `unnamed_addr`, or `local_unnamed_addr` if it is exported",
                "it is only ever called, is not `used`, and no assembly or attribute names it"),
    SummaryPass("unwritten-statics", "makes a static variable a constant",
                "its only uses are plain loads, it is not `used` or externally initialised, and no assembly names it"),
    SummaryPass(LINE_NUMBERS, "leaves the lines that assertions and panics report for the join to fill in",
                "only LLVM's own passes follow, and the number is only passed on, to code that is never inlined"),
    SummaryPass("constant-arguments", "gives a parameter the `range` of its calls' numbers, or their one address",
                "the function is static and only ever called, is not `used`, `optnone` or `naked`, and neither "
                "assembly nor LLVM's own list of library functions names it"),
    SummaryPass("constant-results", "gives a result the `range` of the numbers that the function returns",
                "the linker cannot choose another version of it, it is not `optnone` or `naked`, and no assembly "
                "redefines its name"),
    SummaryPass("constructors", "lets globalopt run constructors at compile time, in the home shard",
                "that shard has all that any of them can reach, or there is only one"),
)
GROWTH = SummaryPass("growth-limit", "marks a static with one call `noinline`, once its caller has grown by the limit",
                     "it is not `alwaysinline`")
LATE = (
    SummaryPass("shared-symbols", "lets each shard delete or change what no other shard names any more",
                "what is `used`, or named by assembly or by an attribute, stays"),
    SummaryPass("final-attributes", "gives callers the `nounwind`, `norecurse` and memory effects of other shards",
                "LLVM has inferred them in the owner, the linker cannot replace it, and no plugin's pass follows"),
)
# fmt: on
