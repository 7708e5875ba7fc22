"""Turns what the user asks for into one checked list: names expanded, passes attached, edits made."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple, Protocol

from parpm.plan.declarations import Pass, Point
from parpm.plan.nesting import ADAPTORS, lift, nest, nest_top_level
from parpm.plan.ordering import check_order, order
from parpm.plan.pass_options import from_element, to_element
from parpm.plan.pipelines import Item, Pipeline
from parpm.plan.registry import Registry
from parpm.plan.standard import OWN_PASSES, POINT, RUST_PIPELINES, STANDARD_PIPELINES, THRESHOLDS
from parpm.plan.suggestions import suggestion
from parpm.plan.syntax import MAX_PIPELINE_LENGTH, Element, leaves, parse, rewrite
from parpm.support.errors import ParpmError

_LINK_TIME = Point.LINK_TIME.value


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
        elements = lift(self._expand(text), self._is_python)
        elements = lift(nest(elements, "module", self._levels_of), self._is_python)
        check_order(
            [name for leaf in leaves(elements) for name in self.catalogue.names_inside(leaf)], registry.described
        )
        notes = [
            f"{name} does not run: it attaches to {'lto' if point == _LINK_TIME else 'default'}<On>, "
            "which the pipeline lacks"
            for name in sorted(registry.attached - self.placed)
            if (point := self._point_of(name)) not in self.points and (point == _LINK_TIME or not self.points)
        ]
        return Resolved(elements, notes)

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
        parsed = parse(item)
        if top_level and any(map(self._is_python, parsed)):
            # LLVM's rule for a list would draw the Python pass into the first pass's adaptor.
            parsed = nest(parsed, "module", self._levels_of)
        elif top_level:
            parsed = nest_top_level(parsed, self._levels_of)
        return rewrite(parsed, self.expand_name)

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
            if point not in self.points and point != _LINK_TIME:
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

    def _is_python(self, element: Element) -> bool:
        return element.name in self.registry.passes

    def _point_of(self, name: str) -> str:
        described = self.registry.described(name)
        return Point(described and described.at).value

    def _levels_of(self, element: Element) -> Collection[str]:
        if element.name in self.registry.passes:
            if element.children is not None:
                raise ParpmError(f"{element.name} is a pass, and cannot hold other passes")
            return (self.registry.passes[element.name].kind,)
        if element.name in ("default", THRESHOLDS, *OWN_PASSES) or element.head in (
            *self.registry.pipelines,
            *RUST_PIPELINES,
        ):
            return ("module",)
        if levels := self.catalogue.levels_of(element):
            return levels
        if element.name in ADAPTORS:
            raise ParpmError(f"{element.name} is an adaptor: write {element.name}(passes)")
        known = {*self.catalogue.names(), *self.registry.passes, *self.registry.native, *self.registry.pipelines}
        hint = suggestion(element.head, {*known, *ADAPTORS}) or suggestion(element.name, known)
        raise ParpmError(f"unknown pass {element.head!r}.{hint or ' `parpm passes` lists the known ones.'}")
