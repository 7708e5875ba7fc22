"""Every setting's kind, and the one parser for the text of a variable or a flag.

The launcher imports this for every file, so it imports nothing that Python has not loaded at start-up.
"""

import os

from parpm.support.errors import ParpmError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_TRUTH = {"1": True, "true": True, "yes": True, "on": True, "0": False, "false": False, "no": False, "off": False}
_UNITS = {"": 1, "K": 1 << 10, "M": 1 << 20, "G": 1 << 30, "T": 1 << 40}
_UNLIMITED = float("inf")


class Kind:
    """What a setting may hold. `anchor` makes the paths in a value start from a folder."""

    def __init__(
        self,
        expected: str,
        from_text: "Callable[[str], Any]",
        accepts: "Callable[[Any], bool]",
        anchor: "Callable[[Any, str], Any]" = lambda value, _: value,
        to_text: "Callable[[Any], str]" = str,
    ) -> None:
        self.expected, self.from_text, self.accepts = expected, from_text, accepts
        self.anchor, self.to_text = anchor, to_text

    def parse(self, text: str, origin: str) -> "Any":
        try:
            value = self.from_text(text)
        except (ValueError, KeyError, OverflowError):
            value = None
        return self.checked(value, origin, text)

    def checked(self, value: object, origin: str, written: object = None) -> "Any":
        if value is None or not self.accepts(value):
            raise ParpmError(f"{origin} must be {self.expected}, not {value if written is None else written!r:.80}")
        return tuple(value) if isinstance(value, list) else value


def is_path(plugin: str) -> bool:
    """Otherwise it names a module."""
    return "/" in plugin or plugin.endswith((".py", ".so"))


def _is_text(value: object) -> bool:
    return isinstance(value, str) and value != "" and "\0" not in value


def _are_texts(value: object) -> bool:
    return isinstance(value, list) and all(map(_is_text, value))


def _whole_number(least: int, most: int | None = None) -> Kind:
    expected = f"a number from {least} to {most}" if most else f"a whole number from {least} up"
    return Kind(expected, int, lambda value: type(value) is int and least <= value <= (most or (1 << 63) - 1))


def _bytes_in(text: str) -> int:
    rest = text.strip().upper()
    rest = rest.removesuffix("IB") if rest.endswith("IB") else rest.removesuffix("B")
    unit = rest[-1:] if rest[-1:] in _UNITS else ""
    number = rest.removesuffix(unit).removesuffix(" ")
    if not number.replace(".", "", 1).isdecimal():
        raise ValueError(text)
    return int(float(number) * _UNITS[unit])


def _or_unlimited(kind: Kind) -> Kind:
    """0 stands for no limit."""
    return Kind(
        kind.expected, lambda text: kind.from_text(text) or _UNLIMITED, lambda n: n == _UNLIMITED or kind.accepts(n)
    )


SWITCH = Kind("true or false", lambda text: _TRUTH[text.lower()], lambda value: isinstance(value, bool))
TEXT = Kind("a string", str, _is_text)
PATH = Kind("a string", str, _is_text, lambda path, folder: os.path.join(folder, path))
PATH_IF_SLASHED = Kind(
    "a string", str, _is_text, lambda name, folder: os.path.join(folder, name) if "/" in name else name
)
WORDS = Kind("a list of strings", str.split, _are_texts, to_text=" ".join)
PLUGINS = Kind(
    "a list of strings",
    lambda text: [name for name in text.split(os.pathsep) if name],
    _are_texts,
    lambda names, folder: tuple(os.path.join(folder, name) if is_path(name) else name for name in names),
    os.pathsep.join,
)
SIZE = Kind("a size like 500M or 5G, up to 4194304T", _bytes_in, lambda size: 0 <= size <= 1 << 62)
# A number without its unit is a slip.
MEMORY = Kind("a size like 600M or 4G", _bytes_in, lambda size: type(size) is int and 1 << 20 <= size <= 1 << 62)
SECONDS = Kind("a number of seconds", float, lambda seconds: seconds >= 0)
COUNT = _whole_number(1, 1024)
SIZE_LIMIT, TIME_LIMIT = _or_unlimited(SIZE), _or_unlimited(SECONDS)

IN_FILE = {
    "plugins": PLUGINS,
    "llvm_args": WORDS,
    **dict.fromkeys(("passes", "scheduler"), TEXT),
    **dict.fromkeys(("linker", "rustc_wrapper"), PATH_IF_SLASHED),
    **dict.fromkeys(("tls_ca_file", "tls_cert", "tls_key", "stats_json", "trace"), PATH),
    **dict.fromkeys(("jobs", "shard_size"), _whole_number(1)),
    **dict.fromkeys(("min_size", "growth_limit"), _whole_number(0)),
    "memory": MEMORY,
    **dict.fromkeys(("exact", "cache", "daemon", "stats", "history", "reproducible"), SWITCH),
}
"""The keys of parpm.toml."""
KINDS = {
    **IN_FILE,
    **dict.fromkeys(("config", "cache_dir", "socket"), PATH),
    **dict.fromkeys(("log", "llvm"), PATH_IF_SLASHED),
    **dict.fromkeys(("strict", "offline", "stock"), SWITCH),
    "cache_size": SIZE,
    "conda_channel": TEXT,
    "cluster_timeout": Kind("a positive number of seconds", float, lambda seconds: 0 < seconds < _UNLIMITED),
}


def variable_for(key: str) -> str:
    return f"PARPM_{key.upper()}"


def setting(key: str) -> "Any":
    """The value of the key's variable. None if that is unset or empty."""
    text = os.environ.get(variable_for(key))
    return KINDS[key].parse(text, variable_for(key)) if text else None


def anchored_variables(folder: str) -> dict[str, str]:
    """The variables that hold paths, for a program that will run in another folder."""
    values = ((key, kind, setting(key)) for key, kind in KINDS.items())
    anchored = ((key, kind, value, kind.anchor(value, folder)) for key, kind, value in values if value is not None)
    return {variable_for(key): kind.to_text(new) for key, kind, value, new in anchored if new != value}
