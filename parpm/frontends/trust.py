"""Whether another user could have put a file where it is."""

import os
import stat

from parpm.support.errors import ParpmError

_MOST_LINKS = 40
_ADVICE = "Name the settings file in PARPM_CONFIG to use it, or set PARPM_CONFIG empty."


def check_owner(path: str, *, follow: bool = False) -> os.stat_result:
    """The working folder's owner is trusted, since the build's own files are theirs."""
    found = os.stat(path, follow_symlinks=follow)
    if found.st_uid not in (0, os.geteuid(), os.stat(".").st_uid):
        raise ParpmError(f"{path} belongs to another user. {_ADVICE}")
    return found


def check_way_to(path: str) -> None:
    """Every folder and link that leads to the file, and the file itself. One that is missing fails when it is used."""
    here, pending, links = "/", path.split("/")[::-1], 0
    while pending and links < _MOST_LINKS:
        step = os.path.normpath(os.path.join(here, pending.pop()))
        try:
            mode = check_owner(step).st_mode
        except OSError:
            return
        if stat.S_ISLNK(mode):
            target, links = os.readlink(step), links + 1
            pending += target.split("/")[::-1]
            here = "/" if target.startswith("/") else here
        # In a sticky folder, as /tmp is, nobody can replace what is another's.
        elif mode & stat.S_IWOTH and not (stat.S_ISDIR(mode) and mode & stat.S_ISVTX):
            raise ParpmError(f"any user can change {step}, and so what {path} holds. {_ADVICE}")
        else:
            here = step
