"""Finds and parses the configuration file."""

import marshal
import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn

FILE_NAME = "parpm.toml"
_MAX_SIZE = 1 << 20


def find_file() -> str | None:
    """The file that PARPM_CONFIG names (none, if it is empty), or the nearest one in this folder or above."""
    if "PARPM_CONFIG" in os.environ:
        return os.environ["PARPM_CONFIG"] or None
    try:
        folder = os.getcwd()
    except FileNotFoundError:
        return None
    while not os.path.isfile(path := os.path.join(folder, FILE_NAME)):
        if folder == "/":
            return None
        folder = os.path.dirname(folder)
    # It can name code to run, and anyone may have left it in a folder like /tmp.
    if os.stat(path).st_uid not in (0, os.geteuid(), os.stat(".").st_uid):
        refuse(f"{path} belongs to another user. Name it in PARPM_CONFIG to use it, or set PARPM_CONFIG empty.")
    return path


def read_table(path: str) -> dict[str, object]:
    """Importing a TOML parser takes as long as starting Python, so the table is remembered beside its text."""
    try:
        with open(path, "rb") as file:
            content, status = file.read(_MAX_SIZE + 1), os.fstat(file.fileno())
    except OSError as error:
        refuse(f"cannot read {path}: {error.strerror}")
    if len(content) > _MAX_SIZE:
        refuse(f"{path} is over the limit of {_MAX_SIZE >> 20} MiB for a configuration file")
    cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    # A bounded number of slots, so that short-lived build trees leave nothing to clean up.
    slot = os.path.join(cache, "parpm", "settings", str(status.st_ino % 251))
    table = _recall(slot, content)
    if table is None:
        table = _parse(content, path)
        _remember(slot, content, table)
    return table


def refuse(message: str) -> "NoReturn":
    from parpm.errors import ParpmError

    raise ParpmError(message) from None


def _parse(content: bytes, path: str) -> dict[str, object]:
    import tomllib

    try:
        return tomllib.loads(content.decode("utf-8-sig"))
    except UnicodeDecodeError:
        refuse(f"{path} is not UTF-8 text, which TOML requires")
    except (ValueError, RecursionError) as error:
        refuse(f"{path} is not valid TOML: {error}")


def _recall(slot: str, content: bytes) -> dict[str, object] | None:
    try:
        with open(slot, "rb") as file:
            remembered, table = marshal.loads(file.read())
    except (OSError, ValueError, EOFError, TypeError):
        return None
    return table if remembered == content and isinstance(table, dict) else None


def _remember(slot: str, content: bytes, table: dict[str, object]) -> None:
    from contextlib import suppress

    from parpm.errors import ParpmError
    from parpm.files import write_output_file

    # A date, which no setting takes, cannot be marshalled.
    with suppress(OSError, ValueError, ParpmError):
        os.makedirs(os.path.dirname(slot), exist_ok=True)
        write_output_file(slot, marshal.dumps((content, table)))
