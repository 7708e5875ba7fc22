"""Finds and reads the configuration file."""

import marshal
import os

from parpm.frontends.trust import check_owner
from parpm.support.errors import ParpmError
from parpm.support.folders import user_cache
from parpm.support.settings import setting, variable_for

FILE_NAME = "parpm.toml"
_MAX_SIZE = 1 << 20


def find_file() -> str | None:
    """The file that PARPM_CONFIG names (none, if it is empty), or the nearest one in this folder or above."""
    if variable_for("config") in os.environ:
        named: str | None = setting("config")
        return named
    try:
        folder = os.getcwd()
    except FileNotFoundError:
        return None
    while not os.path.isfile(path := os.path.join(folder, FILE_NAME)):
        if folder == "/":
            return None
        folder = os.path.dirname(folder)
    check_owner(path)
    check_owner(path, follow=True)
    return path


def read_table(path: str) -> dict[str, object]:
    """Importing a TOML parser takes as long as starting Python, so the table is remembered beside its text."""
    try:
        with open(path, "rb") as file:
            content, status = file.read(_MAX_SIZE + 1), os.fstat(file.fileno())
    except OSError as error:
        raise ParpmError(f"cannot read {path}: {error.strerror}") from None
    if len(content) > _MAX_SIZE:
        raise ParpmError(f"{path} is over the limit of {_MAX_SIZE >> 20} MiB for a configuration file")
    # A bounded number of slots, so that short-lived build trees leave nothing to clean up.
    slot = user_cache(f"settings/{status.st_ino % 251}")
    table = _recall(slot, content)
    if table is None:
        from parpm.frontends.settings_text import parse_and_remember  # Deferred: it brings that parser.

        table = parse_and_remember(content, path, slot)
    return table


def _recall(slot: str, content: bytes) -> dict[str, object] | None:
    try:
        with open(slot, "rb") as file:
            remembered, table = marshal.loads(file.read())
    except (OSError, ValueError, EOFError, TypeError):
        return None
    return table if remembered == content and isinstance(table, dict) else None
