"""Which analyses a pass needs, and how long each result is kept."""

from collections.abc import Iterable, Sequence

from parpm.plan.declarations import AnalysisClass, Pass
from parpm.support.errors import ParpmError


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
    listed = dict.fromkeys((*pass_class._implied, *pass_class.requires))
    return [entry for entry in listed if not issubclass(entry, Pass)]


def results_required_by(pass_class: type[Pass]) -> list[type[Pass]]:
    return [entry for entry in pass_class.requires if issubclass(entry, Pass)]


def freed_after(passes: Sequence[type[Pass]]) -> list[list[AnalysisClass]]:
    """For each of these adjacent passes, the analyses whose last user it is."""
    last_user = {
        analysis: index
        for index, pass_class in enumerate(passes)
        for analysis in with_dependencies(required_by(pass_class))
        if analysis.scope != "immutable"
    }
    return [[analysis for analysis, last in last_user.items() if last == index] for index in range(len(passes))]
