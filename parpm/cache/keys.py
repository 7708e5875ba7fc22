"""Cache keys. Each covers the program that does the work as well as the work."""

import hashlib
import time
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from parpm.cache.installation import first_installation
from parpm.cache.named_files import NamedFiles
from parpm.cache.store import NOTE, CacheUnusable, Store
from parpm.options import Options
from parpm.support.errors import ParpmError
from parpm.support.fingerprints import digest, stamp
from parpm_workers import packing

# A file that has just changed could change again without a new stamp.
_SETTLED_NANOSECONDS = 2 * 10**9


class Environment(NamedTuple):
    """All that a compile depends on besides its input and options. Nothing in it differs from machine to machine."""

    parpm: str
    llvm: list[str]
    plugins: str
    named_files: dict[str, str]


def environment_of(store: Store, llvm: Iterable[Path], plugins: bytes, named: NamedFiles) -> Environment | None:
    """The environment of a compile, or None if no key can cover the files that its options name."""
    if (files := named.digests()) is None:
        return None
    code = digest([packing.pack(first_installation())])
    return Environment(code, [_digest_of_program(path, store) for path in llvm], digest([plugins]), files)


def decisive(options: Options) -> dict[str, object]:
    """The options that can change a result. LLVM counts by its content, not by its place."""
    return {name: value for name, value in options.to_data().items() if name not in ("reproducer_dir", "llvm", "parts")}


def key_for(description: object, contents: Iterable[bytes]) -> str:
    return digest([packing.pack(description), *contents])


def _digest_of_program(path: Path, store: Store) -> str:
    """A digest of all the file's bytes, since a patch need not change the build ID. The store remembers it."""
    try:
        before = stamp(path)
        key = NOTE + ascii(["digest", str(path), before])
        with suppress(CacheUnusable):
            if known := store.get(key):
                return str(known)
        with path.open("rb") as file:
            found = hashlib.file_digest(file, "sha256").hexdigest()
        if stamp(path) == before and time.time_ns() - before.changed > _SETTLED_NANOSECONDS:
            with suppress(CacheUnusable):
                store.put(key, found)
    except OSError as error:
        raise ParpmError(f"cannot read {path}: {error.strerror}") from error
    return found


@cache
def host_processor() -> list[str]:
    """What `--cpu native` depends on."""
    first = Path("/proc/cpuinfo").read_text().partition("\n\n")[0]
    return [line for line in first.splitlines() if not line.lower().startswith(("cpu mhz", "bogomips"))]
