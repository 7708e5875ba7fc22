"""What parpm knows about the shape of LLVM's standard pipelines, and which of their passes suit a shard."""

from collections.abc import Callable, Sequence
from itertools import takewhile

from parpm.pipeline.nesting import SERIAL
from parpm.pipeline.syntax import Element, leaves

LEVELS = ("0", "1", "2", "3", "s", "z")
POINT = "point"
THRESHOLDS = "inline-thresholds"

# Pipeline text says only `inline`, so what the level changes in the inliner is set by flags.
INLINER_FLAGS = {
    "O3": ["-inlinedefault-threshold=250", "-locally-hot-callsite-threshold=525"],
    "Os": ["-inlinedefault-threshold=50"],
    "Oz": ["-inlinedefault-threshold=5"],
}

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
BEFORE_CODEGEN = frozenset({"alloc-token", "globaldce", "constmerge", "cg-profile", "rel-lookup-table-converter"})

# Function passes that are not sound on a shard, because they set a flag of the module.
WHOLE_MODULE = ("declare-to-assign",)
_VECTOR_COMBINE = Element("vector-combine")


def is_inliner(element: Element) -> bool:
    """Whether this is the standard `cgscc(...)`, which knows how to leave finished functions alone."""
    if element.name != "cgscc" or not element.contains("inline"):
        return False
    inside = [part for child in element.children or () for part in _unwrap_devirt(child)]
    return any("no-rerun" in part.parameters for part in inside) and all(p.name in INSIDE_INLINER for p in inside)


def inliner_length(elements: Sequence[Element]) -> int:
    """How many elements, from the first, make a standard inliner and the passes that share its stage."""
    length = len(list(takewhile(_may_precede_inliner, elements)))
    return length + 1 if length < len(elements) and is_inliner(elements[length]) else 0


def prepared(
    elements: Sequence[Element], level: str, *, has_debug_info: bool, is_native: Callable[[Element], bool]
) -> list[Element]:
    """A standard pipeline as LLVM prints it, with what that text leaves unsaid."""
    # The function passes before the inliner's last barrier stay in it: they are so quick that
    # splitting and merging again would cost more than running them side by side saves.
    early = next((index for index, element in enumerate(elements) if element.name == "cgscc"), None)
    if early is None:
        early = len(elements)
    else:
        while early and (elements[early - 1].name == "function" or elements[early - 1].head in BEFORE_INLINER):
            early -= 1
    marked = [
        Element(SERIAL, (element,))
        if index < early and element.name == "function" and not all(map(is_native, leaves([element])))
        else element
        for index, element in enumerate(elements)
    ]
    if level == "z":
        # clang runs it at -Oz too, where `opt` leaves it out.
        marked = _with_slp_vectoriser(marked)
    if has_debug_info and level != "0":
        # clang tracks assignments whenever it optimises with debug information.
        marked.insert(0, Element("function", (Element("declare-to-assign"),)))
    return [Element(f"{THRESHOLDS}<O{level}>"), *marked] if f"O{level}" in INLINER_FLAGS else marked


def _with_slp_vectoriser(elements: Sequence[Element]) -> list[Element]:
    """It goes before the last `vector-combine`, as at the levels that have it."""
    built = list(elements)
    for index in reversed(range(len(built))):
        head, children = built[index].head, built[index].children or ()
        if _VECTOR_COMBINE in children:
            at = children.index(_VECTOR_COMBINE)
            built[index] = Element(head, (*children[:at], Element("slp-vectorizer"), *children[at:]))
            break
    return built


def _may_precede_inliner(element: Element) -> bool:
    if element.name == "function":
        return all(leaf.name in SIMPLIFY_BEFORE_INLINER for leaf in leaves([element]))
    return element.head in BEFORE_INLINER


def _unwrap_devirt(element: Element) -> Sequence[Element]:
    return element.children or () if element.name == "devirt" else [element]
