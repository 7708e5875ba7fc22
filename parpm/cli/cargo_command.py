"""`parpm cargo`."""

import argparse
import os

from parpm.frontends.plain import replace_process
from parpm.frontends.scripts import installed_script
from parpm.frontends.settings_file import find_file
from parpm.support.errors import ParpmError

_WRAPPER = "parpm-rustc"
_PATHS = ("PARPM_CONFIG", "PARPM_CACHE_DIR", "PARPM_STATS_JSON", "PARPM_TRACE")
_PATHS_IF_SLASHED = ("PARPM_LOG", "PARPM_RUSTC_WRAPPER", "PARPM_LLVM")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "examples:\n  parpm cargo build --release\n  RUSTC_WRAPPER=sccache parpm cargo install --path ."
    parser.usage = "parpm cargo [ARGUMENT ...]"
    parser.add_argument("command", nargs=argparse.REMAINDER, metavar="ARGUMENT", help="cargo's arguments")


def run(arguments: argparse.Namespace) -> int:
    if (wrapper := installed_script(_WRAPPER)) is None:
        raise ParpmError(f"{_WRAPPER} is not installed beside parpm")
    other = os.environ.get("RUSTC_WRAPPER", os.environ.get("CARGO_BUILD_RUSTC_WRAPPER"))
    if other and os.path.basename(other) != _WRAPPER:
        os.environ["PARPM_RUSTC_WRAPPER"] = other
    os.environ["RUSTC_WRAPPER"] = wrapper
    # cargo runs rustc in each package's own folder.
    os.environ["PARPM_CONFIG"] = find_file() or ""
    for name, value in os.environ.items():
        if (name in _PATHS and value) or (name in _PATHS_IF_SLASHED and "/" in value):
            os.environ[name] = os.path.abspath(value)
    replace_process(["cargo", *arguments.command], "build tool")
