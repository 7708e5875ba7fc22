"""Imports the plugins in a bundle and registers what they define."""

import builtins
import importlib
import os
import sys
import tempfile
import threading
import traceback
from collections.abc import Sequence
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

from parpm.llvm.ir.session import discard_new_names
from parpm.llvm.ir.symbol_table import unexported_names
from parpm.passes.analyses import SHIPPED
from parpm.passes.analyses.kinds import FunctionAnalysis
from parpm.passes.bundle import Bundle, packed_plugins
from parpm.passes.python.execution import run_python_group
from parpm.passes.python.kinds import FunctionPass, LoopPass, MachinePass, ModulePass
from parpm.passes.python.outside import Witness
from parpm.passes.python.printers import printer_of
from parpm.passes.run_state import RunState
from parpm.plan.declarations import Analysis, NativePass, Pass
from parpm.plan.pipelines import Pipeline
from parpm.plan.registry import Registry
from parpm.plan.steps import PassGroup
from parpm.support import fingerprints
from parpm.support.errors import ParpmError
from parpm_workers import packing

_PREFIX = "_parpm_plugins_"
_loading = threading.Lock()
_loaded: dict[str, "Plugins"] = {}


def load_plugins(packed: bytes) -> "Plugins":
    """Load a bundle of plugins. Its code runs once in a process, however many jobs and threads use it."""
    digest = fingerprints.digest([packed])[:16]
    with _loading:
        if digest not in _loaded:
            _loaded[digest] = Plugins(packed, digest)
        return _loaded[digest]


def load_here(paths: Sequence[str]) -> "Plugins | None":
    """Load these plugins and the installed ones, for a command that compiles nothing."""
    packed = packed_plugins(paths)
    return load_plugins(packed) if packed else None


class PassesAtHand:
    """Passes whose classes this process has already."""

    discard_new_names = staticmethod(discard_new_names)
    unexported_names = staticmethod(unexported_names)

    def __init__(self, *pipelines: Pipeline) -> None:
        self.packed, self.native, self.registry = b"", list[str](), Registry()
        self._paths: set[str] = set()
        for analysis in SHIPPED:
            self.registry.add_analysis(analysis)
        for pipeline in pipelines:
            self.registry.add_pipeline(pipeline)
        self._add_printers()

    def run_group(self, state: RunState, group: PassGroup) -> None:
        run_python_group(state, group, self.registry.passes, self.describe)

    def describe(self, error: BaseException) -> str:
        """The exception, and the last line of a plugin that it came through."""
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename in self._paths]
        place = f" ({os.path.basename(frames[-1].filename)}:{frames[-1].lineno})" if frames else ""
        return f"{type(error).__name__}: {error}".removesuffix(": ") + place

    def reason_not_to_cache(self) -> str | None:
        return "no key covers the passes' code"

    def has_read(self) -> bool:
        return True

    def _add_printers(self) -> None:
        for printer in (printer_of(each) for each in self.registry.analyses.values() if each not in SHIPPED):
            self.registry.passes.setdefault(printer.name, printer)


class Plugins(PassesAtHand):
    def __init__(self, packed: bytes, digest: str) -> None:
        super().__init__()
        self.packed = packed
        self._bundle: Bundle = packing.unpack(packed)
        self._paths = {path for root in self._bundle["roots"] for path, _ in root["modules"].values()}
        self._prefix, self._witness = f"{_PREFIX}{digest}_", Witness()
        self._copies: tempfile.TemporaryDirectory[str] | None = None
        self.native = [self._native_file(number, *file) for number, file in enumerate(self._bundle["native"])]
        importer = _Importer(self._bundle, self._prefix, self._witness)
        sys.meta_path.insert(0, importer)
        try:
            for root, name in self._bundle["plugins"]:
                _register(self._import(root, name), self.registry)
        except BaseException:
            sys.meta_path.remove(importer)
            raise
        self._add_printers()

    def reason_not_to_cache(self) -> str | None:
        return self._witness.seen and f"a plugin {self._witness.seen}"

    def has_read(self) -> bool:
        """Whether a plugin may hold data from outside, which the next compile must read again."""
        return self._witness.has_read

    def _import(self, root: int, name: str) -> ModuleType:
        try:
            return importlib.import_module(f"{self._prefix}{root}.{name}")
        except (Exception, SystemExit) as error:
            path = self._bundle["roots"][root]["modules"][name][0]
            raise ParpmError(f"cannot load the plugin {path}: {self.describe(error)}") from error

    def _native_file(self, number: int, path: str, contents: bytes) -> str:
        """Return a native plugin's file.

        The original comes first, since it may find its libraries by relative paths.
        """
        if os.path.isfile(path) and Path(path).read_bytes() == contents:
            return path
        self._copies = self._copies or tempfile.TemporaryDirectory(prefix="parpm-plugins-")
        copy = Path(self._copies.name, f"{number}-{os.path.basename(path)}")
        copy.write_bytes(contents)
        return str(copy)


