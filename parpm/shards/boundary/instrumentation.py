"""Finds instrumentation that a module asks for and that no pass is going to add."""

from collections.abc import Iterator

from parpm.shards.text.listing import Listing
from parpm.shards.text.metadata import has_flag

# The end of each function attribute `sanitize_...`, and the passes that act on it.
_SANITIZERS = {
    "address": "asan<use-after-scope>",
    "thread": "tsan-module,function(tsan)",
    "memory": "msan",
    "hwaddress": "hwasan",
    "type": "tysan",
    "numerical_stability": "nsan",
    "realtime": "rtsan",
}
_COUNT = b"call void @llvm.instrprof."
_SIGNS_OF_WORK = {"type": b"__tysan_init", "numerical_stability": b"__nsan_init", "realtime": b"__rtsan_realtime_enter"}


def missing_instrumentation(listing: Listing) -> Iterator[str]:
    """For a module that only code generation, or passes that add none, will still see."""
    for kind, passes in _SANITIZERS.items():
        is_done = has_flag(listing, f"nosanitize_{kind}".encode()) or _SIGNS_OF_WORK.get(kind) in listing.symbols
        if listing.groups_with(f"sanitize_{kind}".encode()) and not is_done:
            yield (
                f"the input asks for the {kind} sanitizer, and no pass adds its checks. "
                f"Compile it with `parpm cc`, or end --passes with {passes}"
            )


def has_unlowered_counters(listing: Listing) -> bool:
    return any(name.startswith(b"llvm.instrprof.") for name in listing.symbols) and listing.contains(_COUNT)
