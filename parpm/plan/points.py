"""Where the extension points lie in LLVM's standard pipelines. A test compares this with where `opt` runs them."""

from collections.abc import Sequence

from parpm.plan.declarations import Point
from parpm.plan.standard import POINT, SANITIZERS, first_with
from parpm.plan.syntax import Element

_REMARKS = "annotation-remarks"


def point(place: Point) -> Element:
    return Element(f"{POINT}<{place.value}>")


def with_points(pipeline: Element, passes: Sequence[Element]) -> list[Element]:
    """A point is left out if the pass that it stands beside is missing."""
    marked = list(passes)
    if pipeline.name == "lto":
        _inside_after("mldst-motion", marked)
        _beside(_REMARKS, marked, point(Point.OPTIMISER_LAST))
        return [point(Point.LINK_TIME), *marked]
    if pipeline.parameters == "O0":
        _beside("always-inline", marked, point(Point.EARLIEST), point(Point.BEFORE_INLINER))
        _beside("always-inline", marked, point(Point.OPTIMISER_START), _VECTORISER_ALONE, after=True)
        _beside(_REMARKS, marked, point(Point.OPTIMISER_LAST))
        return marked
    _beside("inferattrs", marked, point(Point.EARLIEST))
    _beside("ipsccp", marked, point(Point.BEFORE_INLINER))
    _beside("recompute-globalsaa", marked, point(Point.OPTIMISER_START), after=True)
    _inside_after("lower-constant-intrinsics" if first_with("chr", marked) is None else "chr", marked)
    marked.reverse()
    last = next((name for name in SANITIZERS if first_with(name, marked) is not None), "globaldce")
    _beside(last, marked, point(Point.OPTIMISER_LAST), after=True)
    return marked[::-1]


def with_every_point(link: Sequence[Element]) -> list[Element]:
    """A link's pipeline with the points that LLVM gives only a compile's, since those compiles never reach parpm."""
    inliner = first_with("inline", link) or 1
    main = 1 + (first_with(POINT, link[1:]) or 0)
    vectoriser = [_VECTORISER_ALONE] if link[main].name == POINT else []
    return [
        *(link[0], point(Point.EARLIEST), *link[1:inliner], point(Point.BEFORE_INLINER)),
        *(*link[inliner:main], point(Point.OPTIMISER_START), *vectoriser, *link[main:]),
    ]


_VECTORISER_ALONE = Element("function", (point(Point.VECTORISER_START),))


def _beside(anchor: str, passes: list[Element], *new: Element, after: bool = False) -> None:
    if (index := first_with(anchor, passes)) is not None:
        passes[index + after : index + after] = new


def _inside_after(anchor: str, passes: list[Element]) -> None:
    for index, element in enumerate(passes):
        if element.name == "function" and element.contains(anchor):
            children = list(element.children or ())
            _beside(anchor, children, point(Point.VECTORISER_START), after=True)
            passes[index] = Element(element.head, tuple(children))
            return