class _Importer(MetaPathFinder, Loader):
    """Gives each root a package of its own, so that equal names in two folders, or in two versions, do not meet."""

    def __init__(self, bundle: Bundle, prefix: str, witness: Witness) -> None:
        self._roots, self._prefix, self._witness = bundle["roots"], prefix, witness

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if not name.startswith(self._prefix):
            return None
        number, _, inner = name.removeprefix(self._prefix).partition(".")
        root = self._roots[int(number)]
        file = root["modules"].get(inner, (None,))[0]
        if inner and not file and not any(other.startswith(f"{inner}.") for other in root["modules"]):
            # Python's own finder may yet find its file.
            self._witness.note(f"imports {inner}")
            return None
        spec = ModuleSpec(name, self, origin=file, loader_state=(int(number), inner))
        spec.has_location = file is not None
        if file is None or os.path.basename(file) == "__init__.py":
            spec.submodule_search_locations = [os.path.join(root["folder"], *inner.split("."))]
        return spec

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__ is not None
        number, inner = module.__spec__.loader_state
        root = self._roots[number]

        def linked_import(
            name: str, scope: Any = None, local: Any = None, fromlist: Sequence[str] = (), level: int = 0
        ) -> ModuleType:
            top = name.partition(".")[0]
            if level or top not in root["links"]:
                if not level:
                    self._witness.note_import(name)
                return builtins.__import__(name, scope, local, fromlist, level)
            package = f"{self._prefix}{root['links'][top]}"
            found = builtins.__import__(f"{package}.{name}", scope, local, fromlist)
            return found if fromlist else sys.modules[f"{package}.{top}"]

        if inner in root["modules"]:
            path, source = root["modules"][inner]
            vars(module)["__builtins__"] = {**vars(builtins), "__import__": linked_import}
            self._witness.watch(vars(module))
            exec(compile(source, path, "exec", dont_inherit=True), vars(module))


def _register(module: ModuleType, registry: Registry) -> None:
    for name, value in list(vars(module).items()):
        if isinstance(value, Pipeline):
            registry.add_pipeline(value)
        elif isinstance(value, type) and issubclass(value, Analysis) and _is_concrete_analysis(value):
            registry.add_analysis(value)
        elif isinstance(value, type) and issubclass(value, Pass) and _is_concrete_pass(value):
            # Importing another plugin's class, to name it in a constraint, must not switch that pass on.
            own = f"{value.__module__}.".startswith(f"{module.__name__}.") or name in getattr(module, "__all__", ())
            registry.add_pass(value, attach=own)


def _is_concrete_pass(pass_class: type[Pass]) -> bool:
    if issubclass(pass_class, NativePass):
        return pass_class is not NativePass
    run = getattr(pass_class, "run", None)
    if run in (None, ModulePass.run, FunctionPass.run, LoopPass.run, MachinePass.run):
        if pass_class.at is not None and not pass_class.__subclasses__():
            raise ParpmError(f"pass {pass_class.name} has no `run` method")
        return False
    return True


def _is_concrete_analysis(analysis: type[Analysis[Any]]) -> bool:
    return hasattr(analysis, "scope") and analysis.compute.__module__ != FunctionAnalysis.__module__
