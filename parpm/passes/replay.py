"""Runs a reproducer's segment on its IR."""

import tempfile
from pathlib import Path
from typing import Any

from parpm.errors import Diagnostic, ParpmError
from parpm.llvm.module import open_module
from parpm.passes.loading import load_plugins
from parpm.passes.reproducers import Journal
from parpm.passes.runner import Runner
from parpm.pipeline.syntax import parse


def replay(reproducer: dict[str, Any], diagnostics: list[Diagnostic]) -> None:
    segment = reproducer["segment"]
    plugins = load_plugins(reproducer["plugins"]) if reproducer["plugins"] else None
    python_passes = parse(segment["text"]) if "slots" in segment else ()
    if len(python_passes) != len(segment.get("slots", ())):
        raise ParpmError("the reproducer must have one slot for each of its passes")
    for element in python_passes:
        if plugins is None or element.name not in plugins.registry.passes:
            raise ParpmError(f"the reproducer runs the pass {element.name}, which the plugins do not define")
    if len(segment.get("libraries", ())) > len(plugins.native if plugins else ()):
        raise ParpmError(f"the reproducer needs {len(segment['libraries'])} native plugins")
    with (
        open_module(reproducer["ir"], reproducer["target"], diagnostics, keep_names=True) as module,
        tempfile.TemporaryDirectory(prefix="parpm-") as folder,
    ):
        module.verify()
        debugging = {"verify_each": True} if reproducer["verify_each"] else {}
        # With a journal, LLVM's passes go through `opt` first, which can say which of them fails.
        journal = None if "slots" in segment else Journal(Path(folder))
        runner = Runner(module, True, plugins, debugging, reproducer["carried"], reproducer["user_names"], journal)
        runner.run_on_module([segment])
