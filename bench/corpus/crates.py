"""Real Rust programs, from Debian's `librust-*-dev` packages, which cargo reads as a directory of crates."""

import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from bench.corpus.program import LUA
from bench.support.commands import BenchError

REGISTRY = Path("/usr/share/cargo/registry")
_CONFIG = f"""[source.crates-io]
replace-with = "debian"
[source.debian]
directory = "{REGISTRY}"
[net]
offline = true
"""
# Benchmarks and the libraries that only some tests need are not all packaged.
_UNNEEDED = re.compile(r"(?ms)^\[(?:[^\n]*dev-dependencies|\[bench\]|profile)[^\n]*\n.*?(?=^\[|\Z)")


@dataclass(frozen=True)
class Crate:
    name: str
    main: str
    arguments: tuple[str, ...]
    """{crate} and {lua} stand for folders of sources."""
    tests: tuple[str, ...]
    """For `cargo test`: those that need no more packages."""
    reads_manual: bool = False
    """Its workload is this project's manual, on standard input."""

    def copy_to(self, folder: Path) -> None:
        shutil.copytree(self._source(), folder)
        (folder / "Cargo.toml").write_text(_UNNEEDED.sub("", (folder / "Cargo.toml").read_text()))
        (folder / ".cargo").mkdir(exist_ok=True)
        (folder / ".cargo/config.toml").write_text(_CONFIG)

    def workload(self) -> list[str]:
        return [word.format(crate=self._source(), lua=LUA.source_path().parent) for word in self.arguments]

    def standard_input(self) -> str | None:
        pages = sorted((Path(__file__).parents[2] / "docs").glob("*.md"))
        return "".join(page.read_text() for page in pages) * 20 if self.reads_manual else None

    def _source(self) -> Path:
        for found in sorted(REGISTRY.glob(f"{self.name}-[0-9]*")):
            return found
        raise BenchError(f"{self.name} is not in {REGISTRY}; bench/README.md names its packages")


CRATES = {
    crate.name: crate
    for crate in (
        Crate("pulldown-cmark", "src/main.rs", ("-TFSL",), ("--lib", "--test=errors"), reads_manual=True),
        Crate("cbindgen", "src/main.rs", ("{crate}/src/bindgen/config.rs", "--lang=c++", "-q"), ("--bins",)),
        Crate("bat", "src/bin/bat/main.rs", ("--color=always", "--paging=never", "{lua}/lvm.c"), ("--bins",)),
    )
}
