"""The classes from which a plugin derives its passes, and what a pass declares about itself."""

import re
from collections.abc import Sequence
from enum import Enum
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, NoReturn

if TYPE_CHECKING:
    from parpm.llvm.ir.module import Module
    from parpm.llvm.ir.values import Function
    from parpm.passes.context import Context
    from parpm.pipeline.analyses import AnalysisClass


class Point(Enum):
    """The places in a standard pipeline to which a pass can attach, in running order."""

    EARLIEST = "earliest"
    BEFORE_INLINER = "before-inliner"
    OPTIMISER_START = "optimiser-start"
    VECTORISER_START = "vectoriser-start"
    OPTIMISER_LAST = "optimiser-last"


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


class Pass:
    """A value: the fields of a frozen dataclass are its options, and it holds nothing else."""

    name: ClassVar[str]
    kind: ClassVar[str]
    at: ClassVar[Point | None] = None
    after: ClassVar[Sequence[Constraint]] = ()
    before: ClassVar[Sequence[Constraint]] = ()
    because: ClassVar[str] = ""
    provides: ClassVar[Sequence[Capability]] = ()
    requires: ClassVar[Sequence["AnalysisClass"]] = ()
    preserves: ClassVar[Sequence["AnalysisClass"]] = ()
    cacheable: ClassVar[bool] = True
    _implied: ClassVar[Sequence["AnalysisClass"]] = ()
    """What every pass of its kind requires without saying so."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "name" not in vars(cls):
            cls.name = dashed(cls.__name__)

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError(
            f"cannot set {name!r}: copies of a pass run in several processes, so it holds only its options, as a "
            "@dataclass(frozen=True). Hand results to `finalise` with `context.report`"
        )


class ModulePass(Pass):
    """Runs once, on the whole module, after every function has been through all that precedes it."""

    kind = "module"

    def run(self, module: "Module", context: "Context") -> None:
        raise NotImplementedError


class PerFunctionPass(Pass):
    """What function and loop passes have in common."""

    optional: ClassVar[bool] = True
    """An optional pass skips `optnone` functions."""

    def initialise(self, module: "Module", context: "Context") -> object:
        """Runs once, in the barrier before the pass's stage. The plain data that it returns is `context.state`."""
        return None

    def gate(self, function: "Function") -> bool:
        """Whether to run on this function."""
        return True

    def finalise(self, module: "Module", results: Sequence[FunctionResult], context: "Context") -> None:
        """Runs once, in the barrier after the pass's stage, with the reports in the order of the module's functions."""


class FunctionPass(PerFunctionPass):
    """Runs on each function that the module defines, on any core."""

    kind = "function"

    def run(self, function: "Function", context: "Context") -> None:
        raise NotImplementedError


class NativePass(Pass):
    """Describes a pass of a native plugin, so that it can be ordered. `name` is its name in pipeline text."""

    kind = "native"
    cxx_class: ClassVar[str] = ""
    """The C++ class, needed only for a pass that has no name in pipeline text."""


def has_hook(pass_class: type[Pass], hook: str) -> bool:
    return issubclass(pass_class, PerFunctionPass) and getattr(pass_class, hook) is not getattr(PerFunctionPass, hook)
