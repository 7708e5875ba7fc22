"""Reads a size as people write it."""

import re

from parpm.support.errors import ParpmError

_UNITS = {"": 1, "K": 1 << 10, "M": 1 << 20, "G": 1 << 30, "T": 1 << 40}
_LARGEST = 1 << 62


def parse_size(text: str) -> int:
    size = re.fullmatch(r"(\d+(?:\.\d+)?) ?([KMGT]?)(?:I?B)?", text.strip().upper())
    if not size:
        raise ParpmError(f"{text!r} is not a size; write it like 500M or 5G")
    if (count := float(size[1]) * _UNITS[size[2]]) > _LARGEST:
        raise ParpmError(f"the size {text!r:.40} is over the limit of {_LARGEST >> 40}T")
    return int(count)
