"""Runs a reproducer's pass group on its IR."""

import tempfile
from pathlib import Path

from parpm.llvm.module import open_module
from parpm.options import DebugOptions
from parpm.passes.python.loading import load_plugins
from parpm.passes.reproducers import Journal, Rerun
from parpm.passes.runner import Runner
from parpm.plan.syntax import parse
from parpm.support.diagnostics import Diagnostic
from parpm.support.errors import ParpmError


def run_again(rerun: Rerun, diagnostics: list[Diagnostic]) -> None:
    group = rerun.group
    plugins = load_plugins(rerun.plugins) if rerun.plugins else None
    python_passes = parse(group.text) if group.slots else ()
    if len(python_passes) != len(group.slots):
        raise ParpmError("the reproducer must have one slot for each of its passes")
    for element in python_passes:
        if plugins is None or element.name not in plugins.registry.passes:
            raise ParpmError(f"the reproducer runs the pass {element.name}, which the plugins do not define")
    if len(group.libraries) > len(plugins.native if plugins else ()):
        raise ParpmError(f"the reproducer needs {len(group.libraries)} native plugins")
    with (
        open_module(rerun.ir, rerun.target, diagnostics, keep_names=True) as module,
        tempfile.TemporaryDirectory(prefix="parpm-") as folder,
    ):
        module.verify()
        # With a journal, LLVM's passes go through `opt` first, which can say which of them fails.
        journal = None if group.slots else Journal(Path(folder))
        runner = Runner(module, True, plugins, DebugOptions(verify_each=rerun.verify_each), *rerun.state, journal)
        runner.run_on_module([group])
