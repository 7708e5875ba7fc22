"""What a running Python pass can ask of the pass manager."""

from functools import cached_property
from typing import Any, Literal, NamedTuple, overload

from parpm.llvm.ir.hierarchy import Function, Global, Instruction
from parpm.llvm.ir.session import IRError
from parpm.llvm.machine_code import MachineFunction
from parpm.passes.analyses.keeping import Analyses, AnalysisCache, AnalysisError
from parpm.passes.python.plain_data import Copies, packed_plain_data
from parpm.passes.run_state import RunState
from parpm.plan.declarations import Analysis, Pass, Result
from parpm.plan.requirements import required_by
from parpm.support.diagnostics import PassMessage
from parpm.support.errors import readable
from parpm.support.ir_strings import raw_text


class Surroundings(NamedTuple):
    """What all runs in a pass group share."""

    state: RunState
    hook: str
    cache: AnalysisCache
    copies: Copies
    objectors: list[str]
    """The pass behind each error so far."""


class Context(Analyses):
    """What a running pass can ask for: analyses, its state, and ways to report."""

    def __init__(
        self, around: Surroundings, owner: Pass, slot: str, function: Function | MachineFunction | None
    ) -> None:
        super().__init__(around.cache, f"pass {owner.name}", required_by(type(owner)), function)
        self._around, self._plugin_state, self._owner, self._slot = around, around.state.plugin_state, owner, slot

    @overload
    def get(self, analysis: type[Analysis[Result]], function: Any = None) -> Result: ...
    @overload
    def get(self, analysis: type[Pass]) -> Any: ...
    def get(self, analysis: Any, function: Any = None) -> Any:
        """An analysis's result, or a copy of what an earlier module pass or `finalise` returned."""
        if not (isinstance(analysis, type) and issubclass(analysis, Pass) and analysis in self._owner.requires):
            return super().get(analysis, function)
        if (packed := self._plugin_state.get("results", {}).get(analysis.name)) is None:
            raise AnalysisError(f"{analysis.name} has no result yet")
        return self._around.copies.of(packed)

    @cached_property
    def state(self) -> Any:
        """A copy of what the pass's `initialise` returned."""
        packed = self._plugin_state["states"].get(self._slot)
        return None if packed is None else self._around.copies.of(packed)

    def report(self, value: object) -> None:
        """Hand plain data about the current function to the pass's `finalise`."""
        if self._function is None:
            raise IRError("only the `run` of a function or loop pass can report")
        report = (raw_text(self._function.name), packed_plain_data(value))
        self._plugin_state["reports"].setdefault(self._slot, []).append(report)

    def share(self, symbol: Global) -> None:
        """In `initialise`: let the pass's `run` look this symbol up by name. New symbols are shared anyway."""
        if self._around.hook != "initialise":
            raise IRError("only `initialise` can share a symbol")
        if not isinstance(symbol, Global) or not symbol.name:
            raise IRError(f"only a function, variable or alias with a name can be shared, not {symbol!r}")
        self._plugin_state["shared"].setdefault(self._slot, []).append(symbol.module.session.linker_name(symbol))

    def print(self, *values: object) -> None:
        """Print a line on standard error, in an order that does not depend on the workers or on timing."""
        self._around.state.say(" ".join(map(str, values)) + "\n")

    def remark(self, message: str, at: Instruction | Function | None = None) -> None:
        self._say("output", f"{_place(at)}remark: {message} [{self._owner.name}]\n")

    def warn(self, message: str, at: Instruction | Function | None = None) -> None:
        self._say("warning", str(message) if at is None else f"{_place(at)}{message} [{self._owner.name}]")

    def error(self, message: str, at: Instruction | Function | None = None) -> None:
        """The compile fails once the pass has seen every function."""
        self._say("error", f"{_place(at)}{message} [{self._owner.name}]")
        self._around.objectors.append(self._owner.name)

    def _say(self, severity: Literal["error", "warning", "output"], text: str) -> None:
        self._around.state.module.diagnostics.append(PassMessage(severity, readable(raw_text(text))))


def _place(at: Instruction | Function | None) -> str:
    if at is None:
        return ""
    if not isinstance(at, Instruction | Function):
        raise IRError(f"a message comes first, and is about an instruction or a function, not {at!r}")
    if isinstance(at, Instruction) and (location := at.location) and location.line:
        return f"{location.file}:{location.line}:{location.column}: "
    function = at.function if isinstance(at, Instruction) else at
    fields = function.subprogram.fields if function.subprogram else {}
    known = f"{fields['file']['filename']}:{fields['line']}: " if fields.keys() >= {"file", "line"} else ""
    return f"{known}in function {function.name}: "
