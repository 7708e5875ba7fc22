"""What a running Python pass can ask of the pass manager."""

from functools import cached_property
from typing import Any

from parpm.llvm.ir.session import IRError
from parpm.llvm.ir.values import Function, Global, linker_name
from parpm.passes.analyses.keeping import Analyses, AnalysisCache
from parpm.passes.run_state import RunState
from parpm.plan.declarations import Pass
from parpm.plan.requirements import required_by
from parpm.support.diagnostics import Diagnostic
from parpm_workers import packing


class Context(Analyses):
    """Besides `get` and `cached`, which give analyses."""

    def __init__(
        self, run_state: RunState, cache: AnalysisCache, owner: Pass, slot: str, hook: str, function: Function | None
    ) -> None:
        super().__init__(cache, f"pass {owner.name}", required_by(type(owner)), function)
        self._run_state, self._slot, self._hook = run_state, slot, hook

    @cached_property
    def state(self) -> Any:
        """A copy of what the pass's `initialise` returned."""
        packed = self._run_state.carried["states"].get(self._slot)
        return None if packed is None else packing.unpack(packed)

    def report(self, value: object) -> None:
        """Hand plain data about the current function to the pass's `finalise`."""
        if self._function is None:
            raise IRError("only the `run` of a function or loop pass can report")
        report = (linker_name(self._function), packed_plain_data(value))
        self._run_state.carried["reports"].setdefault(self._slot, []).append(report)

    def share(self, symbol: Global) -> None:
        """In `initialise`: let the pass's `run` look this symbol up by name. New symbols are shared anyway."""
        if self._hook != "initialise":
            raise IRError("only `initialise` can share a symbol")
        if not isinstance(symbol, Global) or not symbol.name:
            raise IRError(f"only a function, variable or alias with a name can be shared, not {symbol!r}")
        self._run_state.carried["shared"].setdefault(self._slot, []).append(linker_name(symbol))

    def print(self, *values: object) -> None:
        """Print a line on standard error, in an order that does not depend on the workers or on timing."""
        self._run_state.say(" ".join(map(str, values)) + "\n")

    def warn(self, message: str) -> None:
        self._run_state.module.diagnostics.append(Diagnostic("warning", str(message)))


def packed_plain_data(value: object) -> bytes:
    try:
        packed = packing.pack(value)
        packing.unpack(packed)
    except (TypeError, ValueError, OverflowError) as error:
        raise TypeError(
            "only plain data travels between processes: None, bool, 64-bit int, float, str, bytes, "
            f"and lists and str-keyed dicts of those ({error})"
        ) from error
    return packed
