"""One LLVM: a shared library, and whichever tools are installed with it."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from parpm.llvm.versions import NEWEST, OLDEST, USUAL_MAJOR, VERSIONS
from parpm.support.errors import ParpmError
from parpm.support.fingerprints import stamp

MULTIARCH = Path("/usr/lib", f"{os.uname().machine}-linux-gnu")
LIBRARY_NAME = re.compile(r"libLLVM\.so\.(\d+)\.1(-rust-.+)?")
_DEBIAN_PACKAGES = {"ld.lld": "lld", "clang": "clang", "clang++": "clang"}


class Toolchain(NamedTuple):
    library: Path
    major: int

    @property
    def prefix(self) -> Path:
        # Debian keeps the library apart from the rest.
        return Path(f"/usr/lib/llvm-{self.major}") if self.library.parent == MULTIARCH else self.library.parent.parent

    @property
    def is_rusts(self) -> bool:
        """Whether this is the Rust project's build, which is profile-guided, lacks zstd and has its own C++ library."""
        return "-rust-" in self.library.name

    @property
    def programs(self) -> list[Path]:
        """The files that may do a compile's work."""
        return [path for path in (self.library, self.find_tool("opt")) if path]

    def stamps(self) -> list[object]:
        """Values that change when the toolchain is upgraded."""
        try:
            return [self.library.name, *map(stamp, self.programs)]
        except OSError as error:
            raise ParpmError(f"cannot read {error.filename}: {error.strerror}") from error

    def find_tool(self, name: str) -> Path | None:
        folders = [self.prefix / "bin"]
        for folder in self.prefix.glob("lib/rustlib/*/bin") if self.is_rusts else ():
            folders += [folder, folder / "gcc-ld"]
        return next((folder / name for folder in folders if (folder / name).exists()), None)

    def tool(self, name: str) -> Path:
        if path := self.find_tool(name):
            return path
        debian = f"apt install {_DEBIAN_PACKAGES.get(name, 'llvm')}-{self.major}"
        how = "`rustup component add llvm-tools`" if self.is_rusts else f"on Debian and Ubuntu, `{debian}`"
        raise ParpmError(f"this needs {name}, which the LLVM in {self.prefix} lacks. Install it: {how}")


def toolchains_at(place: Path) -> list[Toolchain]:
    """List the supported toolchains in a prefix, a Rust toolchain or a library file, the usual version first."""
    found = (Toolchain(path, int(name[1])) for path in _files(place) if (name := LIBRARY_NAME.fullmatch(path.name)))
    usable = (_canonical(each) for each in found if each.major in VERSIONS and each.library.is_file())
    return sorted(dict.fromkeys(usable), key=preference)


def named_toolchain(place: str, origin: str) -> Toolchain:
    for found in toolchains_at(Path(place).absolute()):
        return found
    raise ParpmError(f"{origin} must name an LLVM {OLDEST} to {NEWEST}, but {place} holds no such libLLVM")


def preference(toolchain: Toolchain) -> tuple[bool, int]:
    return toolchain.major != USUAL_MAJOR, -toolchain.major


def _files(place: Path) -> Iterator[Path]:
    yield place if LIBRARY_NAME.fullmatch(place.name) else Path(os.path.realpath(place))
    # By name, since a system's folder holds thousands of files.
    yield from (place / folder / f"libLLVM.so.{major}.1" for major in VERSIONS for folder in ("lib64", "lib"))
    if debian := re.fullmatch(r"/usr/lib/llvm-(\d+)", str(place)):
        yield MULTIARCH / f"libLLVM.so.{debian[1]}.1"
    if os.path.isdir(place / "lib/rustlib"):
        yield from sorted(place.glob("lib/libLLVM.so.*"))


def _canonical(toolchain: Toolchain) -> Toolchain:
    """Give an installation one name, whichever path led to it."""
    real = Toolchain(toolchain.library.resolve(), toolchain.major)
    return (
        real if LIBRARY_NAME.fullmatch(real.library.name) and real.prefix == toolchain.prefix.resolve() else toolchain
    )
