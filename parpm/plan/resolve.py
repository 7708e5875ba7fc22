"""Turns what the user asks for into one checked list: names expanded, passes attached, edits made."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple, Protocol

from parpm.plan.declarations import INNER_POINTS, Pass, Point
from parpm.plan.nesting import ADAPTORS, lift, nest, nest_top_level
from parpm.plan.ordering import check_order, demands, order
from parpm.plan.pass_options import from_element, to_element
from parpm.plan.pipelines import Item, Pipeline
from parpm.plan.registry import Registry
from parpm.plan.standard import BARRIER, OWN_PASSES, POINT, PRINTER, RUST_PIPELINES, STANDARD_PIPELINES, THRESHOLDS
from parpm.plan.suggestions import suggestion
from parpm.plan.syntax import MAX_PIPELINE_LENGTH, Element, leaves, parse, rewrite
from parpm.support.errors import ParpmError

_LINK_TIME, _MACHINE_CODE = Point.LINK_TIME.value, Point.MACHINE_CODE.value
_INNER = tuple(point.value for point in INNER_POINTS)


class Catalogue(Protocol):
    """What LLVM and the native plugins offer."""

    def names(self) -> Collection[str]:
        """LLVM's own passes."""

    def levels_of(self, element: Element) -> Collection[str]:
        """The levels at which the pass exists: none if it is unknown."""

    def standard(self, pipeline: Element) -> list[Element]:
        """The passes of a standard pipeline. Each `point<NAME>` holds the native passes that were added there."""

    def names_inside(self, element: Element) -> list[str]:
        """The passes that run for this one: itself, unless it is a standard pipeline left in one piece."""


class Resolved(NamedTuple):
    elements: list[Element]
    """Module-level elements and Python passes."""
    notes: list[str]
    warnings: list[str]


def resolve(text: str, registry: Registry, catalogue: Catalogue) -> Resolved:
    return _Resolution(registry, catalogue).run(text)


def fill_standard(pipeline: str, catalogue: Catalogue) -> list[Element]:
    """What `resolve` gives for a standard pipeline without plugins, less the checks, which it is sure to pass."""
    return _Resolution(Registry(), catalogue).expand_name(Element(pipeline))


