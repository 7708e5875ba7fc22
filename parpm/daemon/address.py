"""Where the daemon's socket is."""

import os

from parpm.support.errors import ParpmError
from parpm.support.settings import setting

_MAX_PATH_SIZE = 107


def socket_path(named: str | os.PathLike[str] | None = None) -> str:
    runtime = os.environ.get("XDG_RUNTIME_DIR", "")
    # Not TMPDIR, which build systems change from one command to the next.
    folder = f"{runtime}/parpm" if os.access(runtime, os.W_OK) else f"/tmp/parpm-daemon-{os.geteuid()}"
    return os.path.abspath(named or setting("socket") or f"{folder}/socket")


def check_length(path: str) -> None:
    if len(os.fsencode(path)) > _MAX_PATH_SIZE:
        raise ParpmError(f"the socket's path {path} is over the limit of {_MAX_PATH_SIZE} bytes; set PARPM_SOCKET")
