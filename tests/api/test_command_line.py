"""--version, --help and shell completion."""

import os
import sys
from pathlib import Path

import pytest

import parpm

COMPLETE = """
eval "$(parpm --completion bash)"
COMP_LINE=$1 COMP_POINT=${#1} COMP_TYPE=9
$(complete -p parpm | sed -E 's/.*-F ([^ ]+).*/\\1/') parpm
printf '%s\\n' "${COMPREPLY[@]}"
"""


def test_version(work):
    assert work.parpm("--version").stdout == f"parpm {parpm.__version__}\n"


@pytest.mark.parametrize("command", [[], ["compile"], ["daemon"]])
def test_help_shows_examples(work, command):
    examples = work.parpm(*command, "--help").stdout.partition("examples:\n")[2]
    assert " ".join(["  parpm", *command, ""]) in examples


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("parpm d", ["daemon", "doctor"]),
        ("parpm daemon st", ["start", "status", "stop"]),
        ("parpm compile --out", ["--out-dir"]),
        ("parpm compile --emit o", ["obj"]),
        ("parpm compile mod", ["module.bc"]),
    ],
)
def test_bash_completes(work, typed, offered):
    work.write("module.bc", "")
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    assert sorted(work.run("bash", "-c", COMPLETE, "bash", typed, env={"PATH": path}).stdout.split()) == offered
