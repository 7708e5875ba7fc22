"""Asks the LLVM in use, and the native plugins, which passes they have and what their standard pipelines are."""

import re
from collections.abc import Collection, Sequence
from functools import cache, lru_cache

from parpm.llvm.pass_builder import pass_names, printed_pipeline
from parpm.llvm.toolchains.in_use import version_in_use
from parpm.passes.opt import OptRun, run_opt
from parpm.plan import standard
from parpm.plan.declarations import Point
from parpm.plan.departures import Scope, Situation, Traits, depart
from parpm.plan.nesting import ADAPTORS
from parpm.plan.ordering import order
from parpm.plan.points import point, with_every_point, with_points
from parpm.plan.registry import Registry
from parpm.plan.rust import rust_pipeline
from parpm.plan.syntax import Element, leaves, parse, rewrite, show
from parpm.support.errors import ParpmError, readable
from parpm.support.fingerprints import stamp

# For each point: LLVM's name for it, and a pass that does nothing and marks its place in the printed pipeline.
_MARKERS = {
    Point.EARLIEST: ("pipeline-start", "no-op-module"),
    Point.BEFORE_INLINER: ("pipeline-early-simplification", "require<no-op-module>"),
    Point.OPTIMISER_START: ("optimizer-early", "invalidate<no-op-module>"),
    Point.VECTORISER_START: ("vectorizer-start", "no-op-function"),
    Point.OPTIMISER_LAST: ("optimizer-last", "function(require<no-op-function>)"),
    Point.LINK_TIME: ("full-link-time-optimization-early", "function(invalidate<no-op-function>)"),
}
# These are asked for only when a pass attaches there. Any function pass that no standard pipeline has can mark them.
_INNER_MARKERS = {
    Point.PEEPHOLE: ("peephole", "instnamer"),
    Point.SCALAR_OPTIMISER_LATE: ("scalar-optimizer-late", "helloworld"),
}
_MARKER_FLAGS = (
    *(f"-passes-ep-{name}={marker}" for name, marker in _MARKERS.values()),
    f"-passes-ep-full-link-time-optimization-last={_MARKERS[Point.OPTIMISER_LAST][1]}",
)
_POINTS = {parse(marker)[0]: place for place, (_, marker) in (_MARKERS | _INNER_MARKERS).items()}
# Building one of these calls the native plugins' callbacks.
_BUILT_PIPELINES = ("default", "thinlto-pre-link", "thinlto", "lto-pre-link", "lto", "fatlto-pre-link")
_SECTIONS = {"Module": "module", "CGSCC": "cgscc", "Function": "function", "LoopNest": "loop", "Loop": "loop"}


@cache
def llvm_passes() -> dict[str, dict[str, str]]:
    """For each of LLVM's passes, the levels at which it exists and its parameters there."""
    passes: dict[str, dict[str, str]] = {}
    for heading, body in re.findall(r"^(\S.*):\n((?:  .*\n)*)", pass_names(), re.M):
        if not (level := _SECTIONS.get(heading.split()[0])):
            continue
        for entry in map(Element, body.split()):
            if heading.endswith("analyses"):
                names = {f"require<{entry.head}>": "", f"invalidate<{entry.head}>": ""}
            else:
                names = {entry.name: entry.parameters} if heading.endswith("params") else {entry.head: ""}
            for name, parameters in names.items():
                passes.setdefault(name, {})[level] = parameters
    return passes


