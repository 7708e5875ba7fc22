"""Keeps the limits of the client that happened to start a daemon from reaching the other clients."""

import os
import resource
from contextlib import suppress

ON_DEMAND = "PARPM_STARTED_ON_DEMAND"
_LIMITS = (resource.RLIMIT_FSIZE, resource.RLIMIT_AS, resource.RLIMIT_DATA, resource.RLIMIT_CPU, resource.RLIMIT_NPROC)
_USUAL_STACK = 8 << 20
_MOST_DESCRIPTORS = 1 << 16


def lift_limits() -> None:
    """Raise the limit on descriptors. The others rise only if a compile, not the user, started the daemon."""
    _raise(resource.RLIMIT_NOFILE, _MOST_DESCRIPTORS)
    if ON_DEMAND in os.environ:
        _raise(resource.RLIMIT_STACK, _USUAL_STACK)
        for limit in _LIMITS:
            resource.setrlimit(limit, (resource.getrlimit(limit)[1],) * 2)


def is_tighter_than(client: int) -> bool:
    """Whether a daemon that this client's process started could do more."""
    with suppress(OSError):
        for limit in (*_LIMITS, resource.RLIMIT_STACK, resource.RLIMIT_NOFILE) if ON_DEMAND in os.environ else ():
            if _amount(resource.getrlimit(limit)[1]) < _amount(resource.prlimit(client, limit)[1]):
                return True
    return False


def _raise(limit: int, wanted: int) -> None:
    soft, hard = resource.getrlimit(limit)
    if _amount(soft) < wanted:
        resource.setrlimit(limit, (min(_amount(hard), wanted), hard))


def _amount(limit: int) -> int:
    return 1 << 64 if limit == resource.RLIM_INFINITY else limit
