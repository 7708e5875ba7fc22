"""`parpm bench`."""

import argparse
import json
import tempfile
from pathlib import Path
from typing import get_args

from parpm.cli.number_lists import worker_counts
from parpm.cli.option_flags import add_plugin_flag
from parpm.cli.progress import progress_display
from parpm.driver.variants import toolchain_for
from parpm.options import Level, Options
from parpm.speedup.walks import BASELINE, Row, Walk, compare_walks
from parpm.support.errors import ParpmError
from parpm.support.files import STANDARD_STREAM, check_writable, read_input_file, write_output_file
from parpm.support.inputs import Input
from parpm_workers.pools.machine import usable_cores

_COLUMNS = "walk         -j  median s  spread  speed-up   CPU s  peak MiB  serial  shards"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "examples:\n  parpm bench big.bc\n  parpm bench big.bc -j 1-4 --runs 5 --plot scaling.svg"
    add = parser.add_argument
    add("input", metavar="INPUT", help="bitcode or textual IR, or - for standard input")
    add("-j", "--jobs", type=worker_counts, metavar="N,N", help="like 1,2,8 or 1-4 (default: doubling up to all cores)")
    add("--runs", type=int, default=3, metavar="N", help="timed runs of each walk (default: 3)")
    add("-O", dest="level", choices=get_args(Level), default="2", help="optimisation level (default: 2)")
    add("--passes", metavar="TEXT", help="the pipeline (default: the level's standard one)")
    add_plugin_flag(add)
    add("--shard-size", type=int, metavar="N", help="instructions in a shard")
    add("--json", nargs="?", const=STANDARD_STREAM, metavar="FILE", help="write JSON, instead of the table if no FILE")
    add("--plot", metavar="FILE.svg", help="plot speed-up against workers")


def run(arguments: argparse.Namespace) -> int:
    if arguments.runs < 1:
        raise ParpmError(f"--runs must be at least 1, not {arguments.runs}")
    for path in filter(None, (arguments.json, arguments.plot)):
        check_writable(path)
    cores = usable_cores()
    jobs = arguments.jobs or sorted({cores, *(2**power for power in range(cores.bit_length()))})
    walks = [Walk("serial", 1), *(Walk(backend, count) for backend in ("thread", "process") for count in jobs)]
    given = {"passes": arguments.passes, "shard-size": arguments.shard_size}
    flags = [f"-O{arguments.level}", *(f"--plugin={plugin}" for plugin in arguments.plugins)]
    flags += [f"--{flag}={value}" for flag, value in given.items() if value is not None]

    data = read_input_file(arguments.input)
    # The runs' output is not shown, so a download belongs here.
    toolchain_for([Input(arguments.input, data)], Options(plugins=tuple(arguments.plugins)), download=True)
    with tempfile.TemporaryDirectory(prefix="parpm-bench-") as folder, progress_display() as progress:
        module = Path(arguments.input)
        if not module.is_file() or str(module) == STANDARD_STREAM:
            # A pipe can be read only once.
            module = Path(folder, "input")
            module.write_bytes(data)
        rows = compare_walks(module, flags, walks, arguments.runs, progress)

    if arguments.json != STANDARD_STREAM:
        print(_table(rows, arguments.runs))
    if arguments.json:
        report = {"version": 1, "input": arguments.input, "cores": cores, "runs": arguments.runs, "results": rows}
        write_output_file(arguments.json, json.dumps(report, indent=2).encode() + b"\n")
    if arguments.plot:
        write_output_file(arguments.plot, _plot(Path(arguments.input).name, rows))
    return 0


def _table(rows: list[Row], runs: int) -> str:
    lines = [
        f"{row['walk']:11} {row['jobs']:3}  {row['seconds']:8.2f}  {row['spread']:6.0%}  {row['speed_up']:7.2f}x"
        f"  {row['cpu_seconds']:6.2f}  {row['peak_memory_bytes'] >> 20:8}  {row['serial_fraction']:6.0%}"
        f"  {row['shards']:6}"
        for row in rows
    ]
    method = (
        f"Medians of {runs} alternating runs, each confined to -j cores. Spread is range over median.\n"
        "Serial is the share of the work that barriers did. Memory is the peak PSS of all processes together."
    )
    return "\n".join([_COLUMNS, *lines, "", method])


def _plot(title: str, rows: list[Row]) -> bytes:
    from parpm.speedup.plot import scaling_plot  # Deferred: pygal is slow to import.

    curves: dict[str, dict[int, float]] = {}
    for row in rows[1:]:
        curves.setdefault(row["walk"], {})[row["jobs"]] = row["speed_up"]
    return scaling_plot(title, BASELINE, curves)
