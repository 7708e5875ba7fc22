"""`parpm cargo`."""

import argparse
import os

from parpm.frontends.rustc.cargo_config import users_wrapper
from parpm.frontends.scripts import installed_script
from parpm.frontends.settings import load_settings
from parpm.frontends.settings_file import find_file
from parpm.frontends.stock import replace_process
from parpm.support.errors import ParpmError
from parpm.support.settings import anchored_variables, variable_for

_WRAPPER = "parpm-rustc"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "examples:\n  parpm cargo build --release\n  RUSTC_WRAPPER=sccache parpm cargo install --path ."
    parser.usage = "parpm cargo [ARGUMENT ...]"
    parser.add_argument("command", nargs=argparse.REMAINDER, metavar="ARGUMENT", help="cargo's arguments")


def run(arguments: argparse.Namespace) -> int:
    if (wrapper := installed_script(_WRAPPER)) is None:
        raise ParpmError(f"{_WRAPPER} is not installed beside parpm")
    other = users_wrapper(arguments.command)
    if other and os.path.basename(other) != _WRAPPER:
        os.environ[variable_for("rustc_wrapper")] = other
    os.environ["RUSTC_WRAPPER"] = wrapper
    # cargo runs rustc in each package's own folder. A file that is named is trusted, so it is checked here.
    load_settings()
    os.environ[variable_for("config")] = find_file() or ""
    os.environ.update(anchored_variables(os.getcwd()))
    replace_process(["cargo", *arguments.command], "build tool")