class LlvmCatalogue:
    def __init__(self, traits: Traits, libraries: Sequence[str], registry: Registry) -> None:
        """Make a catalogue, which may be used only while LLVM's flags are held."""
        self.printed_by_compiler: dict[str, str] = {}
        """Standard pipelines as the user's compiler has them. A native plugin's passes are only in `opt`'s."""
        self._triple, self._traits, self._registry = traits.triple, traits, registry
        self._libraries = tuple(libraries)
        self._for_rust = False
        self._inside: dict[str, list[str]] = {}
        self.load_order = list(range(len(libraries)))
        self.notes: list[str] = []
        for library in libraries:
            if (run := _print("no-op-module", self._triple, (library,))).status:
                raise ParpmError(f"cannot load the plugin {library}: {run.failure}")

    def names(self) -> Collection[str]:
        return llvm_passes()

    def levels_of(self, element: Element) -> Collection[str]:
        if element.name == "machine-function":
            return ("function",)
        if levels := _llvm_levels(element):
            return levels
        if not self._libraries or element.name in ADAPTORS:
            return ()
        if not (printed := self._printed(str(element))):
            return ()
        level, inner, around = "module", printed[0], "{}"
        # LLVM takes a plugin's loop pass inside `loop(...)`, but not directly inside `function(...)`.
        while inner.name in ADAPTORS and inner.children:
            if self._accepts((around := around.format(f"{inner.head}({{}})")).format(element)):
                level = ADAPTORS[inner.name][1]
            inner = inner.children[0]
        return (level,)

    def is_native(self, element: Element) -> bool:
        if not self._libraries or element.name in (standard.POINT, *standard.OWN_PASSES):
            return False
        return element.name in _BUILT_PIPELINES or not _llvm_levels(element)

    def names_inside(self, element: Element) -> list[str]:
        return self._inside.get(element.head, [element.name])

    def native_passes_in(self, elements: Sequence[Element]) -> list[str]:
        """List the native passes in a pipeline. A standard pipeline that runs in one piece counts as one."""
        return [leaf.name for leaf in leaves(elements) if self.is_native(leaf)]

    def printed_name(self, name: str) -> str | None:
        """What `opt` calls a native pass in its output: its C++ class, unless the plugin says otherwise."""
        printed = list(leaves(self._printed(name) or ()))
        return printed[0].head if len(printed) == 1 else None

    def check(self, elements: Sequence[Element]) -> None:
        """Have LLVM read the passes' parameters now, before any work starts."""
        if elements and (run := _print(show(elements), self._triple, self._libraries)).status:
            raise ParpmError(f"LLVM refuses the pipeline: {run.failure}")

    def standard(self, pipeline: Element) -> list[Element]:
        if pipeline.head in standard.RUST_PIPELINES:
            self._for_rust = True
            return rust_pipeline(pipeline, self.standard, _level_of(pipeline))
        if pipeline.name == "lto" and self._traits.tests_types:
            return _link_in_one_piece(pipeline)
        elements = self._expanded(pipeline, self._libraries)
        added = [leaf.head for leaf in leaves(elements) if self.is_native(leaf)]
        if unnamed := [head for head in added if not self._accepts(head)]:
            return self._in_one_piece(pipeline, unnamed[0])
        elements = self._with_points(elements) if self._libraries else with_points(pipeline, elements)
        if pipeline.name == "lto":
            return self._at_link_time(pipeline, elements)
        for name in standard.unknown_after_inliner([element for element in elements if not self.is_native(element)]):
            self.notes.append(f"the shards merge for {name}: parpm does not know whether it is sound on a shard")
        return depart(Scope.STANDARD, elements, self._situation(pipeline))

    def as_printed(self, pipeline: Element) -> list[Element]:
        """Return a standard pipeline as LLVM prints it, with no extension points and no plugins."""
        return _parse_printed(_print(pipeline.head, self._triple, ()))

    def _at_link_time(self, pipeline: Element, elements: list[Element]) -> list[Element]:
        here = {leaf.name for leaf in leaves(elements)} | self._registry.attached
        for name in self._native_names(Element(f"default<{pipeline.parameters}>"), self._libraries):
            if name not in here:
                self.notes.append(f"{name} does not run: its plugin adds it to compiles. Give clang -fpass-plugin")
        for name in standard.unknown_at_link_time([element for element in elements if not self.is_native(element)]):
            self.notes.append(f"the shards merge for {name}: parpm does not know whether it is sound on a shard")
        return depart(Scope.LINK, with_every_point(elements), self._situation(pipeline))

    def _situation(self, pipeline: Element) -> Situation:
        return Situation(
            pipeline.parameters[1], self._traits, self.is_native, self._for_rust or self._is_compilers(pipeline)
        )

    def _is_compilers(self, pipeline: Element) -> bool:
        return pipeline.head in self.printed_by_compiler and not self._libraries

    def _expanded(self, pipeline: Element, libraries: tuple[str, ...]) -> list[Element]:
        if self._is_compilers(pipeline):
            return parse(self.printed_by_compiler[pipeline.head])
        wanted = {each.at for name, each in self._registry.native.items() if name in self._registry.attached}
        inner = [f"-passes-ep-{name}={marker}" for place, (name, marker) in _INNER_MARKERS.items() if place in wanted]
        run = _print(f"{pipeline.name}<{_level_of(pipeline)}>", self._triple, libraries, (*_MARKER_FLAGS, *inner))
        if run.status:
            raise ParpmError(f"LLVM cannot build its standard pipeline: {run.failure}")
        names = {self.printed_name(name) or d.cxx_class: name for name, d in self._registry.native.items()}
        names |= {f"::{head}": name for head, name in names.items() if head}

        def named(leaf: Element) -> list[Element]:
            # `cxx_class` may leave out the namespaces.
            short = f"::{leaf.head.rpartition('::')[2]}"
            return [Element(names.get(leaf.head) or names.get(short, leaf.head))]

        return rewrite(_parse_printed(run), named) if names else _parse_printed(run)

    def _with_points(self, elements: Sequence[Element]) -> list[Element]:
        """Turn markers into extension points, each with the native passes that callbacks have added after it."""
        marked: list[Element] = []
        for element in elements:
            if place := _POINTS.get(element):
                marked.append(point(place))
            elif marked and marked[-1].name == standard.POINT and all(map(self.is_native, leaves([element]))):
                marked[-1] = Element(marked[-1].head, (*(marked[-1].children or ()), *_one_by_one(element)))
            elif element.children:
                marked.append(Element(element.head, tuple(self._with_points(element.children))))
            else:
                marked.append(element)
        return marked

    def _in_one_piece(self, whole: Element, unnamed: str) -> list[Element]:
        """Have `opt` build and run the whole standard pipeline, since nothing else creates a pass without a name."""
        added = [self._native_names(whole, (library,)) for library in self._libraries]
        self.load_order = order(added, self._registry.described)
        libraries = tuple(self._libraries[index] for index in self.load_order)
        self._inside[whole.head] = [leaf.name for leaf in leaves(self._expanded(whole, libraries))]
        self.notes.append(
            f"running {whole.head} on one core: a native plugin adds {unnamed}, which parpm cannot name in pipeline "
            "text. Register a name for it, and give that name to a NativePass in a Python file beside the plugin"
        )
        if whole.name == "lto":
            return _link_in_one_piece(whole)
        elements = [point(Point.EARLIEST), whole, point(Point.OPTIMISER_LAST)]
        return depart(Scope.STANDARD, elements, self._situation(whole))

    def _native_names(self, pipeline: Element, libraries: tuple[str, ...]) -> list[str]:
        elements = self._expanded(pipeline, libraries) if libraries else ()
        return [leaf.name for leaf in leaves(elements) if self.is_native(leaf)]

    def _accepts(self, text: str) -> bool:
        return self._printed(text) is not None

    def _printed(self, text: str) -> list[Element] | None:
        run = _print(text, self._triple, self._libraries)
        return None if run.status else _parse_printed(run)


