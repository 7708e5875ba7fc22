"""Asks clang which passes it would run, once for each compiler and set of flags."""

from contextlib import suppress
from pathlib import Path

from parpm.frontends.refusals import TOOLCHAIN, Refusal
from parpm.support.children import run_child
from parpm.support.errors import ParpmError, readable
from parpm.support.files import write_output_file
from parpm.support.fingerprints import digest, stamp
from parpm.support.folders import user_cache

_FOLDER = "pipelines-v1"
_PRINT = (
    "-emit-obj",
    "-disable-llvm-verifier",
    "-mllvm",
    "-print-pipeline-passes",
    "-o",
    "/dev/null",
    "-xc",
    "/dev/null",
)


def pipeline_of(clang: str, flags: list[str], library_stamps: object) -> str:
    """`flags` are those of a `-cc1` job that bear on its passes."""
    command = [clang, "-cc1", *flags, *_PRINT]
    kept = Path(user_cache(_FOLDER), digest([ascii([command, stamp(clang), library_stamps]).encode()]))
    with suppress(OSError):
        # A file that a crash left unfinished has no end of line.
        if (text := kept.read_bytes()).endswith(b"\n"):
            return readable(text).strip()
    done = run_child(command)
    if done.returncode or not done.stdout:
        raise Refusal(TOOLCHAIN, "clang does not print its pipeline")
    with suppress(OSError, ParpmError):
        kept.parent.mkdir(parents=True, exist_ok=True)
        write_output_file(kept, done.stdout)
    return readable(done.stdout).strip()
