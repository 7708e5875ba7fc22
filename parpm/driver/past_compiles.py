"""What the last two compiles of each file or link took from the cache, for `parpm explain`."""

import os
import re
import time
from collections.abc import Sequence
from contextlib import suppress

import msgspec

from parpm.cache.keys import Environment, decisive
from parpm.cache.store import NOTE, CacheUnusable, Store
from parpm.driver.stats import StageRecord
from parpm.options import Options
from parpm.support.diagnostics import CacheNotice, Diagnostic
from parpm.support.few_shards import FewShards

FORMAT_VERSION = 1


class PastShard(msgspec.Struct, array_like=True):
    is_hit: bool
    ingredients: str
    """The key of their list. Nothing in a stage that goes on with the shards of the one before it, or `NOT_STORED`."""
    functions: list[str]
    """The largest."""


class PastStage(msgspec.Struct):
    name: str
    shards: list[PastShard]


class PastCompile(msgspec.Struct):
    path: str
    ended: float
    environment: Environment
    options: dict[str, object]
    stages: list[PastStage]
    is_hit: bool
    """Whether the whole result was cached. The stages are then those of the compile that made it."""
    not_stored: str
    few_shards: FewShards | None = None


def past_stages(stages: Sequence[StageRecord]) -> list[PastStage]:
    def shards(stage: StageRecord) -> list[PastShard]:
        jobs = sorted((job for job in stage.jobs if job.kind == "optimise"), key=lambda job: job.shard)
        return [PastShard(job.cached, stage.ingredients.get(job.shard, ""), list(job.functions)) for job in jobs]

    # A compile that had to start again has some stages twice.
    return list({stage.name: PastStage(stage.name, found) for stage in stages if (found := shards(stage))}.values())


def remember(
    store: Store,
    path: str,
    environment: Environment,
    options: Options,
    stages: list[PastStage],
    diagnostics: Sequence[Diagnostic],
    few_shards: FewShards | None,
    *,
    is_hit: bool,
) -> None:
    """A cache that cannot be written is no reason to say anything here."""
    if _is_rusts_allocator(path, options):
        return
    notice = next((said.message for said in diagnostics if isinstance(said, CacheNotice)), "")
    now = PastCompile(path, time.time(), environment, decisive(options), stages, is_hit, notice, few_shards)
    with suppress(CacheUnusable):
        # A namesake in another folder is worth comparing with, but a program is not with its main source.
        before = [each for each in last_compiles(store, path)[:1] if _suffix(each.path) == _suffix(path)]
        store.put(_key("path", path), msgspec.to_builtins([now, *before]))
        for name in (_stem(path), ""):
            store.put(_key("name", name), path)


def last_compiles(store: Store, path: str | None) -> list[PastCompile]:
    """The later first. Of this path, or else of the last one with its name. Without a path, of the last of all."""
    stored = store.get(_key("path", path)) if path else None
    if stored is None and (other := store.get(_key("name", _stem(path or "")))):
        stored = store.get(_key("path", other))
    return msgspec.convert(stored or [], list[PastCompile])


def _is_rusts_allocator(path: str, options: Options) -> bool:
    """Whether it is rustc's tiny allocator module, which has the crate's name and would hide the crate.

    Under fat LTO that module does not count, since rustc may merge the program into it.
    """
    name = os.path.basename(path)
    return name.endswith(".rcgu.o") and "-cgu." not in name and not options.names_pass("rust-lto")


def _stem(path: str) -> str:
    """Alike for a source and its object, and for a crate and its program."""
    name = os.path.basename(path)
    return re.sub(r"-[0-9a-f]{16}$", "", name.partition(".")[0]).replace("-", "_") or name


def _suffix(path: str) -> str:
    return os.path.splitext(path)[1]


def _key(kind: str, name: str | None) -> str:
    return NOTE + ascii(["explain", FORMAT_VERSION, kind, name])
