"""Build what Verilator, Cython and protoc write through the launcher, and compare each program with clang's."""

import argparse
import sys
import tempfile
from pathlib import Path

from bench.quality.generated.cython_module import cython_module
from bench.quality.generated.project import compare
from bench.quality.generated.protobuf_messages import protobuf_messages
from bench.quality.generated.verilator_model import verilator_model
from bench.support.report import print_table
from parpm.support.errors import ParpmError

PROJECTS = {"verilator": verilator_model(), "cython": cython_module(), "protobuf": protobuf_messages()}


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="python -m bench generated", description=__doc__)
    parser.add_argument("--projects", nargs="+", choices=PROJECTS, default=list(PROJECTS), help="default: all")
    rows, passed = [], True
    for name in parser.parse_args(arguments).projects:
        project = PROJECTS[name]
        try:
            with tempfile.TemporaryDirectory(prefix="parpm-generated-") as scratch:
                result = compare(name, project, Path(scratch))
        except (ParpmError, OSError) as error:
            print(f"bench: {name}: {error}", file=sys.stderr)
            return 2
        for fault in result.faults:
            print(f"{name}: {fault}", file=sys.stderr)
        passed &= not result.faults
        settings = " ".join(f"{key}={value}" for key, value in project.settings.items()) or "default"
        verdict = "FAILED" if result.faults else "same"
        rows.append([name, project.large_file, settings, str(result.shards), str(result.lines), verdict])
    columns = ["project", "large file", "settings", "shards", "lines printed", "result"]
    print_table("Generated code through the launcher", columns, rows)
    return 0 if passed else 1
