"""Run a test program, and compare what became of each test."""

import re
import subprocess
from collections.abc import Mapping
from pathlib import Path

from bench.support.commands import BenchError
from parpm.speedup.measure import Command

Outcomes = dict[str, str]
"""`ok`, `FAILED` or `ignored` for each test's name, and how the program ended under `ENDING`."""
ENDING = "(the test program)"
# The lines of Rust's test harness, which unittest_main.py prints too.
_RESULT = re.compile(r"^test (.+?) \.\.\. (ok|FAILED|ignored)\b", re.MULTILINE)


def run_tests(command: Command, folder: Path, environment: Mapping[str, str] | None = None) -> Outcomes:
    """A crash or a hang is an outcome, since a miscompile can cause either."""
    try:
        done = subprocess.run(
            command, cwd=folder, env=environment, stdin=subprocess.DEVNULL, capture_output=True, timeout=900
        )
        output, ending = done.stdout, f"exit status {done.returncode}"
    except subprocess.TimeoutExpired as expired:
        output, ending = expired.stdout or b"", "timed out"
    return {**dict(_RESULT.findall(output.decode(errors="replace"))), ENDING: ending}


def usable_reference(outcomes: Outcomes) -> Outcomes:
    """Two runs that broke in the same way would otherwise agree."""
    if outcomes[ENDING] != "exit status 0":
        failed = ", ".join(name for name, outcome in outcomes.items() if outcome == "FAILED")
        raise BenchError(f"the tests do not pass with the plain compiler ({outcomes[ENDING]}): {failed}")
    if "ok" not in outcomes.values():
        raise BenchError("no test ran with the plain compiler")
    return outcomes


def differences(plain: Outcomes, parpm: Outcomes) -> list[str]:
    return [
        f"{name}: {plain.get(name, 'absent')} with the plain compiler, {parpm.get(name, 'absent')} with parpm"
        for name in sorted(plain.keys() | parpm.keys())
        if plain.get(name) != parpm.get(name)
    ]