class _Resolution:
    def __init__(self, registry: Registry, catalogue: Catalogue) -> None:
        self.registry, self.catalogue = registry, catalogue
        self.placed: set[str] = set()
        """The passes that the user places, which therefore do not attach themselves as well."""
        self.points: set[str] = set()
        self.standard_passes = 0

    def run(self, text: str) -> Resolved:
        registry = self.registry
        for name in sorted({*registry.passes, *registry.pipelines}):
            if name in ADAPTORS or name in (POINT, THRESHOLDS, *OWN_PASSES) or name in self.catalogue.names():
                raise ParpmError(f"a plugin uses the name {name!r}, which belongs to LLVM or parpm. Choose another")
        self._note_placed(text, ())
        # Lifted before nesting too, since an edit or a point may put a Python pass among passes of another kind.
        elements = lift(self._expand(text), self._is_lifted)
        elements = lift(nest(elements, "module", self._levels_of), self._is_lifted)
        waiting = {name: self._point_of(name) for name in sorted(registry.attached - self.placed)}
        places = {_LINK_TIME: "lto<On>", **({} if not self.points else {point: point for point in _INNER})}
        notes = [
            f"{name} does not run: it attaches to {places.get(point, 'default<On>')}, which the pipeline lacks"
            for name, point in waiting.items()
            if point not in (*self.points, _MACHINE_CODE) and (point in places or not self.points)
        ]
        elements += self._attached_at(Element(f"{POINT}<{_MACHINE_CODE}>"), waiting)
        names = [name for leaf in leaves(elements) for name in self.catalogue.names_inside(leaf)]
        check_order(names, registry.described)
        return Resolved(elements, notes, list(self._about_unknown_names(names)))

    def _about_unknown_names(self, present: Sequence[str]) -> Iterator[str]:
        known = {*present, *self._known_names()}
        for demand in (each for name in dict.fromkeys(present) for each in demands(self.registry.described(name))):
            name = demand.target
            if isinstance(name, str) and name not in known and not self.catalogue.levels_of(Element(name)):
                yield f"{demand.explain()}, but no pass has that name.{suggestion(name, known)}"

    def _known_names(self) -> set[str]:
        return {*self.catalogue.names(), *self.registry.passes, *self.registry.native, *self.registry.pipelines}

    def _note_placed(self, item: Item, inside: Sequence[Pipeline]) -> None:
        if isinstance(item, Pipeline):
            if item in inside:
                raise ParpmError(f"the pipeline {item.name} contains itself")
            for part in (*item.items, *(item.edit.items if item.edit else ())):
                self._note_placed(part, (*inside, item))
        elif isinstance(item, str):
            for leaf in leaves(parse(item)):
                self.placed.add(leaf.name)
                if leaf.head in self.registry.pipelines:
                    self._note_placed(self.registry.pipelines[leaf.head], inside)
        else:
            self.placed.add(item.name)

    def _expand(self, item: Item, *, top_level: bool = True) -> list[Element]:
        if isinstance(item, Pipeline):
            elements = [element for part in item.items for element in self._expand(part, top_level=top_level)]
            if item.edit is None:
                return elements
            new = [element for part in item.edit.items for element in self._expand(part, top_level=False)]
            return item.edit.apply(elements, new)
        if not isinstance(item, str):
            return self.expand_name(to_element(item) if isinstance(item, Pass) else Element(item.name))
        parsed = rewrite(parse(item), self._as_printer)
        if top_level and any(map(self._is_lifted, parsed)):
            # LLVM's rule for a list would draw the Python pass into the first pass's adaptor.
            parsed = nest(parsed, "module", self._levels_of)
        elif top_level:
            parsed = nest_top_level(parsed, self._levels_of)
        return rewrite(parsed, self.expand_name)

    def _as_printer(self, element: Element) -> list[Element]:
        is_ours = element.name == "print" and PRINTER + element.parameters in self.registry.passes
        return [
            Element(PRINTER + element.parameters) if is_ours and element.head not in self.catalogue.names() else element
        ]

    def expand_name(self, element: Element) -> list[Element]:
        if element.head in self.registry.pipelines:
            return self._expand(self.registry.pipelines[element.head])
        if pass_class := self.registry.passes.get(element.name):
            return [to_element(from_element(pass_class, element))]
        if element.head not in STANDARD_PIPELINES | RUST_PIPELINES:
            if element.name == "default":
                raise ParpmError(f"{element.head} is no standard pipeline: choose default<O0> to <O3>, <Os> or <Oz>")
            return [element]
        standard = self.catalogue.standard(element)
        # Now, since a short text can expand to millions of passes. Each takes at least four bytes.
        self.standard_passes += sum(1 for _ in leaves(standard))
        if 4 * self.standard_passes > MAX_PIPELINE_LENGTH:
            raise ParpmError(f"the pipeline is over the limit of {MAX_PIPELINE_LENGTH} bytes, once expanded")
        present = {name for leaf in leaves(standard) for name in self.catalogue.names_inside(leaf)}
        waiting = {name: self._point_of(name) for name in sorted(self.registry.attached - self.placed - present)}
        elements = self._fill_points(standard, waiting)
        for name, point in waiting.items():
            if point not in self.points and point not in (_LINK_TIME, _MACHINE_CODE, *_INNER):
                raise ParpmError(
                    f"{name} cannot attach at {point}, which this {element.head} lacks. If a native plugin adds a pass "
                    "that has no name in pipeline text, it runs in one piece. Register a name for that pass"
                )
        return elements

    def _fill_points(self, elements: Sequence[Element], waiting: Mapping[str, str]) -> list[Element]:
        filled: list[Element] = []
        for element in elements:
            if element.name == POINT:
                filled += self._attached_at(element, waiting)
            elif element.children is None:
                filled.append(element)
            elif children := self._fill_points(element.children, waiting):
                filled.append(Element(element.head, tuple(children)))
        return filled

    def _attached_at(self, point: Element, waiting: Mapping[str, str]) -> list[Element]:
        self.points.add(point.parameters)
        units = list(point.children or ())
        for name, wanted in waiting.items():
            if wanted == point.parameters:
                units += self.expand_name(Element(name))
        names = [[leaf.name for leaf in leaves([unit])] for unit in units]
        return [units[index] for index in order(names, self.registry.described)]

    def _is_lifted(self, element: Element) -> bool:
        return element.name in self.registry.passes or element.name == BARRIER

    def _point_of(self, name: str) -> str:
        described = self.registry.described(name)
        return Point(described and described.at).value

    def _levels_of(self, element: Element) -> Collection[str]:
        if element.name in self.registry.passes:
            if element.children is not None:
                raise ParpmError(f"{element.name} is a pass, and cannot hold other passes")
            return (self.registry.passes[element.name].kind.replace("machine", "module"),)
        if element.name == BARRIER and BARRIER not in self.registry.pipelines:
            return ("module", "function", "loop")
        if element.name in ("default", THRESHOLDS, *OWN_PASSES) or element.head in (
            *self.registry.pipelines,
            *RUST_PIPELINES,
        ):
            return ("module",)
        if levels := self.catalogue.levels_of(element):
            return levels
        if element.name in ADAPTORS:
            raise ParpmError(f"{element.name} is an adaptor: write {element.name}(passes)")
        known = self._known_names()
        hint = suggestion(element.head, {*known, *ADAPTORS}) or suggestion(element.name, known)
        raise ParpmError(f"unknown pass {element.head!r}.{hint or ' `parpm passes` lists the known ones.'}")
