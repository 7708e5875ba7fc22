"""Finds the lld that `ld.parpm` stands in for."""

import os
from contextlib import suppress
from itertools import pairwise

from parpm.frontends.settings import Settings
from parpm.support.errors import ParpmError

_LLD = "ld.lld"


def find_lld(arguments: list[str], settings: Settings) -> str:
    if settings.linker:
        return settings.linker
    # clang names its own plugin to a linker that it does not take for lld.
    plugins = (path for option, path in pairwise(arguments) if option == "-plugin")
    for path in (os.path.join(os.path.dirname(os.path.dirname(plugin)), "bin", _LLD) for plugin in plugins):
        if os.path.exists(path):
            return os.path.normpath(path)

    from parpm.llvm.toolchains.choice import NoToolchain, find_with  # Deferred: most links have their answer by now.

    with suppress(NoToolchain):
        return str(find_with(lambda each: each.find_tool(_LLD) and not each.is_rusts).tool(_LLD))
    for path in (os.path.join(folder, _LLD) for folder in os.get_exec_path()):
        if os.access(path, os.X_OK):
            return path
    raise ParpmError("a link needs lld, and none is installed. Install it (Debian and Ubuntu: apt install lld-22)")
