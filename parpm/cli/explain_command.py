"""`parpm explain`."""

import argparse
import json
import os
import re
import shutil
import subprocess
import time
from collections.abc import Iterable, Iterator
from typing import TypedDict

from parpm.cache.store import Store
from parpm.driver.causes import misses
from parpm.driver.past_compiles import PastCompile, last_compiles
from parpm.llvm.toolchains.choice import NoToolchain, choose_toolchain
from parpm.support.errors import ParpmError, readable
from parpm.support.few_shards import FewShards, in_words
from parpm.support.ir_strings import unescape

EXPLANATION_VERSION = 1
_SHARDS_SHOWN = 8
_CRATE_OBJECT = re.compile(r"(.*)/(\w+)(?:-[0-9a-f]{16})?\.[^/]*\.rcgu\.o")
_RUST_HASH = re.compile(r"::h[0-9a-f]{16}$|\[[0-9a-f]{12,16}\]")


class MissedShard(TypedDict):
    shard: int
    largest_function: str | None
    stages: list[str]
    cause: str


class Explanation(TypedDict):
    """As `--json` prints it."""

    version: int
    file: str
    time: float
    compared_with: str | None
    cached: bool
    shards: int
    few_shards: FewShards | None
    misses: list[MissedShard]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "examples:\n  parpm explain\n  parpm explain src/big.c"
    what = "a source file, a module, a link's output or a crate (default: the last that was compiled)"
    parser.add_argument("file", nargs="?", help=what)
    parser.add_argument("--json", action="store_true", help="print JSON instead of a list")


def run(arguments: argparse.Namespace) -> int:
    store = Store()
    now, before, *_ = *last_compiles(store, arguments.file and os.path.abspath(arguments.file)), None, None
    if now is None:
        subject = f" of {arguments.file}" if arguments.file else ""
        raise ParpmError(f"the cache in {store.folder} knows of no compile{subject}")
    explanation = _explain(store, now, before)
    print(json.dumps(explanation) if arguments.json else "\n".join(_lines(explanation)))
    return 0


def _explain(store: Store, now: PastCompile, before: PastCompile | None) -> Explanation:
    missed = list(misses(store, now, before))
    largest = {name: readable(unescape(name.encode())) for each in missed for name in each.functions[:1]}
    shown = _demangled({*largest.values(), *(each.cause.symbol for each in missed)})
    return {
        "version": EXPLANATION_VERSION,
        "file": now.path,
        "time": now.ended,
        "compared_with": before.path if before else None,
        "cached": now.is_hit,
        "shards": len(now.stages[-1].shards) if now.stages else 1,
        "few_shards": now.few_shards,
        "misses": [
            {
                "shard": each.shard,
                "largest_function": shown[largest[each.functions[0]]] if each.functions else None,
                "stages": each.stages,
                "cause": each.cause.sentence.replace("{}", shown[each.cause.symbol]),
            }
            for each in missed
        ],
    }


def _lines(explanation: Explanation) -> Iterator[str]:
    subject, when = _subject(explanation["file"]), time.localtime(explanation["time"])
    yield f"{subject}, compiled {time.strftime('%Y-%m-%d %H:%M:%S', when)}"
    if explanation["few_shards"]:
        yield in_words(explanation["few_shards"])
    if explanation["cached"]:
        yield "the whole result came from the cache"
        return
    if explanation["shards"] == 1:
        yield "it was compiled in one piece, which the cache serves only if nothing has changed"
        return
    if explanation["compared_with"] and (other := _subject(explanation["compared_with"])) != subject:
        yield f"compared with {other}"
    yield f"{len({each['shard'] for each in explanation['misses']})} of {explanation['shards']} shards missed the cache"
    by_cause: dict[str, list[str]] = {}
    for each in explanation["misses"]:
        by_cause.setdefault(each["cause"], []).append(f"{each['shard']} ({each['largest_function'] or 'only data'})")
    for cause, shards in by_cause.items():
        yield f"  {cause}"
        if len(shards) == explanation["shards"]:
            continue
        yield from (f"    shard {shard}" for shard in shards[:_SHARDS_SHOWN])
        if len(shards) > _SHARDS_SHOWN:
            yield f"    and {len(shards) - _SHARDS_SHOWN} more"


def _subject(path: str) -> str:
    """rustc's name for a crate's object is none that its user has seen."""
    crate = _CRATE_OBJECT.fullmatch(path)
    return f"the crate {crate[2]} in {crate[1]}" if crate else path


def _demangled(names: Iterable[str]) -> dict[str, str]:
    """As they are, on a machine without a demangler."""
    shown = {name: name for name in names}
    mangled = [name for name in shown if name.startswith(("_Z", "_R")) and name.isascii() and name.isprintable()]
    try:
        # Only GNU's reads the escapes in rustc's legacy names.
        tool = mangled and (shutil.which("c++filt") or choose_toolchain(None).find_tool("llvm-cxxfilt"))
    except NoToolchain:
        tool = None
    if tool:
        done = subprocess.run([tool], input="\n".join(mangled), capture_output=True, text=True, check=False)
        shown.update(zip(mangled, (_RUST_HASH.sub("", line) for line in done.stdout.splitlines()), strict=False))
    return shown
