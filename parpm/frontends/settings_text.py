"""Parses a configuration file that the launcher has not seen before."""

import marshal
import os
import tomllib
from contextlib import suppress

from parpm.support.errors import ParpmError
from parpm.support.files import write_output_file


def parse_and_remember(content: bytes, path: str, slot: str) -> dict[str, object]:
    try:
        table = tomllib.loads(content.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise ParpmError(f"{path} is not UTF-8 text, which TOML requires") from None
    except (ValueError, RecursionError) as error:
        raise ParpmError(f"{path} is not valid TOML: {error}") from None
    # A date, which no setting takes, cannot be marshalled.
    with suppress(OSError, ValueError, ParpmError):
        os.makedirs(os.path.dirname(slot), exist_ok=True)
        write_output_file(slot, marshal.dumps((content, table)))
    return table
