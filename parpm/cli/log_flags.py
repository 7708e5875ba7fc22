"""The flags that turn logs on."""

import argparse
from typing import get_args

from parpm.support import logs


def add_log_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("logs, on standard error").add_argument
    add("-v", "--verbose", action="count", default=0, help="log stages; twice, log every job")
    add("--log-format", choices=get_args(logs.LogFormat), default="text")


def start_logs(arguments: argparse.Namespace) -> None:
    logs.configure(arguments.verbose, arguments.log_format)
