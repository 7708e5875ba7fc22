"""Runs a job of any kind and turns its failure into an outcome."""

from collections.abc import Callable
from typing import Any

from parpm.errors import Diagnostic, ParpmError
from parpm.passes.run_state import PassFailed
from parpm_workers.job import Job, Outcome
from parpm_workers.jobs import barrier, shard, splitting

KINDS: dict[str, Callable[[Job, list[Diagnostic]], dict[str, Any]]] = {
    "open": barrier.open_input,
    "merge": barrier.merge_shards,
    "survey": splitting.survey_part,
    "lay out": splitting.finish_split,
    "decide": barrier.decide,
    "link": barrier.link_shards,
    "extract": shard.extract_shard,
    "resume": shard.resume_shard,
    "optimise": shard.optimise_shard,
}


def run_job(job: Job, diagnostics: list[Diagnostic]) -> Outcome:
    try:
        return Outcome(KINDS[job.kind](job, diagnostics), diagnostics, None)
    except ParpmError as error:
        return Outcome({"pass_failed": isinstance(error, PassFailed)}, diagnostics + error.diagnostics, str(error))
    except OSError as error:
        return Outcome({}, diagnostics, f"cannot use the temporary folder: {error.strerror or error}")
    except MemoryError:
        return Outcome({}, diagnostics, f"out of memory in {job.subject}")


def fatal_outcome(job: Job, diagnostics: list[Diagnostic], reason: str) -> Outcome:
    return Outcome({"pass_failed": True}, diagnostics, f"LLVM gave up in {job.subject}: {reason}")
