"""`parpm project`."""

import argparse
import json

from parpm.cli.number_lists import worker_counts
from parpm.driver.stats import largest_function
from parpm.driver.trace import stages_of
from parpm.speedup.projection import project
from parpm.support.errors import ParpmError
from parpm.support.files import read_input_file


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "example:\n  parpm compile -j 1 --parts 16 --no-cache --trace big.json big.bc\n  parpm project big.json"
    )
    parser.add_argument("trace", metavar="TRACE", help="from `parpm compile --trace`, best with -j 1 and --no-cache")
    parser.add_argument(
        "--cores", type=worker_counts, default="1,2,4,16,64", metavar="N,N", help="default: %(default)s"
    )
    parser.add_argument("--json", action="store_true", help="print JSON instead of a table")


def run(arguments: argparse.Namespace) -> int:
    try:
        trace = json.loads(read_input_file(arguments.trace))
    except (ValueError, RecursionError) as error:
        raise ParpmError(f"{arguments.trace} is not JSON: {error}") from error
    stages, recorded = stages_of(trace)
    if not any(stage.jobs for stage in stages):
        raise ParpmError(f"{arguments.trace} has no jobs, as the result came from the cache; record it with --no-cache")
    one_core = project(stages, recorded, 1)
    seconds = {cores: project(stages, recorded, cores) for cores in arguments.cores}
    if min(one_core, *seconds.values()) <= 0:
        raise ParpmError(f"{arguments.trace} records no time, so there is nothing to project")
    largest = largest_function(stages)
    bound = largest and {"function": largest[0], "seconds": largest[1], "speed_up": one_core / largest[1]}
    if arguments.json:
        rows = [{"cores": cores, "seconds": time, "speed_up": one_core / time} for cores, time in seconds.items()]
        print(json.dumps({"version": 1, "recorded_seconds": recorded, "projection": rows, "bound": bound}))
        return 0
    print(f"A projection, not a measurement. The recorded compile took {recorded:.2f} s.")
    print("cores  seconds  against one core")
    for cores, time in seconds.items():
        print(f"{cores:5}  {time:7.2f}  {one_core / time:15.2f}x")
    if stages[0].jobs[0].kind == "part" and stages[0].shards == trace["otherData"].get("workers") < max(seconds):
        print(f"More workers would also share the reading. To project that, record with --parts {max(seconds)}.")
    if largest:
        name, time = largest
        print(f"The shard with {name} takes {time:.2f} s, so no machine gives more than {one_core / time:.2f}x.")
    return 0
