"""Sets the size above which data is large in the medium and large code models, which no exported function does."""

import ctypes
import struct
from collections.abc import Sequence

from parpm.llvm.capi import Pointer, llvm
from parpm.llvm.flags import flag_value
from parpm.support.errors import ParpmError

_MODELS = {"medium": 3, "large": 4}
# TargetMachine.h has the code model, the threshold and the level in a row, within this many bytes.
_MEMBERS, _SEARCHED = struct.Struct("=iQi"), 1200


def set_large_data_threshold(machine: Pointer, flags: Sequence[str], level: int) -> None:
    """`llc` does this itself, after it has made the machine."""
    threshold, model = llvm.LargeDataThresholdFlag(), _MODELS.get(flag_value(flags, "code-model") or "")
    if not threshold or model is None:
        return
    memory, wanted = ctypes.string_at(machine, _SEARCHED), _MEMBERS.pack(model, 0, level)
    offsets = [offset for offset in range(8, _SEARCHED, 8) if memory.startswith(wanted, offset - 4)]
    if len(offsets) != 1:
        raise ParpmError("cannot set the large data threshold: this LLVM's target machine has an unknown layout")
    ctypes.c_uint64.from_address(machine + offsets[0]).value = threshold