def _level_of(pipeline: Element) -> str:
    return version_in_use().levels.get(pipeline.parameters, pipeline.parameters)


def _link_in_one_piece(whole: Element) -> list[Element]:
    return with_every_point([point(Point.LINK_TIME), whole, point(Point.OPTIMISER_LAST)])


def _llvm_levels(element: Element) -> Collection[str]:
    passes = llvm_passes()
    if element.name == "print" and element.parameters:
        # Each printer has a name of its own, whatever parameters plain `print` takes.
        return passes.get(element.head, ())
    return {
        *passes.get(element.head, ()),
        *(level for level, takes in passes.get(element.name, {}).items() if takes),
    } or (
        # Left to LLVM, whose complaint about the parameters is more exact than "unknown pass".
        passes.get(element.name, {})
    )


def _one_by_one(element: Element) -> list[Element]:
    if element.name == "function" and element.children:
        return [Element(element.head, (child,)) for child in element.children]
    return [element]


def _parse_printed(run: OptRun) -> list[Element]:
    return parse(re.sub(r"\(anonymous namespace\)|\{anonymous\}", "anonymous", readable(run.output)))


def _print(pipeline: str, triple: str, libraries: tuple[str, ...], flags: tuple[str, ...] = ()) -> OptRun:
    # A process that runs jobs on threads may see a library rebuilt in place.
    dates = tuple(number for library in libraries for number in stamp(library))
    return _remembered_print(pipeline, triple, libraries, flags, dates)


@lru_cache(maxsize=256)
def _remembered_print(
    pipeline: str, triple: str, libraries: tuple[str, ...], flags: tuple[str, ...], dates: tuple[int, ...]
) -> OptRun:
    if not libraries:
        try:
            return OptRun(0, printed_pipeline(pipeline, triple).encode(), "")
        except ParpmError as error:
            return OptRun(1, b"", str(error))
    printing = ("-print-pipeline-passes", "-disable-pipeline-verification", "-disable-output")
    run = run_opt(pipeline, (f"-mtriple={triple}", *printing, *flags), libraries)
    if run.status < 0:
        # Raised, so that it is not remembered as LLVM's answer.
        raise ParpmError(f"opt was killed by signal {-run.status}, with {', '.join(libraries)} loaded")
    return run
