"""Gathers the plugins and the user's modules that they import into plain data, without running any of it.

Workers load only from the bundle, so its digest covers the code that runs, wherever it runs.
"""

import ast
import os
import sys
from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import TypedDict

from parpm.support.errors import ParpmError
from parpm.support.files import read_input_file
from parpm.support.plugin_paths import installed_plugins, is_native
from parpm_workers import packing

PROVIDED = frozenset({*sys.stdlib_module_names, "parpm", "parpm_workers"})
"""The modules that come with Python or with parpm."""


class Root(TypedDict):
    """A folder from which modules are imported."""

    folder: str
    modules: dict[str, tuple[str, bytes]]
    """Each module's path and source."""
    links: dict[str, int]
    """For each top-level name that these modules import, the root that has it."""


class Bundle(TypedDict):
    roots: list[Root]
    plugins: list[tuple[int, str]]
    native: list[tuple[str, bytes]]


def packed_plugins(paths: Sequence[str]) -> bytes:
    """The bundle of these plugins and the installed ones, or nothing if there are none."""
    paths = [*paths, *installed_plugins()]
    return packing.pack(gather(paths)) if paths else b""


def gather(paths: Sequence[str]) -> Bundle:
    contents = {path: _read(path) for path in map(os.path.realpath, paths)}
    native = [path for path in contents if is_native(path)]
    # `libfoo.py` beside `libfoo.so` describes its passes.
    beside = (path[: path.rindex(".so")] + ".py" for path in (*filter(is_native, paths), *native))
    contents |= {os.path.realpath(path): _read(path) for path in beside if os.path.isfile(path)}
    # Neither the order of the flags nor the folders may decide anything.
    ordered = sorted(contents, key=lambda path: (os.path.basename(path), contents[path]))
    gatherer = _Gatherer([Path(path) for path in ordered if path not in native])
    gatherer.bundle["native"] = [(path, contents[path]) for path in ordered if path in native]
    return gatherer.bundle


def _is_installed(path: str | Path) -> bool:
    return not {"site-packages", "dist-packages"}.isdisjoint(Path(path).parts)


class _Gatherer:
    def __init__(self, plugins: Sequence[Path]) -> None:
        self.bundle = Bundle(roots=[], plugins=[], native=[])
        places = [_module_at(path) for path in plugins]
        self._plugin_packages = {(folder, name.partition(".")[0]) for folder, name in places}
        for path, (folder, name) in zip(plugins, places, strict=True):
            root = self._root(folder)
            self._add(root, name, path)
            self._add_with_parents(root, name)
            self.bundle["plugins"].append((root, name))

    def _root(self, folder: Path) -> int:
        roots = self.bundle["roots"]
        if str(folder) not in (root["folder"] for root in roots):
            roots.append(Root(folder=str(folder), modules={}, links={}))
        return [root["folder"] for root in roots].index(str(folder))

    def _add_with_parents(self, root: int, name: str) -> None:
        folder, parts = Path(self.bundle["roots"][root]["folder"]), name.split(".")
        for length in range(1, len(parts) + 1):
            if path := _source_file(folder, parts[:length]):
                self._add(root, ".".join(parts[:length]), path)

    def _add(self, root: int, name: str, path: Path) -> None:
        modules, links = self.bundle["roots"][root]["modules"], self.bundle["roots"][root]["links"]
        if name in modules:
            return
        modules[name] = (str(path), _read(str(path)))
        package = name if path.name == "__init__.py" else name.rpartition(".")[0]
        for imported, relative in _imports(*modules[name], package):
            home = root if relative else self._home_of(imported, root)
            if home is not None:
                links.update({} if relative else {imported.partition(".")[0]: home})
                self._add_with_parents(home, imported)

    def _home_of(self, name: str, importer: int) -> int | None:
        parts = name.split(".")
        if parts[0] in PROVIDED or parts[0] == "__main__":
            return None
        folder = Path(self.bundle["roots"][importer]["folder"])
        # Any part may be the first with a file, as a package needs no `__init__.py` and the last part may be a member.
        path = next(filter(None, (_source_file(folder, parts[: end + 1]) for end in range(len(parts)))), None)
        if path is None:
            # A module that nobody has fails when it is imported, which the plugin may expect.
            spec = find_spec(parts[0])
            places = [spec.origin] if spec and spec.has_location else spec and spec.submodule_search_locations
            if not (place := next(iter(places or ()), None)):
                return None
            path = Path(place).resolve()
            folder = path.parent.parent if path.name == "__init__.py" else path.parent
        is_source = path.suffix == ".py" or path.is_dir()
        if is_source and (not _is_installed(folder) or (folder, parts[0]) in self._plugin_packages):
            return self._root(folder)
        return None


def _module_at(path: Path) -> tuple[Path, str]:
    """The folder from which this file is imported, and its name there."""
    folder, parts = path.parent, [] if path.name == "__init__.py" else [path.stem]
    while (folder / "__init__.py").is_file() and folder != folder.parent:
        folder, parts = folder.parent, [folder.name, *parts]
    return folder, ".".join(part.replace(".", "_") for part in parts)


def _source_file(folder: Path, parts: Sequence[str]) -> Path | None:
    candidates = (folder.joinpath(*parts, "__init__.py"), folder.joinpath(*parts[:-1], f"{parts[-1]}.py"))
    return next((path for path in candidates if path.is_file()), None)


def _imports(path: str, source: bytes, package: str) -> Iterator[tuple[str, bool]]:
    """Every module that the source may import, and whether it does so relatively."""
    try:
        tree = ast.parse(source, path)
    except (SyntaxError, ValueError) as error:
        place = f"{path}:{error.lineno}" if isinstance(error, SyntaxError) and error.lineno else path
        raise ParpmError(f"cannot load the plugin: {place} is not valid Python: {error.args[0]}") from error
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from ((alias.name, False) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            above = package.split(".")[: len(package.split(".")) + 1 - node.level] if node.level else []
            for alias in node.names:
                yield ".".join(filter(None, (*above, node.module, alias.name))), node.level > 0


def _read(path: str) -> bytes:
    try:
        return read_input_file(path)
    except ParpmError as error:
        raise ParpmError(f"cannot load the plugin: {error}") from error
