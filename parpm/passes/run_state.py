"""What one job's passes work on and leave behind, whichever kind they are."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypedDict

from parpm.errors import Diagnostic, ParpmError
from parpm.llvm.capi import library_function_names
from parpm.llvm.module import Module
from parpm.llvm.symbols import find, rename_all

if TYPE_CHECKING:
    from parpm.passes.loading import Plugins
    from parpm.passes.reproducers import Journal


class PassFailed(ParpmError):
    """A pass raised, crashed or broke the IR."""


class Carried(TypedDict):
    """What Python passes take from a barrier into its stage, and from there into the next barrier, by slot."""

    states: dict[str, bytes]
    shared: dict[str, list[bytes]]
    reports: dict[str, list[tuple[bytes, bytes]]]
    """Each report's function and packed value."""
    unexported: list[bytes]
    """The module's symbols that a shard cannot reach by declaring them."""


def nothing_carried() -> Carried:
    return Carried(states={}, shared={}, reports={}, unexported=[])


@dataclass
class RunState:
    module: Module
    """A native pass replaces it."""
    keep_names: bool
    plugins: "Plugins | None" = None
    debugging: Mapping[str, Any] = field(default_factory=dict)
    carried: Carried = field(default_factory=nothing_carried)
    user_names: Mapping[bytes, bytes] = field(default_factory=dict)
    """The names by which the user knows the symbols that are renamed while the module is split."""
    journal: "Journal | None" = None
    timings: dict[str, float] = field(default_factory=dict)
    cacheable: bool = True

    def outcome(self) -> dict[str, Any]:
        """What belongs in the job's result, besides its own."""
        unseen = self.plugins is not None and self.plugins.imported_unseen_code()
        timed = bool(self.debugging.get("time_passes"))
        entries = {"timings": self.timings, "uncacheable": timed or unseen or not self.cacheable}
        return {key: value for key, value in entries.items() if value}

    @contextmanager
    def under_user_names(self) -> Iterator[None]:
        """Give a shard's symbols their names back. Not a stand-in for a static `atoi`, which would pass for libc's."""
        restored = {
            name: original
            for name, original in self.user_names.items()
            if original and not original.startswith(b"llvm.") and not find(self.module, original)
            if (symbol := find(self.module, name)) and (symbol.is_local or original not in library_function_names())
        }
        rename_all(self.module, restored)
        yield
        rename_all(self.module, {original: name for name, original in restored.items()})

    def say(self, text: str) -> None:
        if text:
            self.module.diagnostics.append(Diagnostic("output", text))

    def add_time(self, name: str, seconds: float) -> None:
        self.timings[name] = self.timings.get(name, 0) + seconds
