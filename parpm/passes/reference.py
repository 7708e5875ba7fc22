"""Describes the passes, pipelines and analyses that are registered."""

import inspect
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from parpm.llvm.library_facts import default_triple
from parpm.passes.analyses import SHIPPED
from parpm.passes.catalogue import LlvmCatalogue, llvm_passes
from parpm.passes.python.loading import Plugins
from parpm.passes.python.printers import Printer
from parpm.plan.declarations import AnalysisClass, Pass, has_hook
from parpm.plan.departures import Traits
from parpm.plan.ordering import demands
from parpm.plan.pass_options import REQUIRED, options_of, value_text
from parpm.plan.pipelines import Item, Pipeline
from parpm.plan.requirements import required_by
from parpm.plan.syntax import Element


class Entry(NamedTuple):
    name: str
    kind: str
    text: str
    facts: list[tuple[str, str]]

    @property
    def summary(self) -> str:
        return self.text.partition("\n")[0]


def entries(plugins: Plugins | None, wanted: str | None) -> list[Entry]:
    """List the passes and analyses, the plugins' first.

    A native plugin cannot list its own, so it is asked for `wanted`.
    """
    found = list(_from_plugins(plugins)) if plugins else []
    for analysis in plugins.registry.analyses.values() if plugins else SHIPPED:
        facts = [("requires", _names(analysis.requires))]
        found.append(Entry(analysis.name, f"{analysis.scope} analysis", _documentation(analysis), facts))
    for name, levels in sorted(llvm_passes().items()):
        if not name.startswith(("require<", "invalidate<")) or name == wanted:
            found += [Entry(name, f"LLVM {level} pass", "", [("parameters", text)]) for level, text in levels.items()]
    if plugins and plugins.native and wanted and all(entry.name != wanted for entry in found):
        triple = default_triple()
        levels_found = LlvmCatalogue(Traits(triple), plugins.native, plugins.registry).levels_of(Element(wanted))
        found += [Entry(wanted, f"native {level} pass", "", []) for level in levels_found]
    return found


def _from_plugins(plugins: Plugins) -> Iterator[Entry]:
    registry = plugins.registry
    for name, pass_class in sorted({**registry.passes, **registry.native}.items()):
        if issubclass(pass_class, Printer):
            continue
        kind = "native pass" if name in registry.native else f"Python {pass_class.kind} pass"
        yield Entry(name, kind, _documentation(pass_class), list(_facts(pass_class)))
    for name, pipeline in sorted(registry.pipelines.items()):
        yield Entry(name, "pipeline", pipeline.description, [("passes", _spelled(pipeline))])


def _facts(pass_class: type[Pass]) -> Iterator[tuple[str, str]]:
    for key, option in options_of(pass_class).items():
        default = "needed" if option.default is REQUIRED else f"default {value_text(option.default)}"
        yield "option", f"{key}=<{option.expected}> ({default})"
    yield "attaches at", pass_class.at.value if pass_class.at else ""
    for demand in demands(pass_class):
        yield "order", demand.explain() + (", and needs it" if demand.needed else "")
    yield "provides", ", ".join(capability.name for capability in pass_class.provides)
    yield "requires", _names(required_by(pass_class))
    yield "preserves", _names(pass_class.preserves)
    yield "hooks", ", ".join(hook for hook in ("initialise", "gate", "finalise") if has_hook(pass_class, hook))


def _spelled(item: Item) -> str:
    if not isinstance(item, Pipeline):
        return item if isinstance(item, str) else item.name
    text = ",".join(map(_spelled, item.items))
    if item.edit is None:
        return text
    new = f": {','.join(map(_spelled, item.edit.items))}" if item.edit.items else ""
    return f"{text} [{item.edit.action} {_spelled(item.edit.anchor)}{new}]"


def _names(analyses: Iterable[AnalysisClass]) -> str:
    return ", ".join(analysis.name for analysis in analyses)


def _documentation(owner: type) -> str:
    text = vars(owner).get("__doc__") or ""
    # A dataclass without a docstring is given its signature as one.
    return "" if text.startswith(f"{owner.__name__}(") else inspect.cleandoc(text)
