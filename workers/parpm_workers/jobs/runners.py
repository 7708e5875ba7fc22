"""Sets up the running of passes from what a job says."""

import copy
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from parpm.llvm.module import Module
from parpm.passes.runner import Runner
from parpm_workers.job import Job

if TYPE_CHECKING:
    from parpm.passes.loading import Plugins


def plugins_of(job: Job) -> "Plugins | None":
    if "plugins" not in job.reads:
        return None
    from parpm.passes.loading import load_plugins

    return load_plugins(Path(job.reads["plugins"]).read_bytes())


def runner_for(
    job: Job, module: Module, plugins: "Plugins | None", keep_names: bool, debugging: Mapping[str, Any]
) -> Runner:
    runner = Runner(module, keep_names, plugins, debugging, user_names=job.arguments.get("user_names", {}))
    if carried := job.arguments.get("carried"):
        # Copied, since threads share a job's arguments with the other shards' jobs.
        runner.carried = copy.deepcopy(carried)
    if folder := job.arguments.get("journal"):
        from parpm.passes.reproducers import Journal

        runner.journal = Journal(Path(folder))
    return runner
