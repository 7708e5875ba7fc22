"""Runs a failed job again with a journal, to learn which pass failed where and to write a reproducer."""

import re
from pathlib import Path

from parpm.errors import ParpmError, WorkerCrashed
from parpm.passes.reproducers import Journal, reproducer_advice
from parpm_workers.job import Job
from parpm_workers.pools.pool import Pool


async def investigate(error: ParpmError, job: Job, pool: Pool, folder: Path, reproducer_dir: str | None) -> ParpmError:
    """The error to report. It stays as it is if the second run does not fail in a pass."""
    # Not portable: the journal must be here after the worker has died.
    again = job._replace(arguments={**job.arguments, "journal": str(folder)}, portable=False)
    try:
        message = (await pool.run(again)).error
    except WorkerCrashed:
        message = None
    if (reproducer := Journal(folder).unfinished()) is None:
        if job.kind == "open" and isinstance(error, WorkerCrashed) and re.search(r"\(SIG(SEGV|ABRT)", str(error)):
            # No pass was running, and LLVM's reader trusts its input.
            return WorkerCrashed(f"{error}; the input may be damaged", error.diagnostics)
        return error
    if message is None or not message.startswith("pass "):
        message = f"pass {reproducer['pass']} crashed on {reproducer['place']}: {message or error}"
    advice = reproducer_advice(reproducer, reproducer_dir)
    return type(error)(f"{message.removesuffix('.')}. {advice}", error.diagnostics)
