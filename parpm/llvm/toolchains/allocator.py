"""The malloc on which LLVM runs. It makes and frees millions of small objects, which glibc's does slowly."""

import os
from pathlib import Path

from parpm.llvm.toolchains.toolchain import MULTIARCH, Toolchain

_SYSTEM = (MULTIARCH, Path("/usr/lib64"), Path("/usr/lib"))
_SMALLEST_PAGE = 4096
_KEEP_FREED = "glibc.malloc.tcache_count=2000"
_HUGE_PAGES = {
    "MALLOC_CONF": "thp:always",
    "MIMALLOC_LARGE_OS_PAGES": "1",
    "GLIBC_TUNABLES": f"glibc.malloc.hugetlb=1:{_KEEP_FREED}:glibc.malloc.top_pad=0x2000000",
}
_SMALL_HEAP = {"GLIBC_TUNABLES": _KEEP_FREED, "MIMALLOC_ALLOW_THP": "0", "MALLOC_CONF": "dirty_decay_ms:1000"}


def find_allocator(toolchain: Toolchain) -> Path | None:
    """jemalloc is the faster. Only the system's mimalloc counts: conda-forge's does not replace `malloc`."""
    # jemalloc ends the process if the kernel's pages are larger than those that it was built for.
    folders = (toolchain.prefix / "lib", *_SYSTEM) if os.sysconf("SC_PAGE_SIZE") == _SMALLEST_PAGE else ()
    jemalloc = (folder / "libjemalloc.so.2" for folder in folders)
    mimalloc = (folder / f"libmimalloc.so.{major}" for major in (3, 2) for folder in _SYSTEM)
    # LD_PRELOAD splits at spaces and colons.
    return next((path for path in (*jemalloc, *mimalloc) if path.exists() and not set(str(path)) & set(" :")), None)


def front_end_environment(toolchain: Toolchain) -> dict[str, str]:
    """For a compiler that writes bitcode. Its heap only grows, so huge pages waste little."""
    return {**_HUGE_PAGES, **_preloading(toolchain), **os.environ}


def worker_environment(toolchain: Toolchain) -> dict[str, str]:
    """A shard's heap is small, so huge pages would only cost it memory."""
    return {**_SMALL_HEAP, **_preloading(toolchain), **os.environ}


def _preloading(toolchain: Toolchain) -> dict[str, str]:
    """A user's own setting comes first."""
    allocator = None if "LD_PRELOAD" in os.environ else find_allocator(toolchain)
    return {"LD_PRELOAD": str(allocator)} if allocator else {}
