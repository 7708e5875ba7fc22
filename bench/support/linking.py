"""Link objects into programs and shared libraries with GNU ld or lld."""

from pathlib import Path

from bench.support.commands import llvm_tool, run, system_tool

LINKERS = ("ld", "lld")


def link(linker: str, output: Path, *inputs: str | Path, cpp: bool = False) -> Path:
    path = llvm_tool("ld.lld") if linker == "lld" else system_tool("ld.bfd")
    run([llvm_tool("clang++" if cpp else "clang"), f"--ld-path={path}", *inputs, "-o", output])
    return output
