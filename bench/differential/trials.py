"""What the differential tests of compiles and of links share: a case's sources, and its verdict."""

from dataclasses import dataclass, field
from pathlib import Path

from bench.differential.cases import Case
from bench.differential.generator.program import Sources, generate
from bench.support.commands import run, system_tool

CSMITH_OPTIONS = (
    "--max-funcs=8",
    "--max-block-depth=3",
    "--max-block-size=3",
    "--max-expr-complexity=5",
    "--max-array-dim=2",
    "--max-array-len-per-dim=4",
    "--no-packed-struct",  # Csmith points at packed members, which is undefined
)
CSMITH_SECONDS = 0.5
RUN_SECONDS = 20
VERSION_SCRIPT = "versions.map"


@dataclass
class Verdict:
    case: Case
    skipped: bool = False  # clang's program did not finish
    shards: int = 0
    one_piece: str | None = None  # the reason that parpm gave for not splitting
    loaders: list[str] = field(default_factory=list)  # the JITs that ran clang's object, and so parpm's
    problems: list[str] = field(default_factory=list)

    @property
    def split(self) -> bool:
        return self.shards > 1 and self.one_piece is None


def sources_of(case: Case, directory: Path) -> Sources:
    if case.generator == "csmith":
        options = [word for option in CSMITH_OPTIONS for word in option.split("=")]
        return Sources(run([system_tool("csmith"), "--seed", str(case.seed), *options], directory=directory))
    return generate(case.seed, case.setting)


def csmith_headers() -> Path:
    include = system_tool("csmith").resolve().parent.parent / "include"
    # Debian uses include/csmith, and Csmith's own install adds its version to the name.
    return min(include.glob("csmith*/csmith.h"), default=include / "csmith.h").parent
