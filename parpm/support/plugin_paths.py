"""Finds the plugins' files, without running any of their code."""

import os
import re
import sys
from contextlib import suppress
from importlib.machinery import PathFinder
from importlib.util import find_spec

from parpm.support.errors import ParpmError
from parpm.support.settings import is_path

ENTRY_POINT_GROUP = "parpm.plugins"
_NATIVE = re.compile(r"\.so(\.\d+)*$")


def is_native(path: str) -> bool:
    return _NATIVE.search(path) is not None


def locate_plugin(plugin: str | os.PathLike[str]) -> str:
    """The absolute path of a file, of a package's `__init__.py`, or of the module with this name."""
    name = os.fspath(plugin)
    is_module = all(map(str.isidentifier, name.split("."))) and not is_path(name)
    return _module_file(name, [os.getcwd()]) if is_module else os.path.abspath(_source_of(name))


def installed_plugins() -> list[str]:
    """The files of the modules that installed packages offer as entry points."""
    # Importing importlib.metadata takes longer than a small compile, so first see whether there is anything to find.
    if not any(map(_offers_plugins, sys.path)):
        return []
    from importlib.metadata import entry_points

    return [_module_file(entry.module, []) for entry in entry_points(group=ENTRY_POINT_GROUP)]


def _offers_plugins(folder: str) -> bool:
    try:
        packages = [name for name in os.listdir(folder or ".") if name.endswith((".dist-info", ".egg-info"))]
    except OSError:
        return False
    for package in packages:
        with suppress(OSError), open(os.path.join(folder, package, "entry_points.txt"), "rb") as file:
            if ENTRY_POINT_GROUP.encode() in file.read():
                return True
    return False


def _module_file(name: str, first_places: list[str]) -> str:
    top, *inner = name.split(".")
    # Given a dotted name, find_spec would import the packages on the way.
    spec = PathFinder.find_spec(top, first_places)
    spec = spec if spec and spec.origin else find_spec(top) or spec
    if spec and not inner and spec.has_location and spec.origin:
        return os.path.abspath(spec.origin)
    for folder in (spec and spec.submodule_search_locations) or ():
        stem = os.path.join(folder, *inner)
        for path in (os.path.join(stem, "__init__.py"), stem + ".py"):
            if os.path.isfile(path):
                return os.path.abspath(path)
    raise ParpmError(f"cannot find the plugin {name!r}: no module has that name, and a file's ends in .py or .so")


def _source_of(path: str) -> str:
    return os.path.join(path, "__init__.py") if os.path.isdir(path) else path
