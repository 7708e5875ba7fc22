"""The one decision about which LLVM does a piece of work."""

import os
import sys
from collections.abc import Callable, Iterator
from functools import cache

from parpm.llvm.toolchains.installed import downloaded, installed
from parpm.llvm.toolchains.kits import FAST, KITS, kit_folder
from parpm.llvm.toolchains.preferred import preferred
from parpm.llvm.toolchains.toolchain import Toolchain, named_toolchain, toolchains_at
from parpm.llvm.versions import NEWEST, OLDEST, USUAL_MAJOR
from parpm.support.errors import ParpmError
from parpm.support.settings import setting

ONLY_DOWNLOADED = "conda"
"""The value of PARPM_LLVM that allows only downloaded toolchains."""
Test = Callable[[Toolchain], object]


class NoToolchain(ParpmError):
    """No suitable toolchain is installed."""


def choose_toolchain(
    producer: int | None = None, own: Toolchain | None = None, *, native_plugins: bool = False, download: bool = False
) -> Toolchain:
    """Choose the toolchain for IR from LLVM `producer`. `own` is the library of the compiler that wrote it."""
    if named := _named():
        return named
    least = producer or 0
    if least > NEWEST:
        raise NoToolchain(f"parpm works with LLVM {OLDEST} to {NEWEST}, not {producer}")
    best = least if least >= OLDEST else USUAL_MAJOR

    def pick(fits: Test) -> Toolchain | None:
        first = (preferred(), own) if setting("llvm") != ONLY_DOWNLOADED else ()
        others = []
        for each in filter(fits, filter(None, first)):
            return each
        for each in filter(fits, _candidates()):
            if each.major == best:
                return each
            others.append(each)
        return min(others, key=lambda each: (each.major < best, abs(each.major - best)), default=None)

    chosen = pick(lambda each: each.major >= least)
    # Only for x86-64 is the Rust project's package known to hold a shared library.
    takes_fast = least <= KITS[FAST].major and not native_plugins and os.uname().machine == "x86_64"
    kit = FAST if takes_fast else f"llvm-{max(best, USUAL_MAJOR)}"
    if chosen and chosen.is_rusts and native_plugins:
        other = pick(lambda each: each.major >= least and not each.is_rusts) or _fetched(kit, download)
        _say(f"using {other.library}, since native plugins do not load into the Rust project's LLVM")
        return other
    return chosen or _fetched(kit, download)


def find_toolchain(development: bool = False) -> Toolchain:
    """Return the usual toolchain, downloaded if need be. With `development`, it also has clang, tools and headers."""
    if not development:
        return choose_toolchain(download=True)

    def is_whole(each: Toolchain) -> bool:
        tools = all(map(each.find_tool, ("clang++", "opt", "ld.lld")))
        return each.major == USUAL_MAJOR and tools and (each.prefix / "include/llvm/Passes/PassBuilder.h").exists()

    return find_with(is_whole, f"llvm-{USUAL_MAJOR}-dev")


def find_with(fits: Test, kit: str | None = None) -> Toolchain:
    """Any toolchain that passes the test, or else the kit, which is downloaded."""
    for each in filter(fits, filter(None, (_named(), *_candidates()))):
        return each
    if kit is None:
        raise NoToolchain("no installed LLVM will do")
    return _fetched(kit, download=True)


def _named() -> Toolchain | None:
    named = setting("llvm")
    return named_toolchain(named, "PARPM_LLVM") if named and named != ONLY_DOWNLOADED else None


def _candidates() -> Iterator[Toolchain]:
    return downloaded() if setting("llvm") == ONLY_DOWNLOADED else installed()


def _fetched(kit: str, download: bool) -> Toolchain:
    if not download:
        raise NoToolchain(f"LLVM {KITS[kit].major} is not installed; `parpm toolchain install {kit}` downloads it")
    from parpm.llvm.toolchains.install import install  # Deferred: it brings an HTTP client.

    install(kit)
    for found in toolchains_at(kit_folder(kit)):
        return found
    raise ParpmError(f"{kit_folder(kit)} has lost its library; `parpm toolchain remove {kit}` makes way for a new one")


@cache
def _say(note: str) -> None:
    print(f"parpm: note: {note}", file=sys.stderr)
