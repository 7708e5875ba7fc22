"""The options that decide what a compile produces."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, get_args

from parpm.support.errors import ParpmError
from parpm.support.plugin_paths import locate_plugin

Level = Literal["0", "1", "2", "3", "s", "z"]
Emit = Literal["obj", "bc", "ll"]
RelocationModel = Literal["pic", "static"]
CodeModel = Literal["tiny", "small", "kernel", "medium", "large"]
DebugLevel = Literal["arguments", "structure", "executions", "details"]
DEFAULT_SHARD_SIZE = 6000
SMALL_MODULE = 12_000
"""Instructions as a front end emits them. Below this, more workers cost more time than they save."""
_PASS_NAME = re.compile(r"(?:^|[,(])\s*([\w-]+)")


class DebugOptions(NamedTuple):
    """The options that show what happens. They change the output only of a module with debug information."""

    debug_pass: str | None = None
    print_before: Sequence[str] = ()
    print_after: Sequence[str] = ()
    print_functions: Sequence[str] = ()
    verify_each: bool = False
    time_passes: bool = False
    size_remarks: bool = False
    record_remarks: str | None = None

    @property
    def is_any_on(self) -> bool:
        return any(self)

    @property
    def traces(self) -> bool:
        return self.debug_pass in ("executions", "details")

    def printed(self, side: str) -> Sequence[str]:
        return self.print_before if side == "before" else self.print_after


@dataclass(frozen=True, kw_only=True)
class Options:
    """With the input and the versions in use, these determine every byte of the output."""

    level: Level = "2"
    emit: Emit = "obj"
    shard_size: int | None = None
    exact: bool = False
    growth_limit: int | None = None
    """The instructions that a function may gain by inlining statics that have no other call. LLVM has no limit."""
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
    llvm: str | None = None
    """An LLVM's prefix or library, or a Rust toolchain's folder. Without one, PARPM_LLVM and the input decide."""
    compiler_pipeline: str | None = None
    """What the level's `default<On>` stands for, as a compiler prints it with `-mllvm -print-pipeline-passes`."""
    verify_input: bool = True
    """False for IR that a compiler has just written, which that compiler would not verify either."""

    debug_pass: DebugLevel | None = None
    print_before: tuple[str, ...] = ()
    print_after: tuple[str, ...] = ()
    print_functions: tuple[str, ...] = ()
    verify_each: bool = False
    time_passes: bool = False
    size_remarks: bool = False
    record_remarks: str | None = None
    """A regular expression. The optimisation records of the passes that it matches come as `output`, in YAML."""
    reproducer_dir: str | None = None
    parts: int | None = None
    """How many workers share the reading of a large module, in place of all that are free. The output is the same."""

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
        if self.shard_size is not None and self.shard_size >> 63:
            raise ParpmError("the shard size must be under 2**63")
        if self.growth_limit is not None and not 0 <= self.growth_limit < 1 << 63:
            raise ParpmError(f"the growth limit must be at least 0 and under 2**63, not {self.growth_limit}")
        if self.parts is not None and not 1 <= self.parts < 1 << 63:
            raise ParpmError(f"the number of parts must be at least 1 and under 2**63, not {self.parts}")
        if isinstance(self.plugins, str):
            raise ParpmError(f"plugins must be a sequence of plugins, not the string {self.plugins!r}")
        for switch in ("exact", "verify_input", "verify_each", "time_passes", "size_remarks"):
            object.__setattr__(self, switch, bool(getattr(self, switch)))
        # Options travel to a daemon, which has another working directory and another import path.
        if self.plugins:
            object.__setattr__(self, "plugins", tuple(dict.fromkeys(map(locate_plugin, self.plugins))))
        for field in ("reproducer_dir", "llvm"):
            if (path := getattr(self, field)) is not None:
                object.__setattr__(self, field, os.path.abspath(path))

    def names_pass(self, name: str) -> bool:
        """Whether the pipeline, as it is written, has a pass or a standard pipeline of this very name."""
        return name in _PASS_NAME.findall(f"{self.passes or ''},{self.compiler_pipeline or ''}")

    @property
    def keeps_names(self) -> bool:
        """Names of local values cost time, and only IR output and AddressSanitizer's reports show them."""
        return self.emit != "obj" or self.names_pass("asan") or self.names_pass("hwasan")

    @property
    def debug_options(self) -> DebugOptions:
        return DebugOptions(*(getattr(self, name) for name in DebugOptions._fields))

    def to_data(self) -> dict[str, object]:
        return dict(vars(self))

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> "Options":
        fields: dict[str, Any] = {
            key: tuple(value) if isinstance(value, list) else value for key, value in data.items()
        }
        return cls(**fields)
