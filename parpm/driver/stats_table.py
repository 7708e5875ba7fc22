"""A compile's statistics as text, and its reports as files."""

import json

from parpm.results import Result
from parpm.support.few_shards import in_words
from parpm.support.files import write_output_file
from parpm.support.measurements import Statistics


def write_reports(result: Result, stats_path: str | None, trace_path: str | None) -> None:
    for path, report, indent in ((stats_path, result.stats, 2), (trace_path, result.trace, None)):
        if path:
            write_output_file(path, json.dumps(report, indent=indent).encode() + b"\n")


def format_stats(stats: Statistics) -> str:
    width = max((len(stage["name"]) for stage in stats["stages"]), default=5)
    lines = [f"{'stage':{width}}  shards  seconds     work  critical path"]
    for stage in stats["stages"]:
        times = f"{stage['seconds']:7.2f}  {stage['work_seconds']:7.2f}  {stage['critical_path_seconds']:13.2f}"
        lines.append(f"{stage['name']:{width}}  {stage['shards']:6}  {times}")
    lines.append(
        f"total {stats['seconds']:.2f} s on {stats['workers']} workers, utilisation {stats['utilisation']:.0%}, "
        f"critical path {stats['critical_path_seconds']:.2f} s, serial fraction {stats['serial_fraction']:.1%}"
    )
    if stats["few_shards"]:
        lines.append(in_words(stats["few_shards"]))
    cache = stats["cache"]
    if cache["result"] or cache["hits"]:
        lines.append(
            "from the cache: " + ("the whole result" if cache["result"] else f"{cache['hits']} of {cache['jobs']} jobs")
        )
    if stats["slowest"]:
        lines.append("slowest shards, with their largest functions:")
    for shard in stats["slowest"]:
        lines.append(f"  {shard['seconds']:6.2f} s  {shard['stage']}: {', '.join(shard['functions'][:3])[:100]}")
    return "\n".join(lines)
