"""Project parpm's one-core runs to more cores, against clang, and check the model on the runs that were made."""

import statistics
from collections.abc import Sequence
from pathlib import Path

from bench.speed.compiles import Speed
from bench.support.report import change, print_table
from parpm.speedup.plot import scaling_plot


def print_projection(results: Sequence[Speed], plot: Path | None) -> None:
    wall = {(item.program, item.compiler, item.jobs): statistics.median(item.wall) for item in results}
    curves, rows = {}, []
    for item in results:
        if not item.projected:
            continue
        seconds = {cores: statistics.median(samples) for cores, samples in item.projected.items()}
        curves[item.program] = {cores: wall[item.program, "clang", 1] / time for cores, time in seconds.items()}
        measured = wall.get((item.program, item.compiler, 2))
        error = change(seconds[2] / measured) if measured else ""
        bound = wall[item.program, "clang", 1] / statistics.median(item.largest)
        ratios = (f"{ratio:.2f}x" for ratio in (*curves[item.program].values(), bound))
        rows.append([item.program, *ratios, f"{statistics.median(item.serial):.1%}", error])
    if not curves:
        return
    columns = ["program", *(f"{cores} cores" for cores in next(iter(curves.values())))]
    columns += ["largest function's bound", "serial work", "error at -j 2"]
    note = "From the traces of -j 1 runs, with the command's start-up added. Above two cores, from runs in 16 parts."
    print_table("Projected speed-up against clang", columns, rows, note)
    if plot:
        plot.write_bytes(scaling_plot("Projected from one-core traces", "clang -O2", curves))
