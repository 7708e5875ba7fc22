"""What one job's passes work on and leave behind, whichever kind they are."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Protocol

from parpm.llvm.library_facts import library_function_names
from parpm.llvm.machine_code import MachineFunction
from parpm.llvm.module import Module
from parpm.llvm.symbols import find, rename_all
from parpm.options import DebugOptions
from parpm.passes.plugin_state import PluginState, empty_plugin_state
from parpm.passes.reproducers import Journal
from parpm.plan.registry import Registry
from parpm.plan.steps import PassGroup
from parpm.support.diagnostics import Diagnostic


class LoadedPlugins(Protocol):
    """What code outside `python/` needs of plugins. A compile without plugins never imports that folder."""

    packed: bytes
    native: list[str]
    registry: Registry

    def reason_not_to_cache(self) -> str | None: ...
    def has_read(self) -> bool: ...
    def run_group(self, state: "RunState", group: PassGroup) -> None: ...
    def discard_new_names(self, module: Module, /) -> None: ...
    def unexported_names(self, module: Module, /) -> list[bytes]: ...


@dataclass
class RunState:
    module: Module
    """The module that passes run on. A native pass replaces it with a new one."""
    keep_names: bool
    plugins: LoadedPlugins | None = None
    debug_options: DebugOptions = field(default_factory=DebugOptions)
    plugin_state: PluginState = field(default_factory=empty_plugin_state)
    user_names: Mapping[bytes, bytes] = field(default_factory=dict)
    """The names by which the user knows the symbols that are renamed while the module is split."""
    journal: Journal | None = None
    timings: dict[str, float] = field(default_factory=dict)
    cacheable: bool = True
    runs_unwatched_code: bool = False
    has_changed: bool = False
    """Whether a Python pass has changed the module."""
    machine_code: list[MachineFunction] = field(default_factory=list)

    @property
    def reason_not_to_cache(self) -> str | None:
        """A reason why the result cannot be cached, if there is one that the user may not know of."""
        if not self.cacheable:
            return None
        if self.runs_unwatched_code:
            return "a native pass may read anything; describe it with a NativePass that says `cacheable = True`"
        return self.plugins.reason_not_to_cache() if self.plugins else None

    @property
    def is_repeatable(self) -> bool:
        return self.cacheable and not self.debug_options.time_passes and not self.reason_not_to_cache

    @contextmanager
    def under_user_names(self) -> Iterator[None]:
        """Restore a shard's names, except that of a stand-in for a static `atoi`, which would pass for libc's."""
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
