"""Finds the file that a plugin's name stands for, without running any of its code."""

import os
import re
from importlib.machinery import PathFinder
from importlib.util import find_spec

from parpm.errors import ParpmError

_NATIVE = re.compile(r"\.so(\.\d+)*$")


def is_native(path: str) -> bool:
    return _NATIVE.search(path) is not None


def locate_plugin(plugin: str | os.PathLike[str]) -> str:
    """The absolute path of a file, of a package's `__init__.py`, or of the module with this name."""
    name = os.fspath(plugin)
    is_module = all(map(str.isidentifier, name.split("."))) and not name.endswith((".py", ".so"))
    return module_file(name) if is_module else os.path.abspath(_source_of(name))


def module_file(name: str) -> str:
    top, *inner = name.split(".")
    # Given a dotted name, find_spec would import the packages on the way.
    spec = PathFinder.find_spec(top, [os.getcwd()])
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
