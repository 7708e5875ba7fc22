"""The options that decide what a compile produces."""

import os
from dataclasses import dataclass
from typing import Any, Literal, get_args

from parpm.errors import ParpmError

Level = Literal["0", "1", "2", "3", "s", "z"]
Emit = Literal["obj", "bc", "ll"]
RelocationModel = Literal["pic", "static"]
CodeModel = Literal["tiny", "small", "kernel", "medium", "large"]
DebugLevel = Literal["arguments", "structure", "executions", "details"]

_DEBUGGING_AIDS = (
    *("debug_pass", "print_before", "print_after", "print_functions"),
    *("verify_each", "time_passes", "size_remarks"),
)


@dataclass(frozen=True, kw_only=True)
class Options:
    """With the input and the versions in use, these determine every byte of the output."""

    level: Level = "2"
    emit: Emit = "obj"
    shard_size: int | None = None
    exact: bool = False
    triple: str | None = None
    cpu: str | None = None
    features: str | None = None
    relocation_model: RelocationModel | None = None
    code_model: CodeModel | None = None
    llvm_args: tuple[str, ...] = ()
    passes: str | None = None
    """The pipeline, in LLVM's syntax. Without one, the level's standard pipeline runs."""
    plugins: tuple[str, ...] = ()
    """Python files, module names or native plugins. Each becomes an absolute path."""

    # These show what happens, and leave the output as it is.
    debug_pass: DebugLevel | None = None
    print_before: tuple[str, ...] = ()
    print_after: tuple[str, ...] = ()
    print_functions: tuple[str, ...] = ()
    verify_each: bool = False
    time_passes: bool = False
    size_remarks: bool = False
    reproducer_dir: str | None = None

    def __post_init__(self) -> None:
        choices = {
            "level": get_args(Level),
            "emit": get_args(Emit),
            "relocation_model": (None, *get_args(RelocationModel)),
            "code_model": (None, *get_args(CodeModel)),
            "debug_pass": (None, *get_args(DebugLevel)),
        }
        for field, allowed in choices.items():
            if getattr(self, field) not in allowed:
                raise ParpmError(f"{field} must be one of {allowed}, not {getattr(self, field)!r}")
        if self.shard_size is not None and self.shard_size < 1:
            raise ParpmError(f"the shard size must be at least 1, not {self.shard_size}")
        if isinstance(self.plugins, str):
            raise ParpmError(f"plugins must be a sequence of plugins, not the string {self.plugins!r}")
        # Options travel to a daemon, which has another working directory and another import path.
        if self.plugins:
            from parpm.plugin_files.locating import locate_plugin

            object.__setattr__(self, "plugins", tuple(dict.fromkeys(map(locate_plugin, self.plugins))))
        if self.reproducer_dir is not None:
            object.__setattr__(self, "reproducer_dir", os.path.abspath(self.reproducer_dir))

    @property
    def keeps_names(self) -> bool:
        """Names of local values cost time, and only IR output shows them."""
        return self.emit != "obj"

    @property
    def debugging(self) -> dict[str, Any]:
        """The debugging aids that are switched on."""
        return {name: value for name in _DEBUGGING_AIDS if (value := getattr(self, name))}

    def to_data(self) -> dict[str, Any]:
        return dict(vars(self))

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> "Options":
        fields: dict[str, Any] = {
            key: tuple(value) if isinstance(value, list) else value for key, value in data.items()
        }
        return cls(**fields)
