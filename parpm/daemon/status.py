"""What the daemon says of itself, as `parpm daemon status --json` prints it."""

from typing import NotRequired, TypedDict


class ActiveJob(TypedDict):
    name: str
    stage: str | None
    clients: int
    seconds: float


class Jobs(TypedDict):
    active: list[ActiveJob]
    completed: int
    failed: int
    cancelled: int
    shared: int
    refused: int


class Queue(TypedDict):
    length: int
    limit: int
    waiting: int


class Worker(TypedDict):
    pid: int
    busy: bool
    memory_bytes: int


class HitRate(TypedDict):
    hits: int
    lookups: int
    hit_rate: float | None


class Status(TypedDict):
    socket: NotRequired[str]
    """The client adds it."""
    pid: int
    version: str
    uptime_seconds: float
    memory_bytes: int
    jobs: Jobs
    queue: Queue
    workers: list[Worker]
    cache: dict[str, HitRate]
