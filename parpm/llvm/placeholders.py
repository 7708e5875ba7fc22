"""Modules without symbols, which make a linker's optimiser give way to parpm."""

import ctypes
from pathlib import Path

from parpm.llvm.capi import llvm
from parpm.llvm.module import Module
from parpm.llvm.process_state import llvm_flags
from parpm.llvm.symbols import find
from parpm.llvm.target import can_link_shards
from parpm.support.errors import ParpmError


def placeholders_for(bitcode: Path) -> tuple[bytes, bytes]:
    """Return two placeholder modules for the bitcode's target.

    The first has assembly that ends the file, which no pass can remove. The second is for ThinLTO.
    """
    with llvm_flags():
        silencer, thin = (Module(b"", [], keep_names=False) for _ in range(2))
        merged = Module(bitcode, [], keep_names=False)
        triple, layout = llvm.GetTarget(merged.pointer), llvm.GetDataLayoutStr(merged.pointer)
        if not can_link_shards(triple.decode()):
            raise ParpmError(f"the target is {triple.decode()}")
        for module in (silencer, thin):
            llvm.SetTarget(module.pointer, triple)
            llvm.SetDataLayout(module.pointer, layout)
        silencer.append_assembly(b".end")
        # The C API writes no summary, but this pass does.
        thin.aim_at({"triple": triple.decode(), "codegen_level": 0, "flags": []})
        thin.run_passes("embed-bitcode<thinlto>")
        if (embedded := find(thin, b"llvm.embedded.object")) is None:
            raise ParpmError("LLVM wrote no ThinLTO module")
        size = ctypes.c_size_t()
        start = llvm.GetAsString(llvm.GetInitializer(embedded.pointer), ctypes.byref(size))
        return silencer.bitcode(), ctypes.string_at(start, size.value)
