"""Puts a kit into a folder of the user's, once, and takes it out again."""

import os
import platform
import shutil
import sys
import zipfile
from fnmatch import fnmatchcase
from http.client import HTTPException
from pathlib import Path

from filelock import FileLock

from parpm.llvm.toolchains.download import Package, channel, fetch, megabytes, packages_of
from parpm.llvm.toolchains.kits import COMPLETE, KITS, PLATFORMS, Kit, is_installed, kit_folder
from parpm.support.errors import ParpmError
from parpm.support.settings import setting

if sys.version_info >= (3, 14):
    import tarfile
else:
    from backports.zstd import tarfile


def install(name: str) -> None:
    if is_installed(name):
        return
    folder = kit_folder(name)
    if setting("offline"):
        raise _without(name, "PARPM_OFFLINE forbids a download", f"unset that for `parpm toolchain install {name}`, ")
    if os.uname().machine not in PLATFORMS:
        raise _without(name, f"parpm has no download for {os.uname().machine}")
    downloads, draft = Path(f"{folder}.downloads"), Path(f"{folder}.unfinished")
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{folder}.lock"):
            if is_installed(name):
                return
            packages = packages_of(name) or _solved(name)
            what = f"{KITS[name].summary} ({megabytes(packages)} MB)"
            print(f"parpm: downloading {what} from {channel()} into {folder}", file=sys.stderr, flush=True)
            archives = fetch(packages, downloads)
            _delete(draft, folder)
            for archive in archives:
                _unpack(archive, KITS[name], draft)
            for tools in draft.glob("lib/rustlib/*/bin"):
                # They look for a second copy of the library here.
                tools.with_name("lib").symlink_to("../..")
            (draft / COMPLETE).touch()
            draft.rename(folder)
            _delete(downloads)
    except (OSError, HTTPException, ValueError, ParpmError) as error:
        raise _without(name, f"its download failed ({error})", "run this again to carry on, ") from error


def remove(name: str) -> None:
    folder = kit_folder(name)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        (folder / COMPLETE).unlink(missing_ok=True)
        _delete(folder, Path(f"{folder}.downloads"), Path(f"{folder}.unfinished"))


def _solved(name: str) -> list[Package]:
    try:
        from parpm.llvm.toolchains.solve import solve  # Deferred: only a machine without pins installs the solver.
    except ImportError as error:
        raise ParpmError("it has no pins for this machine, and needs `pip install py-rattler`") from error
    library, version = platform.libc_ver()
    if library != "glibc":
        raise ParpmError("conda-forge's packages need glibc")
    print(f"parpm: looking up {KITS[name].summary} in {channel()}", file=sys.stderr, flush=True)
    return solve(KITS[name], channel(), os.uname().machine, version)


def _without(name: str, cause: str, way_out: str = "") -> ParpmError:
    major = KITS[name].major
    debian = f"clang-{major}" + (f" lld-{major} llvm-{major}-dev" if name.endswith("-dev") else "")
    return ParpmError(
        f"LLVM {major} is not installed, and {cause}. You can {way_out}install it "
        f"(Debian and Ubuntu: apt install {debian}), or set PARPM_LLVM to one that you have"
    )


def _unpack(archive: Path, kit: Kit, destination: Path) -> None:
    with zipfile.ZipFile(archive) as outer:
        contents = next(name for name in outer.namelist() if name.startswith("pkg-"))
        with outer.open(contents) as stream, tarfile.open(fileobj=stream, mode="r|zst") as files:
            for member in files:
                kept, dropped = (any(fnmatchcase(member.name, p) for p in listed) for listed in (kit.keeps, kit.drops))
                if kept and not dropped:
                    files.extract(member, destination, filter="tar")


def _delete(*folders: Path) -> None:
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)
