"""Sets the size above which data is large in x86-64's medium and large code models, which no exported function does."""

import ctypes
import struct
from collections.abc import Iterator
from contextlib import contextmanager

from parpm.llvm.capi import Pointer, llvm
from parpm.llvm.flags import Target, flag_value
from parpm.support.errors import ParpmError

_MODELS = {"medium": 3, "large": 4}
# TargetMachine.h has the code model, the threshold and the level in a row, within this many bytes.
_SEARCHED = 1200
_PROBE_SIZE = 1234


def set_large_data_threshold(machine: Pointer, target: Target) -> None:
    """Apply `-large-data-threshold` to a new target machine, as `llc` does."""
    threshold, model = llvm.LargeDataThresholdFlag(), _MODELS.get(flag_value(target["flags"], "code-model") or "")
    if threshold and model is not None and target["triple"].startswith("x86_64"):
        ctypes.c_uint64.from_address(machine + threshold_offset(machine, model)).value = threshold


def threshold_offset(machine: Pointer, model: int) -> int:
    """Return the offset of the threshold in a new target machine with this code model.

    It depends on the C++ library that LLVM was built with, so it cannot be a constant. The members' values only suggest
    a place. That place counts if LLVM's own answer about a variable flips exactly as the value there reaches its size.
    """
    memory = ctypes.string_at(machine, _SEARCHED)
    with _probe() as variable:
        for offset in range(8, _SEARCHED - 8, 8):
            if memory.startswith(struct.pack("=iQ", model, 0), offset - 4) and _decides(machine, offset, variable):
                return offset
    raise ParpmError("cannot set the large data threshold: this LLVM's target machine has an unknown layout")


def _decides(machine: Pointer, offset: int, variable: Pointer) -> bool:
    member, is_large = ctypes.c_uint64.from_address(machine + offset), []
    for threshold in (_PROBE_SIZE - 1, _PROBE_SIZE):
        member.value = threshold
        is_large.append(llvm.IsLargeGlobal(machine, variable))
    member.value = 0
    return is_large == [True, False]


@contextmanager
def _probe() -> Iterator[Pointer]:
    context = llvm.ContextCreate()
    try:
        bytes_ = llvm.ArrayType2(llvm.Int8TypeInContext(context), _PROBE_SIZE)
        variable = llvm.AddGlobal(llvm.ModuleCreateWithNameInContext(b"", context), bytes_, b"probe")
        llvm.SetInitializer(variable, llvm.ConstNull(bytes_))
        yield variable
    finally:
        llvm.ContextDispose(context)
