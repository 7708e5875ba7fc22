"""Checks a client's request. Nothing in it is trusted to have the right shape."""

import os
import reprlib
from dataclasses import dataclass
from typing import Any, Literal, get_type_hints

import msgspec

from parpm.daemon.protocol import MAX_INPUTS_SIZE, PROTOCOL_VERSION, Message
from parpm.options import Options
from parpm.support.errors import ParpmError

Reason = Literal["malformed", "too-large", "stalled", "version", "forbidden", "busy", "stopping"]
_DIFFERENCES = {"code": "other parpm code", "Python": "in another environment or PYTHONPATH"}


class Refusal(Exception):
    def __init__(self, reason: Reason, message: str) -> None:
        super().__init__(message)
        self.reason = reason


@dataclass(frozen=True)
class CompileRequest:
    inputs: tuple[tuple[str, int], ...]
    """The name and size of each input. Their bytes follow the request."""
    options: Options
    installation: dict[str, object] | None = None
    directory: str | None = None
    use_cache: bool = True
    verify_cache: bool = False
    cache_folder: str | None = None
    cache_size: str | None = None

    @property
    def size(self) -> int:
        return sum(size for _, size in self.inputs)


def parse_request(message: Any, installation: dict[str, object]) -> CompileRequest | Literal["status", "stop"]:
    """`installation` is the daemon's own."""
    if not isinstance(message, dict) or type(message.get("protocol")) is not int:
        raise Refusal("malformed", "a request must be a map with a protocol version")
    given = dict(message)
    version, kind = given.pop("protocol"), given.pop("type", None)
    # Any version may stop a daemon, or an upgrade would leave one that nothing can stop.
    if kind == "stop":
        return "stop"
    if version != PROTOCOL_VERSION:
        raise Refusal("version", f"the daemon speaks version {PROTOCOL_VERSION} of the protocol, not {version}")
    if kind == "status":
        return "status"
    if kind != "compile":
        raise Refusal("malformed", f"unknown type of request {reprlib.repr(kind)}")
    # Before the options, since another version's would only look malformed.
    _check_installation(given.get("installation"), installation)
    return _compile_request(given)


def _check_installation(theirs: object, ours: dict[str, object]) -> None:
    if isinstance(theirs, dict) and theirs != ours:
        part = next((part for part in ours if theirs.get(part) != ours[part]), "version")
        what = _DIFFERENCES.get(part, f"parpm {ours['version']}")
        raise Refusal("version", f"the daemon runs {what}; `parpm daemon stop` makes way for a new one")


def _compile_request(given: Message) -> CompileRequest:
    options = given.pop("options", {})
    _check_fields(Options, options, "option")
    _check_fields(CompileRequest, given, "field")
    inputs = tuple((name, size) for name, size in given.pop("inputs", ()))
    if not inputs or any(size < 0 for _, size in inputs):
        raise Refusal("malformed", "a compile needs at least one input, and no size may be negative")
    # The daemon has another directory than the client, and looking for a plugin by its module name runs code.
    paths = (given.get("directory"), given.get("cache_folder"), options.get("reproducer_dir"), options.get("llvm"))
    for path in (*paths, *options.get("plugins", ())):
        if path is not None and not os.path.isabs(path):
            raise Refusal("malformed", f"{reprlib.repr(path)} is not an absolute path")
    try:
        request = CompileRequest(inputs, Options.from_data(options), **given)
    except ParpmError as error:
        raise Refusal("malformed", str(error)) from error
    if request.size > MAX_INPUTS_SIZE:
        raise Refusal("too-large", f"the input is over the daemon's limit of {MAX_INPUTS_SIZE >> 30} GiB")
    return request


def _check_fields(record: type, given: object, noun: str) -> None:
    if not isinstance(given, dict):
        raise Refusal("malformed", f"the {noun}s must be a map")
    types = get_type_hints(record)
    for name, value in given.items():
        if name not in types:
            raise Refusal("malformed", f"unknown {noun} {reprlib.repr(name)}")
        try:
            # No path, flag or name can hold a NUL, and C would cut the string short at one.
            if _holds_nul(msgspec.convert(value, types[name])):
                raise ValueError
        except ValueError:
            raise Refusal("malformed", f"the {noun} {name} cannot be {reprlib.repr(value)}") from None


def _holds_nul(value: object) -> bool:
    return any(map(_holds_nul, value)) if isinstance(value, tuple) else isinstance(value, str) and "\0" in value
