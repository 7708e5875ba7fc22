"""Finds the commands that were installed with this one."""

import os
import sys
import sysconfig


def installed_script(name: str) -> str | None:
    folders = (os.path.dirname(os.path.realpath(sys.argv[0])), sysconfig.get_path("scripts"))
    paths = (os.path.join(folder, name) for folder in folders)
    return next((path for path in paths if os.access(path, os.X_OK)), None)
