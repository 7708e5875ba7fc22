"""Reports a module whose shards did not add up to it, with a reproducer that holds the whole compile."""

import base64
import os
from collections.abc import Mapping
from pathlib import Path

from parpm.errors import ONE_CORE, Diagnostic, ParpmError
from parpm.options import Options
from parpm.passes.reproducers import REPRODUCER_VERSION, reproducer_advice

STRICT = "PARPM_STRICT"


def report_mismatch(fault: str, inputs: Mapping[Path, str], options: Options) -> Diagnostic:
    """A warning, or with `PARPM_STRICT=1` an error, so that tests cannot pass by falling back."""
    reproducer = {
        "parpm_reproducer_version": REPRODUCER_VERSION,
        "mismatch": fault,
        "options": options.to_data(),
        "inputs": [[name, base64.b64encode(path.read_bytes()).decode()] for path, name in inputs.items()],
    }
    advice = reproducer_advice(reproducer, options.reproducer_dir)
    message = f"the shards gave a wrong object or none, which is a fault in parpm ({fault}). {advice}"
    if os.environ.get(STRICT) == "1":
        raise ParpmError(message)
    return Diagnostic("warning", f"{ONE_CORE}: {message}")
