"""The passes, analyses and pipelines that the loaded plugins define, each checked as it is added."""

import inspect
import re
from collections.abc import Sequence

from parpm.plan.declarations import (
    INNER_POINTS,
    Analysis,
    AnalysisClass,
    Capability,
    NativePass,
    Needed,
    Pass,
    Point,
    has_hook,
)
from parpm.plan.pass_options import options_of
from parpm.plan.pipelines import Pipeline
from parpm.plan.requirements import required_by, results_required_by, with_dependencies
from parpm.support.errors import ParpmError

_NAME = re.compile(r"[A-Za-z][-\w.]*", re.ASCII)
_USABLE_SCOPES = {
    "module": {"module", "function", "immutable"},
    "function": {"function", "immutable"},
    "immutable": {"immutable"},
}


class Registry:
    def __init__(self) -> None:
        self.passes: dict[str, type[Pass]] = {}
        """The passes that are written in Python, by name."""
        self.native: dict[str, type[NativePass]] = {}
        self.pipelines: dict[str, Pipeline] = {}
        self.analyses: dict[str, AnalysisClass] = {}
        self.attached: set[str] = set()
        """The passes that join every standard pipeline."""

    def add_pass(self, pass_class: type[Pass], *, attach: bool = False) -> None:
        """Register the pass and all that it names. Only with `attach` does its `at` take effect."""
        if attach and pass_class.at is not None:
            self.attached.add(pass_class.name)
        if self.described(pass_class.name) is pass_class:
            return
        self._claim(pass_class.name, pass_class)
        _check_declarations(pass_class)
        if issubclass(pass_class, NativePass):
            self.native[pass_class.name] = pass_class
        else:
            self.passes[pass_class.name] = pass_class
        for analysis in (*required_by(pass_class), *pass_class.preserves):
            self.add_analysis(analysis)
        for constraint in (*pass_class.after, *pass_class.before, *results_required_by(pass_class)):
            if isinstance(target := constraint.target if isinstance(constraint, Needed) else constraint, type):
                self.add_pass(target)

    def add_analysis(self, analysis: AnalysisClass) -> None:
        _check_requirements(analysis)
        self.analyses.update({member.name: member for member in with_dependencies([analysis])})

    def add_pipeline(self, pipeline: Pipeline) -> None:
        if pipeline.name is not None and self.pipelines.get(pipeline.name) is not pipeline:
            self._claim(pipeline.name, pipeline)
            self.pipelines[pipeline.name] = pipeline
        for pass_class in pipeline.pass_classes():
            self.add_pass(pass_class)

    def described(self, name: str) -> type[Pass] | None:
        return self.passes.get(name) or self.native.get(name)

    def _claim(self, name: object, owner: type[Pass] | Pipeline) -> None:
        if not isinstance(name, str) or not _NAME.fullmatch(name):
            raise ParpmError(f"{_title(owner)} cannot be called {name!r}: use letters, digits, '-', '_' and '.'")
        if other := self.described(name) or self.pipelines.get(name):
            raise ParpmError(f"the name {name!r} is used twice: by {_title(other)} and by {_title(owner)}")


def _title(owner: type[Pass] | Pipeline) -> str:
    if isinstance(owner, Pipeline):
        return "a pipeline"
    return f"class {owner.__qualname__} in {owner.__module__.rpartition('.')[2]}"


def _check_declarations(pass_class: type[Pass]) -> None:
    owner = f"pass {pass_class.name}"
    if not hasattr(pass_class, "kind"):
        raise ParpmError(f"{owner} must derive from ModulePass, FunctionPass, LoopPass, MachinePass or NativePass")
    if pass_class.at is not None and not isinstance(pass_class.at, Point):
        raise ParpmError(f"`at` of {owner} must be a Point, such as Point.OPTIMISER_LAST, not {pass_class.at!r}")
    _check_point(pass_class, owner)
    for side in ("after", "before"):
        for constraint in _listed(pass_class, side, owner):
            target = constraint.target if isinstance(constraint, Needed) else constraint
            if not isinstance(target, str | Capability) and not _derives(target, Pass):
                raise ParpmError(f"`{side}` of {owner} takes pass classes, capabilities and names, not {target!r}")
    for capability in _listed(pass_class, "provides", owner):
        if not isinstance(capability, Capability):
            raise ParpmError(f"`provides` of {owner} takes values like Capability('name'), not {capability!r}")
    required = [entry for entry in _listed(pass_class, "requires", owner) if not _has_result(entry)]
    _check_analyses(required, owner, "requires")
    _check_analyses(_listed(pass_class, "preserves", owner), owner, "preserves")
    for analysis in required_by(pass_class):
        if pass_class.kind == "machine":
            raise ParpmError(f"{owner} requires {analysis.name}, but machine code has no IR to analyse")
        _check_requirements(analysis)
        hooked = has_hook(pass_class, "initialise") or has_hook(pass_class, "finalise")
        if analysis.scope == "module" and pass_class.kind != "module" and not hooked:
            raise ParpmError(
                f"{owner} requires {analysis.name}, a module analysis, but sees one function at a time. "
                "Ask for it in `initialise`, and return what `run` needs"
            )
    _check_hooks(pass_class, owner)
    _check_fields(pass_class, owner)


