"""Explains a failed pass, or shards that did not add up to their module, and writes a reproducer."""

import base64
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from parpm.driver.jobs import Open, Reply, Request, from_data, to_data
from parpm.options import Options
from parpm.passes.reproducers import REPRODUCER_VERSION, Journal, reproducer_advice
from parpm.support.diagnostics import ONE_CORE, Diagnostic
from parpm.support.errors import ParpmError
from parpm_workers.job import Job, JobCrashed
from parpm_workers.pools.pool import Pool

STRICT = "PARPM_STRICT"


class Suspect(NamedTuple):
    request: Request[object]
    sent: Job
    crashed: bool


async def investigate(
    error: ParpmError, suspect: Suspect, pool: Pool, folder: Path, reproducer_dir: str | None
) -> ParpmError:
    """Runs the job again with a journal. The error stays as it is if that run does not fail in a pass."""
    # Not portable: the journal must be here after the worker has died.
    again = suspect.sent._replace(request=to_data(replace(suspect.request, journal=str(folder))), portable=False)
    try:
        message = from_data((await pool.run(again)).reply, Reply).error
    except JobCrashed:
        message = None
    if (reproducer := Journal(folder).unfinished()) is None:
        if isinstance(suspect.request.job, Open) and suspect.crashed and re.search(r"\(SIG(SEGV|ABRT)", str(error)):
            # No pass was running, and LLVM's reader trusts its input.
            return ParpmError(f"{error}; the input may be damaged", error.diagnostics)
        return error
    if message is None or not message.startswith("pass "):
        message = f"pass {reproducer['pass']} crashed on {reproducer['place']}: {message or error}"
    advice = reproducer_advice(reproducer, reproducer_dir)
    return ParpmError(f"{message.removesuffix('.')}. {advice}", error.diagnostics)


def report_mismatch(fault: str, inputs: Mapping[Path, str], options: Options) -> Diagnostic:
    """A warning, or with `PARPM_STRICT=1` an error, so that tests cannot pass by falling back."""
    reproducer = {
        "parpm_reproducer_version": REPRODUCER_VERSION,
        "mismatch": fault,
        "options": {**options.to_data(), "llvm": None},
        "inputs": [[name, base64.b64encode(path.read_bytes()).decode()] for path, name in inputs.items()],
    }
    advice = reproducer_advice(reproducer, options.reproducer_dir)
    message = f"the shards gave a wrong object or none, which is a fault in parpm ({fault}). {advice}"
    if os.environ.get(STRICT) == "1":
        raise ParpmError(message)
    return Diagnostic("warning", f"{ONE_CORE}: {message}")
