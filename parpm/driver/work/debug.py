"""The jobs for debug information that shards have only stubs of."""

from collections.abc import Sequence
from pathlib import Path

from parpm.driver.jobs import Describe, Locate
from parpm.driver.work.context import JobContext
from parpm.llvm.flags import flag_value, is_turned_off
from parpm.llvm.module import open_module
from parpm.shards.dwarf.described import Described, index_description
from parpm.shards.dwarf.index import Index
from parpm.shards.dwarf.writer import ShardsDebugInfo
from parpm.shards.text.description import describe
from parpm.shards.text.stub_messages import without_stubs
from parpm.shards.workspace import Workspace, load_base
from parpm.support import typed_files


def describe_module(job: Describe, context: JobContext) -> None:
    workspace = Workspace(Path(job.workspace))
    description = describe(workspace.stubbed_parts(), load_base(workspace).listing)
    with open_module(description.text, job.target, context.diagnostics, keep_names=False) as module:
        code = module.object_code()
    typed_files.save(workspace.description, index_description(description, code))


def locate(job: Locate, context: JobContext) -> list[str]:
    return without_stubs(Workspace(Path(job.workspace)).stubbed_parts(), job.messages)


def load_for_join(workspace: Workspace, shards: int, flags: Sequence[str]) -> ShardsDebugInfo:
    indexes = [typed_files.load(workspace.file(shard, "dwarf"), Index) for shard in range(shards)]
    is_strict = flag_value(flags, "strict-dwarf") is not None and not is_turned_off(flags, "strict-dwarf")
    return ShardsDebugInfo(typed_files.load(workspace.description, Described), indexes, is_strict)
