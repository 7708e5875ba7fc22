"""What a pass or an analysis declares about itself."""

import re
from collections.abc import Sequence
from enum import Enum
from typing import Any, ClassVar, Generic, NamedTuple, NoReturn, TypeVar


class Point(Enum):
    """The places in a standard pipeline to which a pass can attach, in running order."""

    LINK_TIME = "link-time"
    EARLIEST = "earliest"
    BEFORE_INLINER = "before-inliner"
    PEEPHOLE = "peephole"
    SCALAR_OPTIMISER_LATE = "scalar-optimiser-late"
    OPTIMISER_START = "optimiser-start"
    VECTORISER_START = "vectoriser-start"
    OPTIMISER_LAST = "optimiser-last"
    MACHINE_CODE = "machine-code"


INNER_POINTS = (Point.PEEPHOLE, Point.SCALAR_OPTIMISER_LATE)
"""These points lie inside the inliner, where only LLVM can call a pass."""


class Capability(NamedTuple):
    """Something that a pass does. Plugins that use the same name can order themselves without importing each other."""

    name: str


class Needed(NamedTuple):
    """In `before` or `after`: the pipeline is refused if it lacks this."""

    target: type["Pass"] | Capability | str


Constraint = type["Pass"] | Capability | str | Needed


class FunctionResult(NamedTuple):
    """What one call of `Context.report` handed over."""

    function: str
    value: Any


def dashed(class_name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|_", "-", class_name.strip("_")).lower()


Result = TypeVar("Result")


class Analysis(Generic[Result]):
    """Computes a fact about the IR, and changes nothing."""

    name: ClassVar[str]
    scope: ClassVar[str]
    requires: ClassVar[Sequence["AnalysisClass"]] = ()

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "name" not in vars(cls):
            cls.name = dashed(cls.__name__)

    def compute(self, unit: Any, analyses: Any, /) -> Result:
        raise NotImplementedError

    def same(self, kept: Result, fresh: Result) -> bool:
        """Whether a preserved result still holds, for `--verify-each`."""
        compares_by_identity = type(kept).__eq__ is object.__eq__ and hasattr(kept, "__dict__")
        return vars(kept) == vars(fresh) if compares_by_identity else kept == fresh


AnalysisClass = type[Analysis[Any]]


class Pass:
    """A value: the fields of a frozen dataclass are its options, and it holds nothing else."""

    name: ClassVar[str]
    kind: ClassVar[str]
    at: ClassVar[Point | None] = None
    after: ClassVar[Sequence[Constraint]] = ()
    before: ClassVar[Sequence[Constraint]] = ()
    because: ClassVar[str] = ""
    provides: ClassVar[Sequence[Capability]] = ()
    requires: ClassVar[Sequence["AnalysisClass | type[Pass]"]] = ()
    preserves: ClassVar[Sequence["AnalysisClass"]] = ()
    cacheable: ClassVar[bool] = True
    _implied: ClassVar[Sequence["AnalysisClass"]] = ()
    """What every pass of its kind requires without saying so."""
    _idle_hooks: ClassVar[Sequence[object]] = ()
    """The hooks that its kind has until a pass defines its own."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "name" not in vars(cls):
            cls.name = dashed(cls.__name__)

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError(
            f"cannot set {name!r}: copies of a pass run in several processes, so it holds only its options, as a "
            "@dataclass(frozen=True). Hand results to `finalise` with `context.report`"
        )


class NativePass(Pass):
    """Describes a pass of a native plugin, so that it can be ordered. `name` is its name in pipeline text."""

    kind = "native"
    cxx_class: ClassVar[str] = ""
    """The C++ class, needed only for a pass that has no name in pipeline text."""


def is_vouched_for(native: type[Pass] | None) -> bool:
    """parpm cannot see what native code reads, so the class that describes it must itself say that it is cacheable."""
    return native is not None and native.cacheable and any("cacheable" in vars(each) for each in native.__mro__[:-2])


def has_hook(pass_class: type[Pass], hook: str) -> bool:
    return bool(pass_class._idle_hooks) and getattr(pass_class, hook, None) not in (None, *pass_class._idle_hooks)
