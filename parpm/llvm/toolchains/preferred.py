"""The toolchain that the user has chosen with `parpm toolchain use`."""

import json
import os
from pathlib import Path

from parpm.llvm.toolchains.toolchain import Toolchain, named_toolchain
from parpm.support.errors import ParpmError
from parpm.support.files import write_output_file
from parpm.support.folders import user_cache

FORMAT_VERSION = 1


def preferred() -> Toolchain | None:
    if not os.path.exists(path := _file()):
        return None
    try:
        stored = json.loads(path.read_bytes())
        if stored["version"] != FORMAT_VERSION:
            raise ValueError(f"it has version {stored['version']}")
        return named_toolchain(stored["library"], "it")
    except (OSError, ValueError, LookupError, TypeError, ParpmError) as error:
        raise ParpmError(f"cannot use {path}: {error}. `parpm toolchain use auto` resets it") from error


def prefer(toolchain: Toolchain | None) -> None:
    if toolchain is None:
        return _file().unlink(missing_ok=True)
    _file().parent.mkdir(parents=True, exist_ok=True)
    write_output_file(_file(), json.dumps({"version": FORMAT_VERSION, "library": str(toolchain.library)}).encode())


def _file() -> Path:
    return Path(user_cache("toolchain.json"))
