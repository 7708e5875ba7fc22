"""`parpm cargo`."""

import argparse
import os

from parpm.frontends.plain import replace_process
from parpm.frontends.scripts import installed_script
from parpm.support.errors import ParpmError

_WRAPPER = "parpm-rustc"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "examples:\n  parpm cargo build --release\n  RUSTC_WRAPPER=sccache parpm cargo install --path ."
    parser.usage = "parpm cargo [ARGUMENT ...]"
    parser.add_argument("command", nargs=argparse.REMAINDER, metavar="ARGUMENT", help="cargo's arguments")


def run(arguments: argparse.Namespace) -> int:
    if (wrapper := installed_script(_WRAPPER)) is None:
        raise ParpmError(f"{_WRAPPER} is not installed beside parpm")
    if (other := os.environ.get("RUSTC_WRAPPER")) and os.path.basename(other) != _WRAPPER:
        os.environ["PARPM_RUSTC_WRAPPER"] = other
    os.environ["RUSTC_WRAPPER"] = wrapper
    # cargo runs rustc in each package's own folder.
    for variable in ("PARPM_LOG", "PARPM_CACHE_DIR", "PARPM_RUSTC_WRAPPER"):
        if "/" in os.environ.get(variable, ""):
            os.environ[variable] = os.path.abspath(os.environ[variable])
    replace_process(["cargo", *arguments.command], "build tool")
