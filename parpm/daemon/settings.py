"""What can be configured about a daemon. Each setting is both a flag and an environment variable."""

import os
from dataclasses import dataclass, field, fields
from typing import Any

from parpm.support import settings
from parpm.support.settings import COUNT, SIZE_LIMIT, TIME_LIMIT, Kind
from parpm_workers.pools.machine import usable_cores


def _setting(kind: Kind, default: str, metavar: str, meaning: str) -> Any:
    return field(metadata={"kind": kind, "default": default, "metavar": metavar, "help": meaning})


@dataclass(frozen=True)
class Settings:
    """Times and sizes are infinite where the user gave 0."""

    jobs: int = _setting(COUNT, str(min(usable_cores(), 1024)), "N", "workers")
    queue: int = _setting(COUNT, "256", "N", "compiles accepted at once, running or waiting")
    idle_exit: float = _setting(TIME_LIMIT, "0", "SECONDS", "exit after this long without a compile; 900 for `start`")
    deadline: float = _setting(TIME_LIMIT, "3600", "SECONDS", "fail a compile that takes longer")
    stall_timeout: float = _setting(TIME_LIMIT, "10", "SECONDS", "drop a client that stalls this long in a message")
    worker_memory: float = _setting(
        SIZE_LIMIT, "16G", "SIZE", "kill a worker that grows past this, failing its compile"
    )
    memory: float = _setting(SIZE_LIMIT, "0", "SIZE", "for all its processes together; 0 for a share of what is free")
    recycle_memory: float = _setting(SIZE_LIMIT, "1G", "SIZE", "replace a worker that holds more than this after a job")

    @classmethod
    def from_environment(cls, overrides: dict[str, str]) -> "Settings":
        environment, values = {**os.environ, **overrides}, {}
        for setting in fields(cls):
            variable = variable_for(setting.name)
            text = environment.get(variable) or setting.metadata["default"]
            origin = flag_for(setting.name) if variable in overrides else variable
            values[setting.name] = setting.metadata["kind"].parse(text, origin)
        return cls(**values)


def variable_for(setting: str) -> str:
    return settings.variable_for(f"daemon_{setting}")


def flag_for(setting: str) -> str:
    return "--" + setting.replace("_", "-")
