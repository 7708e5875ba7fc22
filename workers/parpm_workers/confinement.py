"""Who a process is, and what the kernel lets it and its children do."""

import os
import re
import socket
import struct
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

_INHERITED = re.compile(
    rb"^(?:Umask|[UG]id|Groups|Cap\w+|NoNewPrivs|Seccomp\w*|(?:Cpus|Mems)_allowed):.*", re.MULTILINE
)
# In /proc/PID/stat, counted from the field after the command's name.
_NICENESS, _POLICY = 16, 38
_CREDENTIALS = struct.Struct("iII")


class Peer(NamedTuple):
    """The process at the other end of a socket, as the kernel vouches for it."""

    pid: int
    """0 if it is in another namespace."""
    user: int
    group: int


def peer_of(connection: socket.socket) -> Peer:
    return Peer(*_CREDENTIALS.unpack(connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)))


def confinement(pid: int) -> list[bytes]:
    """Its user, rights, limits, control groups, namespaces, root, cores and priority."""
    process = Path("/proc", str(pid))
    fields, root = (process / "stat").read_bytes().rpartition(b")")[2].split(), (process / "root").stat()
    facts = [fields[_NICENESS], fields[_POLICY], b"%d:%d" % (root.st_dev, root.st_ino)]
    facts += _INHERITED.findall((process / "status").read_bytes())
    facts += ((process / name).read_bytes() for name in ("limits", "cgroup", "oom_score_adj"))
    facts += (os.readlink(bytes(link)) for link in sorted((process / "ns").iterdir()))
    # Only a kernel with a security module has this label.
    with suppress(OSError):
        facts.append((process / "attr/current").read_bytes())
    return facts
