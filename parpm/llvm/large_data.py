"""Sets the size above which data is large in the medium and large code models, which no exported function does."""

import ctypes
import re
import struct
from collections.abc import Sequence

from parpm.errors import ParpmError
from parpm.llvm.capi import Pointer, llvm
from parpm.llvm.flags import flag_value

_MODELS = {"medium": 3, "large": 4}
# TargetMachine.h has these members in a row: the relocation model, the code model, the threshold and the level.
_MEMBERS = struct.Struct("=iiQi")
_THRESHOLD_OFFSET = 8
# Every target machine is larger than this.
_SEARCHED_BYTES = 1200


def set_large_data_threshold(machine: Pointer, flags: Sequence[str], level: int) -> None:
    """`llc` does this itself, after it has made the machine."""
    threshold, model = llvm.LargeDataThresholdFlag(), _MODELS.get(flag_value(flags, "code-model") or "")
    if not threshold or model is None:
        return
    members = re.escape(_MEMBERS.pack(0, model, 0, level)[4:])
    found = [*re.finditer(rb"[\0-\5]\0\0\0" + members, ctypes.string_at(machine, _SEARCHED_BYTES))]
    if len(found) != 1:
        raise ParpmError("cannot set the large data threshold: this LLVM's target machine has an unknown layout")
    ctypes.c_uint64.from_address(machine + found[0].start() + _THRESHOLD_OFFSET).value = threshold
