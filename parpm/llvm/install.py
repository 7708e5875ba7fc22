"""Installs LLVM from conda-forge into a folder of the user's, once."""

import asyncio
import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import rattler
from filelock import FileLock

from parpm.support.errors import ParpmError


def install(prefix: Path, complete: Path, major: int, development: bool) -> None:
    """Afterwards the file `complete` exists."""
    # The packages embed their prefix, so they cannot be unpacked aside and renamed into place.
    versioned = ["llvm-tools", "lld", *(["clangxx", "llvmdev"] if development else [])]
    packages = [f"libllvm{major}", "mimalloc", *(f"{name} {major}.*" for name in versioned)]
    try:
        prefix.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{prefix}.lock"):
            if complete.exists():
                return
            print(f"parpm: installing LLVM {major} from conda-forge into {prefix}", file=sys.stderr)
            shutil.rmtree(prefix, ignore_errors=True)
            # A thread of its own, because the caller may already be inside an event loop.
            with ThreadPoolExecutor(1) as thread:
                thread.submit(_download, packages, prefix).result()
            complete.touch()
    except Exception as error:  # rattler's errors share no base class.
        debian = f"llvm-{major} lld-{major}" + (f" clang-{major} llvm-{major}-dev" if development else "")
        cause = str(error).strip().partition("\n")[0]
        raise ParpmError(
            f"LLVM {major} is not installed and could not be downloaded ({cause}). "
            f"Install it (Debian and Ubuntu: apt install {debian}), or set PARPM_LLVM to its prefix."
        ) from error


def _download(packages: list[str], prefix: Path) -> None:
    downloads = Path(f"{prefix}.downloads")

    async def solve_and_install() -> None:
        records = await rattler.solve(
            [os.environ.get("PARPM_CONDA_CHANNEL", "conda-forge")],
            packages,
            gateway=rattler.Gateway(cache_dir=downloads),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, prefix, cache_dir=downloads, show_progress=False)

    try:
        asyncio.run(solve_and_install())
    finally:
        shutil.rmtree(downloads, ignore_errors=True)
