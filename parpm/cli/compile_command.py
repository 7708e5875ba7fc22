"""`parpm compile`."""

import argparse
from contextlib import closing

from parpm.cli.batch import Batch
from parpm.cli.log_flags import add_log_flags, start_logs
from parpm.cli.option_flags import add_option_flags, options_from
from parpm.cli.pool_flags import add_pool_flags, memory_from, pool_from
from parpm.cli.progress import progress_display
from parpm.cli.units import units_from
from parpm.driver.pools import LARGE_INPUT
from parpm.support.errors import ParpmError
from parpm.support.settings import setting

_EXAMPLES = """examples:
  parpm compile big.bc -o big.o
  parpm compile -O3 -j 8 --stats big.ll
  parpm compile a.bc b.bc c.bc --out-dir objects
  parpm compile --link a.bc b.bc -o all.o
  parpm compile --daemon big.bc -o big.o"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _EXAMPLES
    add = parser.add_argument
    add("inputs", metavar="INPUT", nargs="+", help="bitcode or textual IR, or - for standard input")
    add("-o", dest="output", metavar="OUT", help="the output, or - (default: INPUT's name, here)")
    add("--out-dir", metavar="DIR", help="compile each input to its own file in this folder, on one pool")
    add("--link", action="store_true", help="link the inputs into one module first, as full LTO does")
    add(
        "--daemon",
        action=argparse.BooleanOptionalAction,
        help="compile on the daemon's workers, starting it if needed (default: if PARPM_DAEMON=1)",
    )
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
    options, wants_daemon = options_from(arguments), _wants_daemon(arguments)
    units = units_from(arguments, options.emit)
    with closing(Batch(units, options, arguments)) as batch, progress_display(not arguments.verbose) as progress:
        batch.progress = progress
        if wants_daemon:
            from parpm.cli.batch_on_daemon import compile_on_daemon

            compile_on_daemon(batch)
        if toolchain := batch.first_toolchain():
            is_large = sum(unit.size() for unit in batch.unfinished()) > LARGE_INPUT
            with closing(pool_from(arguments, toolchain, warm=is_large)) as pool:
                from parpm.cli.batch_on_pool import compile_on_pool  # Deferred: the daemon's client needs no trio.

                compile_on_pool(batch, pool)
    return 1 if batch.failures else 0


def _wants_daemon(arguments: argparse.Namespace) -> bool:
    if (has_budget := memory_from(arguments)) or arguments.backend != "process":
        if arguments.daemon:
            other = "a memory budget" if has_budget else f"--backend {arguments.backend}"
            raise ParpmError(f"--daemon uses the daemon's workers, so it cannot go with {other}")
        return False
    return bool(setting("daemon") if arguments.daemon is None else arguments.daemon)
