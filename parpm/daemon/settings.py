"""What can be configured about a daemon. Each setting is both a flag and an environment variable."""

import math
import os
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from typing import Any

from parpm.support.errors import ParpmError
from parpm.support.sizes import parse_size
from parpm_workers.pools.cores import usable_cores


def _count(text: str) -> int:
    if not 1 <= int(text) <= 1024:
        raise ValueError
    return int(text)


def _seconds(text: str) -> float:
    if not float(text) >= 0:
        raise ValueError
    return float(text) or math.inf


def _size(text: str) -> float:
    return parse_size(text) or math.inf


_EXPECTED = {_count: "a number from 1 to 1024", _seconds: "a number of seconds", _size: "a size like 500M or 4G"}


def _setting(parse: Callable[[str], object], default: str, metavar: str, meaning: str) -> Any:
    return field(metadata={"parse": parse, "default": default, "metavar": metavar, "help": meaning})


@dataclass(frozen=True)
class Settings:
    """Times and sizes are infinite where the user gave 0."""

    jobs: int = _setting(_count, str(min(usable_cores(), 1024)), "N", "workers")
    queue: int = _setting(_count, "256", "N", "compiles accepted at once, running or waiting")
    idle_exit: float = _setting(_seconds, "0", "SECONDS", "exit after this long without a compile; 900 for `start`")
    deadline: float = _setting(_seconds, "3600", "SECONDS", "fail a compile that takes longer")
    stall_timeout: float = _setting(_seconds, "10", "SECONDS", "drop a client that stalls this long in a message")
    worker_memory: float = _setting(_size, "16G", "SIZE", "kill a worker that grows past this, failing its compile")
    recycle_memory: float = _setting(_size, "1G", "SIZE", "replace a worker that holds more than this after a job")

    @classmethod
    def from_environment(cls, overrides: dict[str, str]) -> "Settings":
        environment, values = {**os.environ, **overrides}, {}
        for setting in fields(cls):
            parse, variable = setting.metadata["parse"], variable_for(setting.name)
            text = environment.get(variable) or setting.metadata["default"]
            try:
                values[setting.name] = parse(text)
            except (ValueError, OverflowError, ParpmError):
                name = flag_for(setting.name) if variable in overrides else variable
                raise ParpmError(f"{name} must be {_EXPECTED[parse]}, not {text!r}") from None
        return cls(**values)


def variable_for(setting: str) -> str:
    return f"PARPM_DAEMON_{setting.upper()}"


def flag_for(setting: str) -> str:
    return "--" + setting.replace("_", "-")
