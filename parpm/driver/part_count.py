"""Whether an input is read in parts, and in how many."""

import math
from collections.abc import Sequence

from parpm.llvm.lasting_flags import lasting
from parpm.llvm.producer import producer_major
from parpm.options import DEFAULT_SHARD_SIZE, Options
from parpm.plan.standard import DROP_DEBUG_INFO
from parpm.support.inputs import Input

_BYTES_PER_INSTRUCTION = 25
# A smaller part does not repay opening the module once more.
_PARTS_PER_SHARD = 2
# Twice what the parts hold together for each byte of bitcode, so that two fit at once.
_MEMORY_PER_BYTE = 80
_MOST_PARTS, _MOST_PRUNING_PARTS = 64, 4
_SMALL_RUST_PROGRAM = 16 << 20


def count_parts(inputs: Sequence[Input], options: Options, llvm_major: int, workers: int, memory: float) -> int:
    """0 if one worker reads it whole. That never depends on `workers` or `memory`, and the output not on the count."""
    if (
        len(inputs) != 1
        or options.emit != "obj"
        or options.exact
        or options.debug_options.is_any_on
        or lasting(options.llvm_args)
    ):
        return 0
    # LLVM upgrades older bitcode as a whole.
    if producer_major(data := inputs[0].data) != llvm_major:
        return 0
    shards = len(data) / ((options.shard_size or DEFAULT_SHARD_SIZE) * _BYTES_PER_INSTRUCTION)
    most = _MOST_PRUNING_PARTS if is_mostly_library(len(data), options) else _MOST_PARTS
    # Short of memory, smaller parts take turns.
    wanted = max(workers, math.ceil(len(data) * _MEMORY_PER_BYTE / max(memory, 1)))
    return 0 if shards < 2 else min(options.parts or wanted, int(shards * _PARTS_PER_SHARD), most)


def is_mostly_library(size: int, options: Options) -> bool:
    """Half of such a module is dead code of Rust's standard library, which costs less to read than to summarise."""
    largest = _SMALL_RUST_PROGRAM * (1 if options.names_pass(DROP_DEBUG_INFO) else 4)
    return options.names_pass("rust-lto") and size < largest
