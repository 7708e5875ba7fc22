"""Explains a failed pass, or shards that did not add up to their module, and writes a reproducer."""

import base64
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from parpm.driver.jobs import Open, Reply, Request, from_data, to_data
from parpm.options import Options
from parpm.passes.reproducers import REPRODUCER_VERSION, Journal, reproducer_advice
from parpm.support.diagnostics import Diagnostic, OneCoreNotice
from parpm.support.errors import NamedPassFailed, ParpmError
from parpm.support.settings import setting
from parpm_workers.job import Job, JobCrashed
from parpm_workers.pools.pool import Pool


class Suspect(NamedTuple):
    request: Request[object]
    sent: Job
    death: str = ""
    """How it ended its worker, if it did."""


async def investigate(
    error: ParpmError, suspect: Suspect, pool: Pool, folder: Path, reproducer_dir: str | None
) -> ParpmError:
    """Runs the job again with a journal. The error stays as it is if that run does not fail in a pass."""
    # Not portable: the journal must be here after the worker has died.
    again = suspect.sent._replace(request=to_data(replace(suspect.request, journal=str(folder))), portable=False)
    try:
        reply = from_data((await pool.run(again)).reply, Reply)
        message, names_pass = reply.error, reply.error_kind == NamedPassFailed.__name__
    except JobCrashed:
        message, names_pass = None, False
    if (reproducer := Journal(folder).unfinished()) is None:
        if isinstance(suspect.request.job, Open) and suspect.death in ("SIGSEGV", "SIGABRT"):
            # No pass was running, and LLVM's reader trusts its input.
            return ParpmError(f"{error}; the input may be damaged", error.diagnostics)
        return error
    if message is None or not names_pass:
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
    if setting("strict"):
        raise ParpmError(message)
    return OneCoreNotice.because(message, "warning")
