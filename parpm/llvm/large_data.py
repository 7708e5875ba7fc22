"""Sets the size above which data is large in the medium and large code models, which no exported function does."""

import ctypes
import struct
from collections.abc import Sequence

from parpm.llvm.capi import Pointer, llvm
from parpm.llvm.flags import flag_value
from parpm.support.errors import ParpmError

_MODELS = {"medium": 3, "large": 4}
# TargetMachine.h has the code model, the threshold and the level in a row. A test checks this against it.
THRESHOLD_OFFSET = 928
_MEMBERS = struct.Struct("=iQi")


def set_large_data_threshold(machine: Pointer, flags: Sequence[str], level: int) -> None:
    """`llc` does this itself, after it has made the machine."""
    threshold, model = llvm.LargeDataThresholdFlag(), _MODELS.get(flag_value(flags, "code-model") or "")
    if not threshold or model is None:
        return
    if _MEMBERS.unpack(ctypes.string_at(machine + THRESHOLD_OFFSET - 4, _MEMBERS.size)) != (model, 0, level):
        raise ParpmError("cannot set the large data threshold: this LLVM's target machine has an unknown layout")
    ctypes.c_uint64.from_address(machine + THRESHOLD_OFFSET).value = threshold
