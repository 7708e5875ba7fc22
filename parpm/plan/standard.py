"""What parpm knows about the shape of LLVM's standard pipelines, and which of their passes suit a shard."""

from collections.abc import Sequence
from itertools import takewhile

from parpm.plan.nesting import SHARD
from parpm.plan.syntax import Element, leaves

LEVELS = ("0", "1", "2", "3", "s", "z")
LINK_LEVELS = ("0", "1", "2", "3")
STANDARD_PIPELINES = frozenset({*(f"default<O{n}>" for n in LEVELS), *(f"lto<O{n}>" for n in LINK_LEVELS)})
RUST_PIPELINES = frozenset(f"{name}<O{n}>" for name in ("rust", "rust-lto") for n in "23sz")
# parpm's own module passes.
MARK, HOLD, RELEASE, UNMARK = (f"{verb}-optimised" for verb in ("mark", "hold", "release", "unmark"))
DROP_DEBUG_INFO, DROP_IMPORTS, NAME_MODULE, NAME_PROFILE = (
    "drop-debug-info",
    "drop-imports",
    "name-module",
    "name-profile",
)
OWN_PASSES = (MARK, HOLD, RELEASE, UNMARK, DROP_DEBUG_INFO, DROP_IMPORTS, NAME_MODULE, NAME_PROFILE)
LIMIT_GROWTH = "limit-growth"
"""The pass that applies a growth limit. Only the option adds it to a plan."""
SIMPLIFIED = b"parpm-optimised"
"""The attribute with which a function is marked."""
POINT = "point"
BARRIER = "barrier"
PRINTER = "print."
"""This prefix and an analysis's name make the pass that `print<NAME>` stands for."""
THRESHOLDS = "inline-thresholds"

# Pipeline text says only `inline`, so what the level changes in the inliner is set by flags.
INLINER_FLAGS = {
    "O3": ["-inlinedefault-threshold=250", "-locally-hot-callsite-threshold=525"],
    "Os": ["-inlinedefault-threshold=50"],
    "Oz": ["-inlinedefault-threshold=5"],
}

# The inliner before a profile's counters has parameters of its own, and none of the others. Profiles match only if
# it decides as clang's does.
EARLY_INLINER_FLAGS = {
    goal: ["-inline-threshold=75", f"-inlinehint-threshold={hinted}", "-inline-cold-callsite-threshold=1000000"]
    for goal, hinted in (("speed", 325), ("size", 75))
}
# They add to tables of the whole module, so the shards merge for them.
SANITIZERS = ("asan", "tsan-module")

# The module passes that are sound on a shard, by where they may stand. Any other is a barrier.
BEFORE_INLINER = frozenset({"always-inline", "require<globals-aa>", "require<profile-summary>"})
# Any other function pass gets a stage of its own: the inliner's holds copies of functions, which it would change twice.
SIMPLIFY_BEFORE_INLINER = frozenset({"mem2reg", "instcombine", "simplifycfg", "invalidate"})
INSIDE_INLINER = frozenset(
    {
        *("function", "inline", "function-attrs", "argpromotion", "openmp-opt-cgscc"),
        *("coro-split", "coro-annotation-elide"),
    }
)
LATE_IPA = frozenset(
    {
        *("deadargelim", "coro-cleanup", "globalopt", "globaldce", "elim-avail-extern"),
        *("rpo-function-attrs", "recompute-globalsaa"),
    }
)
BEFORE_CODEGEN = frozenset(
    {"alloc-token", "globaldce", "constmerge", "cg-profile", "rel-lookup-table-converter", "lower-comment-string"}
)

# The last two find nothing to do in a module that can be split.
AT_LINK_TIME = frozenset({"require<globals-aa>", "require<profile-summary>", "lowertypetests", "drop-type-tests"})
# Sound on a shard, where it finds only some of what it would in the whole module.
MERGE_FUNCTIONS = "mergefunc"
_INSIDE_SHARD_CGSCC = ("function-attrs", "openmp-opt-cgscc")

# Function passes that are not sound on a shard, because they set a flag of the module.
WHOLE_MODULE = ("declare-to-assign",)


def whole_program_length(link: Sequence[Element]) -> int:
    """How many elements of a link's pipeline precede the first function passes after its inliner."""
    after_inliner = range(first_with("inline", link) or len(link), len(link))
    return next((index for index in after_inliner if link[index].name == "function"), len(link))


def unknown_at_link_time(link: Sequence[Element]) -> list[str]:
    rest = link[whole_program_length(link) :]
    return [element.name for element in rest if element.name != POINT and not suits_shards(element)]


def is_inliner(element: Element) -> bool:
    """Whether this is the standard `cgscc(...)`, which knows how to leave finished functions alone."""
    return _inside_standard_inliner(element) is not None and not unknown_in_inliner(element)


def is_standard(element: Element) -> bool:
    """Whether it shows that a pipeline is one of LLVM's own."""
    return is_inliner(element) or element.name == SHARD


def suits_shards(element: Element) -> bool:
    """Whether it may stand inside `shard(...)`."""
    if element.name == "cgscc":
        return all(child.name in _INSIDE_SHARD_CGSCC for child in element.children or ())
    if element.name == "function":
        return not any(map(element.contains, WHOLE_MODULE))
    return not {element.name, element.head}.isdisjoint(LATE_IPA | BEFORE_CODEGEN | AT_LINK_TIME | {MERGE_FUNCTIONS})


def inliner_length(elements: Sequence[Element]) -> int:
    """How many elements, from the first, make a standard inliner and the passes that share its stage."""
    length = len(list(takewhile(_may_precede_inliner, elements)))
    return length + 1 if length < len(elements) and is_inliner(elements[length]) else 0


def unknown_in_inliner(element: Element) -> list[str]:
    """The passes that alone keep a standard `cgscc(...)` off the shards."""
    inside = _inside_standard_inliner(element) or ()
    return [part.name for part in inside if part.name not in INSIDE_INLINER]


def unknown_after_inliner(elements: Sequence[Element]) -> list[str]:
    """The module passes in a standard pipeline that make a barrier because the lists above lack them."""
    first = next((index for index, element in enumerate(elements) if is_inliner(element)), len(elements))
    known = {"function", POINT, *SANITIZERS, *OWN_PASSES, *LATE_IPA, *BEFORE_CODEGEN}
    return [element.name for element in elements[first + 1 :] if element.name not in known]


def first_with(name: str, elements: Sequence[Element]) -> int | None:
    return next((index for index, element in enumerate(elements) if element.contains(name)), None)


def _inside_standard_inliner(element: Element) -> list[Element] | None:
    inside = [part for child in element.children or () for part in _unwrap_devirt(child)]
    is_standard = element.name == "cgscc" and element.contains("inline")
    return inside if is_standard and any("no-rerun" in part.parameters for part in inside) else None


def _may_precede_inliner(element: Element) -> bool:
    if element.name == "function":
        return all(leaf.name in SIMPLIFY_BEFORE_INLINER for leaf in leaves([element]))
    return element.head in BEFORE_INLINER


def _unwrap_devirt(element: Element) -> Sequence[Element]:
    return element.children or () if element.name == "devirt" else [element]
