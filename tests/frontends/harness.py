"""Runs the launcher in a workbench, and reads back what it decided."""

import sys

from parpm.llvm.toolchains.choice import find_toolchain

# What the installed scripts do.
LAUNCHER_CODE = "from parpm.cli.entry import launcher; launcher()"
# A file in one piece has no use for a second worker.
EVERY_FILE = {"PARPM_MIN_SIZE": "0", "PARPM_JOBS": "1"}
SPLIT = {"PARPM_MIN_SIZE": "0", "PARPM_SHARD_SIZE": "60"}


def clang():
    return str(find_toolchain().tool("clang"))


class Launcher:
    def __init__(self, work):
        self.work = work
        self.log = work.folder / "decisions.log"
        self.script = work.write("parpm-cc", f"#!{sys.executable}\n{LAUNCHER_CODE}\n")
        self.script.chmod(0o755)

    def environment(self, env=None):
        return {"PARPM_LOG": str(self.log), **(env or {})}

    def run(self, *command, env=None, **options):
        return self.work.run(self.script, *command, env=self.environment(env), **options)

    def clang(self, *arguments, **options):
        return self.run(clang(), *arguments, **options)

    def decisions(self):
        """The lines logged since the last call."""
        lines = self.log.read_text(errors="replace").splitlines() if self.log.exists() else []
        self.log.unlink(missing_ok=True)
        return [line.removeprefix("parpm: ") for line in lines]

    def decision(self):
        (line,) = self.decisions()
        return line.partition("): ")[0] + ")"

    def was_split(self):
        return self.decision().endswith(" shards)")
