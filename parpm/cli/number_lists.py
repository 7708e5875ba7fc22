"""Lists of counts as flag values."""

import argparse

_LARGEST = 1024


def worker_counts(text: str) -> list[int]:
    """`1,2,8` or `1-4`."""
    counts: set[int] = set()
    for part in text.split(","):
        first, _, last = part.partition("-")
        if not (first.strip().isdecimal() and (last or first).strip().isdecimal()):
            raise argparse.ArgumentTypeError(f"{text!r} is not a list like 1,2,8 or a range like 1-4")
        if not 1 <= int(first) <= int(last or first) <= _LARGEST:
            raise argparse.ArgumentTypeError(f"{part!r} is not within 1 to {_LARGEST}")
        counts.update(range(int(first), int(last or first) + 1))
    return sorted(counts)
