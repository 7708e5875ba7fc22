"""What parpm can download from conda-forge. `pins.json` has each kit's packages, which `python -m bench pin` writes."""

from pathlib import Path
from typing import NamedTuple

from parpm.support.folders import user_cache

COMPLETE = ".complete"
FAST = "fast"
PLATFORMS = {"x86_64": "linux-64", "aarch64": "linux-aarch64"}
"""The machines that have downloads, and conda's names for them."""


class Kit(NamedTuple):
    major: int
    summary: str
    wants: tuple[str, ...]
    """The packages, as conda specifies them. What they depend on comes too, unless `only` lists the packages."""
    only: tuple[str, ...] = ()
    without: tuple[str, ...] = ()
    keeps: tuple[str, ...] = ("*",)
    drops: tuple[str, ...] = ("share/*", "*/locale/*", "*/gconv/*")


def _library(major: int, *tools: str) -> Kit:
    wants = (f"libllvm{major}", "libjemalloc", *(f"{tool} {major}.*" for tool in tools))
    return Kit(major, f"LLVM {major}, with opt and lld" if tools else f"LLVM {major}", wants)


def _clang(major: int, *tools: str, glibc: str = "2.28") -> Kit:
    wants = (*_library(major, "clangxx", *tools).wants, f"sysroot_linux-64 {glibc}.*")
    return Kit(major, f"LLVM {major} with clang", wants, without=("compiler-rt*", "libcompiler-rt", "libclang13"))


# In the order in which they are preferred.
KITS = {
    FAST: Kit(
        22,
        "the Rust project's LLVM 22, which is built to run faster",
        ("rust ==1.96.0", "libjemalloc"),
        only=("rust", "libjemalloc", "libstdcxx", "libgcc"),
        keeps=(
            *("lib/libLLVM.so.*", "lib/libjemalloc.so*", "lib/libstdc++.so*", "lib/libgcc_s.so*"),
            *(f"lib/rustlib/*/bin/{tool}" for tool in ("opt", "llvm-objcopy", "rust-lld", "gcc-ld/ld.lld")),
        ),
    ),
    "llvm-21": _library(21, "llvm-tools", "lld"),
    "llvm-22": _library(22, "llvm-tools", "lld"),
    "llvm-23": _library(23),
    "clang-21": _clang(21, "llvm-tools", "lld"),
    "clang-22": _clang(22, "llvm-tools", "lld"),
    "clang-23": _clang(23),
    "llvm-22-dev": _clang(22, "llvm-tools", "lld", "llvmdev", glibc="2.34")._replace(
        summary="LLVM 22 with clang, its sanitizers and LLVM's headers", without=()
    ),
}


def kit_folder(name: str) -> Path:
    return Path(user_cache(name))


def is_installed(name: str) -> bool:
    return (kit_folder(name) / COMPLETE).exists()
