"""The classes from which analyses derive, and how long each result is kept."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

from parpm.errors import ParpmError
from parpm.pipeline.passes import Pass, dashed

if TYPE_CHECKING:
    from parpm.llvm.ir.module import Module
    from parpm.llvm.ir.values import Function
    from parpm.pipeline.analysis_cache import Analyses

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

    def compute(self, unit: Any, analyses: "Analyses", /) -> Result:
        raise NotImplementedError

    def same(self, kept: Result, fresh: Result) -> bool:
        """Whether a preserved result still holds, for `--verify-each`."""
        compares_by_identity = type(kept).__eq__ is object.__eq__ and hasattr(kept, "__dict__")
        return vars(kept) == vars(fresh) if compares_by_identity else kept == fresh


AnalysisClass = type[Analysis[Any]]


class FunctionAnalysis(Analysis[Result]):
    """A fact about one function's body."""

    scope = "function"

    def compute(self, function: "Function", analyses: "Analyses", /) -> Result:
        raise NotImplementedError


class ModuleAnalysis(Analysis[Result]):
    """A fact about the whole module, which only code that runs in a barrier can ask for."""

    scope = "module"

    def compute(self, module: "Module", analyses: "Analyses", /) -> Result:
        raise NotImplementedError


class ImmutableAnalysis(Analysis[Result]):
    """Plain data that no pass can change, such as facts about the target."""

    scope = "immutable"

    def compute(self, module: "Module", analyses: "Analyses", /) -> Result:
        raise NotImplementedError


def with_dependencies(analyses: Iterable[AnalysisClass], path: Sequence[AnalysisClass] = ()) -> list[AnalysisClass]:
    """These analyses and all that they require, each after its requirements."""
    ordered: dict[AnalysisClass, None] = {}
    for analysis in analyses:
        if analysis in path:
            cycle = " -> ".join(member.name for member in (*path[path.index(analysis) :], analysis))
            raise ParpmError(f"analyses require each other in a cycle: {cycle}")
        ordered.update(dict.fromkeys((*with_dependencies(analysis.requires, (*path, analysis)), analysis)))
    return list(ordered)


def required_by(pass_class: type[Pass]) -> list[AnalysisClass]:
    """What the pass may ask for. A loop pass has the loops without saying so."""
    return list(dict.fromkeys((*pass_class._implied, *pass_class.requires)))


def freed_after(passes: Sequence[type[Pass]]) -> list[list[AnalysisClass]]:
    """For each of these adjacent passes, the analyses whose last user it is."""
    last_user = {
        analysis: index
        for index, pass_class in enumerate(passes)
        for analysis in with_dependencies(required_by(pass_class))
        if analysis.scope != "immutable"
    }
    return [[analysis for analysis, last in last_user.items() if last == index] for index in range(len(passes))]
