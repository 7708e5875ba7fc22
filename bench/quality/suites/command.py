"""Run other projects' own tests on code that parpm compiled, and compare each result with the plain compiler's."""

import argparse
import json
import sys
import tempfile
from collections import Counter
from pathlib import Path

from bench.quality.suites.crate import ENCODING_RS, Crate
from bench.quality.suites.extensions import LUPA, ZSTANDARD, Extension
from bench.quality.suites.outcomes import Outcomes, differences, usable_reference
from bench.support.report import print_table, progress
from bench.support.store import stored
from parpm.support.errors import ParpmError

SUITES: dict[str, Extension | Crate] = {"zstandard": ZSTANDARD, "lupa": LUPA, "encoding_rs": ENCODING_RS}


def reference(name: str, suite: Extension | Crate) -> Outcomes:
    def make(output: Path) -> None:
        progress(f"{name}: building and testing with the plain compiler")
        with tempfile.TemporaryDirectory(prefix="parpm-suites-") as folder:
            output.write_text(json.dumps(usable_reference(suite.with_plain_compiler(Path(folder)))))

    return dict(json.loads(stored(f"{name}-tests.json", suite.reference_inputs(), make).read_text()))


def check(name: str, suite: Extension | Crate) -> tuple[list[str], list[str]]:
    """Return the suite's row of the table, and its faults."""
    plain = reference(name, suite)
    progress(f"{name}: building and testing with parpm")
    with tempfile.TemporaryDirectory(prefix="parpm-suites-") as folder:
        outcomes, shards = suite.with_parpm(Path(folder))
    faults, counts = differences(plain, outcomes), Counter(outcomes.values())
    row = [name, *map(str, (shards, counts["ok"], counts["ignored"], counts["FAILED"], len(faults)))]
    if shards < 2:
        faults.append(f"parpm did not split {suite.large_file}, so the tests say nothing about splitting")
    return row, [f"{name}: {fault}" for fault in faults]


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="python -m bench suites", description=__doc__)
    parser.add_argument("--suites", nargs="+", choices=SUITES, default=list(SUITES), help="default: all")
    rows, passed = [], True
    for name in parser.parse_args(arguments).suites:
        try:
            row, faults = check(name, SUITES[name])
        except (ParpmError, OSError) as error:
            print(f"bench: {name}: {error}", file=sys.stderr)
            return 2
        rows.append(row)
        passed &= not faults
        for fault in faults:
            print(fault, file=sys.stderr)
    print_table("Test suites on parpm's code", ["suite", "shards", "passed", "skipped", "failed", "differences"], rows)
    return 0 if passed else 1
