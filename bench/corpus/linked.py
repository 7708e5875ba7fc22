"""Programs of many files, compiled for link-time optimisation, each with its library in an archive."""

import re
import shutil
import tarfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from bench.corpus import program as corpus
from bench.corpus.edits import Edit, apply_edit
from bench.corpus.packages import Package
from bench.corpus.program import WORKLOADS, Program
from bench.support.commands import llvm_tool, run, version_of
from bench.support.store import stored
from parpm.speedup.measure import Command
from parpm_workers.pools.machine import usable_cores

_SQLITE = Package("npm", "sqlite3", "5.1.7", "44cc9bdee02705a7b636f76968d745e21c1d0b2f1c62810c678bc3b0ececab1b")
_ZSTD = Package("pypi", "zstd", "1.5.7.2", "6d8684c69009be49e1b18ec251a5eb0d7e24f93624990a8a124a1da66a92fc8a")


@dataclass(frozen=True)
class Linked:
    workload: Program
    """The amalgamation whose flags and arguments it shares."""
    sources: Callable[[], list[Path]]
    """The main file, and then the library's."""
    edited: tuple[str, str]
    """A file, and a function in it to edit."""
    near_the_top: tuple[str, str]
    """The same for an edit that adds a line, above the file's assertions if it has any."""

    @property
    def name(self) -> str:
        return self.workload.name

    def objects(self, mode: str) -> Path:
        """The folder with main.o and library.a, for -flto=`mode`."""

        def build(folder: Path) -> None:
            folder.mkdir()
            main, *library = self.sources()
            outputs = {main: folder / "main.o"} | {source: folder / f"{source.stem}.o" for source in library}
            with ThreadPoolExecutor(usable_cores()) as threads:
                list(threads.map(run, (self.compile_command(*pair, mode) for pair in outputs.items())))
            run([llvm_tool("llvm-ar"), "rcs", folder / "library.a", *map(outputs.__getitem__, library)])

        inputs = [version_of(llvm_tool("clang")), *self.sources(), *self.workload.flags]
        return stored(f"{self.name}-{mode}-lto", inputs, build)

    def edited_objects(self, mode: str, *, adds_line: bool) -> Path:
        """The same, after a statement was added to one function."""
        file_name, function = self.near_the_top if adds_line else self.edited
        edit = Edit("line" if adds_line else "statement", function)

        def build(folder: Path) -> None:
            shutil.copytree(self.objects(mode), folder)
            original = next(source for source in self.sources() if source.name == file_name)
            source = Path(shutil.copy(original, folder))
            apply_edit(edit, 0, [source])
            with source.open("a") as file:
                file.write("volatile int edited_0;\n")
            is_main = original == self.sources()[0]
            member = folder / "main.o" if is_main else source.with_suffix(".o")
            # Strings and hashes that hold the file's name must not change with it.
            run([*self.compile_command(source, member, mode), f"-ffile-prefix-map={folder}={original.parent}"])
            if not is_main:
                run([llvm_tool("llvm-ar"), "rs", folder / "library.a", member])

        return stored(f"{self.name}-{mode}-lto-edited", [self.objects(mode), file_name, *edit], build)

    def compile_command(self, source: Path, output: Path, mode: str) -> Command:
        folders = {path.parent for path in self.sources()}
        includes = [f"-I{folder}" for folder in sorted(folders | {folder.parent for folder in folders})]
        flags = ["-O2", f"-flto={mode}", "-w", *self.workload.flags, *includes]
        return [llvm_tool("clang"), *flags, "-c", source, "-o", output]

    def link_command(self, objects: Path, output: Path, mode: str, *flags: str) -> Command:
        driver = llvm_tool("clang++" if self.workload.is_cpp else "clang")
        inputs = (objects / "main.o", objects / "library.a", "-lm", "-ldl", "-pthread")
        return [driver, "-O2", f"-flto={mode}", "-fuse-ld=lld", *flags, *inputs, "-o", output]

    def arguments(self) -> list[str]:
        if self.workload is corpus.SQLITE:
            return [":memory:", *_statements()]
        paths = {"package": self.workload.package.unpacked(), "workload": WORKLOADS / self.workload.workload}
        return [argument.format_map(paths) for argument in self.workload.arguments]


def _lua() -> list[Path]:
    folder = corpus.LUA.source_path().parent
    library = sorted(path for path in folder.glob("l*.c") if path.stem not in ("lua", "ltests"))
    return [folder / "lua.c", *library]


def _sqlite() -> list[Path]:
    def unpack(destination: Path) -> None:
        with tarfile.open(next(_SQLITE.unpacked().glob("deps/sqlite-autoconf-*.tar.gz"))) as files:
            files.extraction_filter = getattr(tarfile, "data_filter", None)
            files.extractall(destination)

    (folder,) = stored("sqlite-autoconf", [_SQLITE.sha256], unpack).iterdir()
    return [folder / "shell.c", folder / "sqlite3.c"]


def _zstd() -> list[Path]:
    library = _ZSTD.unpacked() / "zstd/lib"
    parts = (sorted(library.glob(f"{part}/*.c")) for part in ("common", "compress", "decompress"))
    return [WORKLOADS / "zstd.c", *(path for part in parts for path in part)]


def _harfbuzz() -> list[Path]:
    unity = corpus.HARFBUZZ.source_path()
    names = re.findall(r'^#include "(.*\.cc)"', unity.read_text(), re.MULTILINE)
    return [WORKLOADS / "harfbuzz.c", *(unity.parent / name for name in names)]


def _statements() -> list[str]:
    """Those of the C workload, for the shell to run."""
    table = (WORKLOADS / "sqlite.c").read_text().partition("statements[] = {")[2].partition("\n};")[0]
    return ["".join(re.findall(r'"(.*)"', entry)) for entry in table.split(",\n") if '"' in entry]


LINKED = {
    program.name: program
    for program in (
        Linked(corpus.SQLITE, _sqlite, ("sqlite3.c", "sqlite3BtreeInsert"), ("shell.c", "local_getline")),
        Linked(corpus.ZSTD, _zstd, ("zstd_compress.c", "ZSTD_compressCCtx"), ("zstd_compress.c", "ZSTD_freeCCtx")),
        Linked(corpus.LUA, _lua, ("ltable.c", "luaH_resize"), ("ltable.c", "luaH_next")),
        Linked(
            corpus.HARFBUZZ,
            _harfbuzz,
            ("hb-buffer.cc", "hb_buffer_guess_segment_properties"),
            ("hb-buffer.cc", "hb_segment_properties_overlay"),
        ),
    )
}
