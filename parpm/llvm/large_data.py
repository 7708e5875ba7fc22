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
    """`llc` does this itself, after it has made the machine. A place counts only if LLVM acts on what is put there."""
    threshold, model = llvm.LargeDataThresholdFlag(), _MODELS.get(flag_value(target["flags"], "code-model") or "")
    if not threshold or model is None or not target["triple"].startswith("x86_64"):
        return
    memory = ctypes.string_at(machine, _SEARCHED)
    with _probe() as variable:
        for offset in range(8, _SEARCHED - 8, 8):
            if memory.startswith(struct.pack("=iQ", model, 0), offset - 4):
                member = ctypes.c_uint64.from_address(machine + offset)
                member.value = _PROBE_SIZE - 1
                is_large_above = llvm.IsLargeGlobal(machine, variable)
                member.value = _PROBE_SIZE
                if is_large_above and not llvm.IsLargeGlobal(machine, variable):
                    member.value = threshold
                    return
                member.value = 0
    raise ParpmError("cannot set the large data threshold: this LLVM's target machine has an unknown layout")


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