def _check_point(pass_class: type[Pass], owner: str) -> None:
    if pass_class.at in INNER_POINTS and pass_class.kind != "native":
        raise ParpmError(
            f"{owner} is written in Python, so it cannot run inside the inliner. "
            "Attach it at Point.BEFORE_INLINER or Point.OPTIMISER_START"
        )
    if pass_class.at is not None and (pass_class.at is Point.MACHINE_CODE) != (pass_class.kind == "machine"):
        raise ParpmError(f"{owner} cannot attach there: Point.MACHINE_CODE is the one point for a MachinePass")


def _has_result(entry: object) -> bool:
    if not isinstance(entry, type) or not issubclass(entry, Pass):
        return False
    return getattr(entry, "kind", "") == "module" or (has_hook(entry, "finalise") and entry.kind != "machine")


def _check_hooks(pass_class: type[Pass], owner: str) -> None:
    """A hook that would never be called is refused."""
    for written, hook in (("initialize", "initialise"), ("finalize", "finalise")):
        if hasattr(pass_class, written) and not has_hook(pass_class, hook):
            raise ParpmError(f"{owner} defines `{written}`, but the hook is spelt `{hook}`")
    for hook in ("initialise", "gate", "finalise"):
        if hasattr(pass_class, hook) and hook not in (getattr(idle, "__name__", "") for idle in pass_class._idle_hooks):
            raise ParpmError(f"{owner} defines `{hook}`, which a {pass_class.kind} pass does not have")


def _check_fields(pass_class: type[Pass], owner: str) -> None:
    fields = {option.field for option in options_of(pass_class).values()}
    if reserved := sorted(fields & {*Pass.__annotations__, "optional"}):
        raise ParpmError(f"{owner} annotates {reserved[0]!r}, which makes it an option. Assign it without a type")
    annotations = inspect.get_annotations(pass_class)
    plain = [name for name, hint in annotations.items() if "ClassVar" not in str(hint) and not hasattr(Pass, name)]
    # Not `is_dataclass`, which a class without the decorator inherits.
    if "__dataclass_fields__" not in vars(pass_class) and set(plain) - {"name", "optional"}:
        raise ParpmError(f"{owner} has options, so it must be a @dataclass(frozen=True)")


def _check_requirements(analysis: AnalysisClass, path: Sequence[AnalysisClass] = ()) -> None:
    owner = f"analysis {analysis.name}"
    _check_analyses(_listed(analysis, "requires", owner), owner, "requires")
    for other in analysis.requires:
        if other.scope not in _USABLE_SCOPES[analysis.scope]:
            raise ParpmError(f"{analysis.scope} {owner} cannot require the {other.scope} analysis {other.name}")
        if other not in path:
            _check_requirements(other, (*path, analysis))


def _check_analyses(listed: Sequence[object], owner: str, attribute: str) -> None:
    for entry in listed:
        if attribute == "requires" and (isinstance(entry, str) or _derives(entry, Pass)):
            raise ParpmError(
                f"{owner} requires {getattr(entry, 'name', entry)}, but only analysis classes can be required, and by "
                "a pass the result of a module pass or of `finalise`. "
                "To depend on a pass, write `after = (Needed(...),)`"
            )
        if not _derives(entry, Analysis) or not hasattr(entry, "scope"):
            raise ParpmError(f"`{attribute}` of {owner} takes analysis classes, not {entry!r}")


def _listed(declaring: type, attribute: str, owner: str) -> Sequence[object]:
    value = getattr(declaring, attribute)
    if type(value) not in (tuple, list):
        raise ParpmError(f"`{attribute}` of {owner} must be a tuple. With one entry, write `{attribute} = (entry,)`")
    return list(value)


def _derives(value: object, base: type) -> bool:
    return isinstance(value, type) and issubclass(value, base)
