"""Finds instrumentation that a module asks for and that no pass is going to add."""

from collections.abc import Iterator

from parpm.shards.text.instructions import counts_profile
from parpm.shards.text.listing import Listing
from parpm.shards.text.metadata import has_flag
from parpm.support.diagnostics import Diagnostic
from parpm.support.errors import ParpmError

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
_SIGNS_OF_WORK = {"type": b"__tysan_init", "numerical_stability": b"__nsan_init", "realtime": b"__rtsan_realtime_enter"}


def check_instrumentation(listing: Listing, diagnostics: list[Diagnostic]) -> None:
    """Fail on unlowered counters, and warn of missing instrumentation. No later pass may still add any."""
    if _has_unlowered_counters(listing):
        raise ParpmError("the input has profile counters. Compile it with `parpm cc`, or start --passes with instrprof")
    diagnostics += [Diagnostic("warning", message) for message in _missing_instrumentation(listing)]


def _missing_instrumentation(listing: Listing) -> Iterator[str]:
    for kind, passes in _SANITIZERS.items():
        is_done = has_flag(listing, f"nosanitize_{kind}".encode()) or _SIGNS_OF_WORK.get(kind) in listing.symbols
        if listing.groups_with(f"sanitize_{kind}".encode()) and not is_done:
            yield (
                f"the input asks for the {kind} sanitizer, and no pass adds its checks. "
                f"Compile it with `parpm cc`, or end --passes with {passes}"
            )


def _has_unlowered_counters(listing: Listing) -> bool:
    is_declared = any(name.startswith(b"llvm.instrprof.") for name in listing.symbols)
    return is_declared and any(counts_profile(listing.text(name)) for name in listing.symbols)
