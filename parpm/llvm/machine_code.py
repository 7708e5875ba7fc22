"""A function's instructions and frame, as the code generator left them."""

import ctypes
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from parpm.llvm.capi import library, llvm
from parpm.llvm.module import Module
from parpm.llvm.symbols import defined_functions
from parpm.support.errors import ParpmError, readable

# For each architecture: LLVM's name for it, the features that let it read every instruction, and the shortest one.
_ARCHITECTURES = {"x86_64": ("X86", b"", 1), "aarch64": ("AArch64", b"+all", 4)}
_LONGEST_TEXT = 256
_LIMIT = b"warn-stack-size"
_FRAME = re.compile(r"stack frame size \((\d+)\) exceeds limit \(0\) in function '(.*)'", re.S)


class MachineInstruction(NamedTuple):
    offset: int
    """The distance in bytes from the start of the function."""
    encoding: bytes
    """The instruction's bytes, with zeros where the linker fills in an address."""
    mnemonic: str
    """The instruction's name, or `.byte` for bytes that are no instruction."""
    operands: str


@dataclass(frozen=True)
class MachineFunction:
    name: str
    frame_size: int
    """Bytes of stack, as `-fstack-usage` counts them: without the return address, a red zone or dynamic allocas."""
    code: bytes = field(repr=False)
    triple: str = field(repr=False)

    @cached_property
    def instructions(self) -> list[MachineInstruction]:
        target, features, shortest = architecture_of(self.triple)
        library()[f"LLVMInitialize{target}Disassembler"]()
        reader = llvm.CreateDisasmCPUFeatures(self.triple.encode(), b"", features, None, 0, None, None)
        code, text = ctypes.create_string_buffer(self.code), ctypes.create_string_buffer(_LONGEST_TEXT)
        found, offset = [], 0
        while (rest := len(self.code) - offset) > 0:
            size = llvm.DisasmInstruction(reader, ctypes.addressof(code) + offset, rest, offset, text, len(text))
            mnemonic, *operands = text.value.decode().split() if size else [".byte"]
            encoding = self.code[offset : offset + (size or shortest)]
            found.append(MachineInstruction(offset, encoding, mnemonic, " ".join(operands)))
            offset += len(encoding)
        llvm.DisasmDispose(reader)
        return found


def architecture_of(triple: str) -> tuple[str, bytes, int]:
    if (known := _ARCHITECTURES.get(triple.partition("-")[0])) is None:
        raise ParpmError(f"machine passes need x86-64 or AArch64, not {triple}")
    return known


@contextmanager
def frames_measured(module: Module) -> Iterator[dict[str, int]]:
    """Measure the frames of the code that is generated inside the block, through LLVM's warning about their size.

    Afterwards the dictionary has the size of each frame that is not empty.
    """
    limits: dict[str, int] = {}
    for function in defined_functions(module):
        if limit := function.setting(_LIMIT):
            limits[readable(function.name)] = int(limit)
        function.set_setting(_LIMIT, b"0")
    sizes: dict[str, int] = {}
    try:
        yield sizes
    finally:
        others = []
        for said in module.diagnostics:
            if said.severity == "warning" and (frame := _FRAME.search(said.message)):
                sizes[frame[2]] = size = int(frame[1])
                if size <= limits.get(frame[2], size):
                    continue
                said = said._replace(message=said.message.replace("limit (0)", f"limit ({limits[frame[2]]})", 1))
            others.append(said)
        module.diagnostics[:] = others
