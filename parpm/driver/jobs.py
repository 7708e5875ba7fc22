"""What a worker can be asked to do, and what each job gives back. `work/serve.py` says which function does it."""

from typing import Any, ClassVar, Generic, TypeVar, get_args

import msgspec

from parpm.llvm.flags import Target
from parpm.options import DebugOptions, Options
from parpm.passes.plugin_state import PluginState
from parpm.plan.steps import PassGroup, Step
from parpm.shards.boundary.views import View
from parpm.shards.text.tokens import Naming
from parpm.support.diagnostics import Packed
from parpm.support.few_shards import FewShards

Value = TypeVar("Value")


class Record(msgspec.Struct, frozen=True):
    """Travels as plain data, and is checked against its types on arrival."""


class Outline(Record, frozen=True):
    """What the coordinator knows of a shard."""

    waits_for: list[int]
    cost: int
    largest: list[bytes]


class Split(Record, frozen=True):
    """A barrier's module, in its workspace."""

    shards: list[Outline]
    plugin_state: PluginState
    has_stubs: bool
    """Whether stubs replace the types, files and lines of the module's debug information."""


class Opened(Record, frozen=True):
    target: Target
    steps: list[Step]
    split: Split | None
    """The shards, or None if the module was finished in one piece."""


class OpenedPart(Record, frozen=True):
    target: Target
    steps: list[Step]
    plugin_state: PluginState
    instructions: int


class Exporting(Record, frozen=True):
    """What a shard needs to know in order to offer its symbols to those that wait for it."""

    naming: Naming
    views: dict[bytes, View]
    """The views of the functions that are imported beyond the usual size."""


class Prepared(Record, frozen=True):
    """What goes with a shard's text."""

    kept: list[bytes]
    used: list[bytes]
    """Its part of the module's own `llvm.compiler.used`."""
    questions: list[bytes]
    """Names that its assembly makes stand for others."""
    user_names: dict[bytes, bytes]
    imports: list[bytes]
    acyclic_imports: list[bytes]
    exporting: Exporting | None
    shows_constructors: bool
    reads_files: bool
    """Some assembly in the module may."""


class Extraction(Record, frozen=True):
    prepared: Prepared
    key: str
    """Stands for the text. Nothing if only the text can, and that was not asked for."""
    exporters: list[int]
    """The shards whose offers go into it."""


class Resumption(Record, frozen=True):
    """Late IPA's decisions about one shard."""

    kept: list[bytes]
    attributes: list[tuple[dict[bytes, int], list[bytes]]]


class Optimised(Record, frozen=True):
    size: int
    reports: dict[str, list[tuple[bytes, bytes]]]


class Job(Record, Generic[Value], frozen=True, tag_field="kind"):
    runs_passes: ClassVar[bool] = False

    @property
    def name(self) -> str:
        return str(self.__struct_config__.tag)


class Open(Job[Opened], frozen=True, tag="open"):
    """Read the inputs, make their plan, and run the first barrier."""

    runs_passes = True
    inputs: dict[str, str]
    """Each file, and the name by which the user knows it."""
    options: Options
    whole: bool
    workspace: str
    output: str


class Merge(Job[Split | None], frozen=True, tag="merge"):
    """Join the outputs of the `previous` workspace's `stage`, and run the barrier that `steps` starts with."""

    runs_passes = True
    previous: str
    stage: str
    steps: list[Step]
    plugin_state: PluginState
    target: Target
    options: Options
    workspace: str
    output: str


class OpenPart(Job[OpenedPart], frozen=True, tag="part"):
    """Read some of a module's functions, run the first passes on them, and summarise them."""

    runs_passes = True
    input: str
    options: Options
    workspace: str
    part: int
    parts: int


class LayOut(Job[Split], frozen=True, tag="lay out"):
    """Run the passes on the parts' summaries, and partition."""

    workspace: str
    parts: int
    instructions: int
    plugin_state: PluginState
    target: Target
    options: Options


class Extract(Job[Extraction], frozen=True, tag="extract"):
    """Choose what goes into a shard's text. Write that text, and its ingredients, if the job has files for them."""

    workspace: str
    shard: int
    wants_user_names: bool
    wants_key: bool


class Optimise(Job[Optimised], frozen=True, tag="optimise"):
    """Run a stage on a shard's text, and write its object or its text. The only portable job."""

    runs_passes = True
    groups: list[PassGroup]
    target: Target
    keep_names: bool
    debug_options: DebugOptions
    plugin_state: PluginState
    prepared: Prepared
    resumption: Resumption | None


class Describe(Job[None], frozen=True, tag="describe"):
    """Have LLVM write the DWARF of all that the shards have stubs of, and index it."""

    workspace: str
    target: Target


class Locate(Job[list[str]], frozen=True, tag="locate"):
    """Put real files and lines into these messages."""

    workspace: str
    messages: list[str]


class Decide(Job[list[Resumption]], frozen=True, tag="decide"):
    """Late IPA: what each shard must still keep, and may now assume."""

    workspace: str
    hands_on_attributes: bool


class Link(Job[None], frozen=True, tag="link"):
    workspace: str
    target: Target
    output: str


class Conclude(Job[None], frozen=True, tag="conclude"):
    """Hand the reports of the passes on machine code to their `finalise`."""

    runs_passes = True
    group: PassGroup
    plugin_state: PluginState
    target: Target


AnyJob = Open | Merge | OpenPart | LayOut | Extract | Optimise | Describe | Locate | Decide | Link | Conclude


class Request(Record, Generic[Value], frozen=True):
    job: Value
    lasting_flags: tuple[str, ...]
    journal: str | None = None
    """The folder in which to note each pass before it runs."""


class Reply(Record, frozen=True):
    result: object
    diagnostics: list[Packed]
    timings: dict[str, float]
    error: str | None = None
    error_kind: str = ""
    """The name of its class."""
    text_bytes: tuple[int, int] = (0, 0)
    """The bytes of IR that the job has printed, and those that it has parsed."""
    few_shards: FewShards | None = None


def to_data(value: object) -> object:
    return msgspec.to_builtins(value, builtin_types=(bytes,))


def from_data(data: object, kind: type[Value]) -> Value:
    return msgspec.convert(data, kind, strict=False, builtin_types=(bytes,))


def result_of(job: Job[Value], reply: Reply) -> Value:
    declared: Any = job
    kind: type[Value] = get_args(declared.__orig_bases__[0])[0]
    return from_data(reply.result, kind)
