"""Computes analyses on demand, and keeps each result for as long as it is true and has a user."""

from collections.abc import Callable, Collection, Hashable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Protocol

from parpm.plan.declarations import Analysis, AnalysisClass, Result


class AnalysisError(Exception):
    """A pass or an analysis broke the rules for analyses."""


class Watched(Protocol):
    """The IR, as far as the cache needs to know it."""

    def version(self, unit: Any, /) -> int | None:
        """A number that every change to the unit alters, or None once it is erased."""

    def read_only(self) -> AbstractContextManager[None]: ...


@dataclass
class _Entry:
    result: Any
    version: int | None


class AnalysisCache:
    def __init__(self, ir: Watched, module: Hashable, log: Callable[[str, AnalysisClass, Any], None]) -> None:
        self._ir, self._module, self._log = ir, module, log
        self._entries: dict[tuple[AnalysisClass, Hashable], _Entry] = {}
        self.preserved: Collection[AnalysisClass] = ()
        """What the running pass promises to keep true."""

    def get(self, analysis: AnalysisClass, function: Hashable | None, *, compute: bool) -> Any:
        unit = function if analysis.scope == "function" else self._module
        if unit is None:
            raise AnalysisError(f"{analysis.name} is a function analysis: say which function it is wanted for")
        entry = self._entries.get((analysis, unit))
        if entry and (not self._changed(analysis, unit, entry) or analysis in self.preserved):
            return entry.result
        if not compute:
            return None
        self._log("computing", analysis, unit)
        entry = self._entries[analysis, unit] = _Entry(self._compute(analysis, unit), self._ir.version(unit))
        return entry.result

    def finish_pass(self, *, verify: bool) -> None:
        """Drop what the pass has made stale."""
        kept = []
        for analysis, unit, entry in self._outdated():
            if analysis in self.preserved and self._ir.version(unit) is not None:
                entry.version = self._ir.version(unit)
                kept.append((analysis, unit, entry))
            else:
                self._log("invalidating", analysis, unit)
                del self._entries[analysis, unit]
        self.preserved = ()
        # A cache of its own, so that checking neither trusts nor alters what this one holds.
        fresh = AnalysisCache(self._ir, self._module, lambda *_: None)
        for analysis, unit, entry in kept if verify else ():
            if not analysis().same(entry.result, fresh.get(analysis, unit, compute=True)):
                raise AnalysisError(f"it claims to preserve {analysis.name}, which no longer holds for {unit!r}")

    def free(self, analyses: Collection[AnalysisClass]) -> None:
        for analysis, unit in [key for key in self._entries if key[0] in analyses]:
            self._log("freeing", analysis, unit)
            del self._entries[analysis, unit]

    def _outdated(self) -> Iterator[tuple[AnalysisClass, Hashable, _Entry]]:
        return ((*key, entry) for key, entry in list(self._entries.items()) if self._changed(*key, entry))

    def _changed(self, analysis: AnalysisClass, unit: Hashable, entry: _Entry) -> bool:
        return analysis.scope != "immutable" and entry.version != self._ir.version(unit)

    def _compute(self, analysis: AnalysisClass, unit: Hashable) -> Any:
        function = unit if analysis.scope == "function" else None
        with self._ir.read_only():
            return analysis().compute(unit, Analyses(self, f"analysis {analysis.name}", analysis.requires, function))


class Analyses:
    """The analyses that one pass or analysis may ask for."""

    def __init__(self, cache: AnalysisCache, asker: str, declared: Collection[AnalysisClass], function: Any) -> None:
        self._cache, self._asker, self._declared, self._function = cache, asker, declared, function

    def get(self, analysis: type[Analysis[Result]], function: Any = None) -> Result:
        """The result, computed now if need be. Code that sees the whole module names the function."""
        if analysis not in self._declared:
            name = getattr(analysis, "__name__", analysis)
            raise AnalysisError(f"{self._asker} asks for {name} without listing it in `requires`")
        result: Result = self._cache.get(analysis, self._unit(function), compute=True)
        return result

    def cached(self, analysis: type[Analysis[Result]], function: Any = None) -> Result | None:
        """The result if it is at hand and still true. This needs no entry in `requires`."""
        result: Result | None = self._cache.get(analysis, self._unit(function), compute=False)
        return result

    def _unit(self, function: Any) -> Any:
        if self._function is not None and function not in (None, self._function):
            raise AnalysisError(f"{self._asker} works on one function, and cannot ask about another")
        return self._function if function is None else function
