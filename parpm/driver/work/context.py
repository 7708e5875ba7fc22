"""What one job has at hand, and what it has to say besides its result."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from parpm.driver.jobs import Reply, to_data
from parpm.llvm.module import Module
from parpm.llvm.process_state import flags_left_behind, is_own_process
from parpm.llvm.records import Records
from parpm.options import DebugOptions
from parpm.passes.reproducers import Journal
from parpm.passes.run_state import LoadedPlugins
from parpm.passes.runner import Runner
from parpm.shards.boundary.naming import restore_names
from parpm.support.diagnostics import CacheNotice, Diagnostic, Remark, RemarkRecords, packed
from parpm.support.errors import ParpmError, readable
from parpm.support.few_shards import FewShards
from parpm_workers.job import Job, Outcome

# A new worker starts sooner than such a module is freed, and the allocator would keep the memory.
_LARGE_TEXT = 4 << 20


class JobContext:
    def __init__(self, job: Job, lasting_flags: Sequence[str], journal: str | None) -> None:
        self.reads = {role: Path(path) for role, path in job.reads.items()}
        self.writes = {role: Path(path) for role, path in job.writes.items()}
        self.diagnostics: list[Diagnostic] = []
        self._is_spent = False
        self.few_shards: FewShards | None = None
        self._lasting_flags, self._journal = lasting_flags, Journal(Path(journal)) if journal else None
        self._runner: Runner | None = None
        self._records: Records | None = None

    @cached_property
    def plugins(self) -> LoadedPlugins | None:
        if "plugins" not in self.reads:
            return None
        from parpm.passes.python.loading import load_plugins  # Deferred: it brings the whole IR API.

        return load_plugins(self.reads["plugins"].read_bytes())

    def runner(self, module: Module, keep_names: bool, debug_options: DebugOptions) -> Runner:
        self._runner = Runner(module, keep_names, self.plugins, debug_options, journal=self._journal)
        self._records = Records(module, debug_options.record_remarks) if debug_options.record_remarks else None
        return self._runner

    def note_held(self, text_bytes: int) -> None:
        """The job has held a module, or the summary of one, with this much text."""
        self._is_spent |= text_bytes > _LARGE_TEXT

    def success(self, result: object) -> Outcome:
        # A thread's process cannot be replaced. Asked after the job, since another may set its flags meanwhile.
        left = set() if is_own_process() else flags_left_behind()
        if others := sorted(left.difference(self._lasting_flags)):
            message = (
                f"another compile in this process set {' '.join(others)}, which LLVM may still apply, "
                "so the result is not cached. The process back end keeps compiles apart"
            )
            self.diagnostics.append(CacheNotice("warning", message))
        if self._runner:
            self._finish_remarks(self._runner.user_names)
            if reason := self._runner.reason_not_to_cache:
                self.diagnostics.append(CacheNotice("note", f"the result is not cached: {reason}"))
        reply = Reply(result, list(map(packed, self.diagnostics)), {}, few_shards=self.few_shards)
        if runner := self._runner:
            reply = replace(reply, timings=runner.timings, text_bytes=(runner.module.printed, runner.module.parsed))
        repeatable = not left and (not self._runner or self._runner.is_repeatable)
        leaves_state = bool(self._runner and (not self._runner.cacheable or (self.plugins and self.plugins.has_read())))
        return Outcome(to_data(reply), repeatable, spent=self._is_spent, leaves_state=leaves_state)

    def _finish_remarks(self, user_names: Mapping[bytes, bytes]) -> None:
        if self._records and (records := self._records.text()):
            self.diagnostics.append(RemarkRecords("output", readable(records)))
        for index, said in enumerate(self.diagnostics if user_names else ()):
            if isinstance(said, Remark):
                restored = restore_names(said.message.encode(errors="backslashreplace"), user_names)
                self.diagnostics[index] = said._replace(message=readable(restored))

    def failure(self, error: ParpmError) -> Outcome:
        said, kind = self.diagnostics + error.diagnostics, type(error).__name__
        return Outcome(
            to_data(Reply(None, list(map(packed, said)), {}, str(error), kind)), repeatable=False, leaves_state=True
        )
