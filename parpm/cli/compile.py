"""`parpm compile`."""

import argparse
import json
import sys
from contextlib import closing
from pathlib import Path

from parpm.cli.log_flags import add_log_flags, start_logs
from parpm.cli.messages import show_diagnostics
from parpm.cli.option_flags import add_option_flags, options_from
from parpm.cli.pool_flags import add_pool_flags, pool_from
from parpm.cli.progress import progress_display
from parpm.cli.stats_table import format_stats
from parpm.files import STANDARD_STREAM, check_writable, read_input_file, write_output_file
from parpm.results import Input

_SUFFIXES = {"obj": ".o", "bc": ".opt.bc", "ll": ".opt.ll"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "examples:\n  parpm compile big.bc -o big.o\n  parpm compile -O3 -j 8 --stats big.ll"
    parser.add_argument("input", metavar="INPUT", help="bitcode or textual IR, or - for standard input")
    parser.add_argument("-o", dest="output", metavar="OUT", help="the output, or - (default: INPUT's name, here)")
    add_option_flags(parser)
    add_pool_flags(parser)
    add = parser.add_argument_group("cache and reports").add_argument
    add("--no-cache", action="store_true", help="neither read nor write the cache")
    add("--verify-cache", action="store_true", help="recompute what the cache holds, and fail if it differs")
    add("--stats", action="store_true", help="print time and shards per stage")
    add("--stats-json", metavar="FILE", help="write the statistics as JSON")
    add("--trace", metavar="FILE", help="write a Chrome trace of the jobs, which Perfetto opens")
    add_log_flags(parser)


def run(arguments: argparse.Namespace) -> int:
    start_logs(arguments)
    options = options_from(arguments)
    from_pipe = arguments.input == STANDARD_STREAM
    output = arguments.output or Path("a" if from_pipe else arguments.input).stem + _SUFFIXES[options.emit]
    for path in filter(None, (output, arguments.stats_json, arguments.trace)):
        check_writable(path)
    data = read_input_file(arguments.input)

    import trio

    from parpm.cache.store import Store
    from parpm.compilation import compile_inputs

    inputs = [Input("standard input" if from_pipe else arguments.input, data)]
    store = None if arguments.no_cache else Store()
    with (
        closing(pool_from(arguments)) as pool,
        progress_display(not arguments.verbose) as progress,
    ):
        result = trio.run(
            lambda: compile_inputs(
                inputs, options, pool, store=store, verify_cache=arguments.verify_cache, progress=progress
            )
        )
    show_diagnostics(result.diagnostics)
    write_output_file(output, result.output)
    if arguments.stats:
        print(format_stats(result.stats), file=sys.stderr)
    if arguments.stats_json:
        write_output_file(arguments.stats_json, json.dumps(result.stats, indent=2).encode() + b"\n")
    if arguments.trace:
        write_output_file(arguments.trace, json.dumps(result.trace).encode())
    return 0
