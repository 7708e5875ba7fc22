"""A Rust crate's unit tests, compiled by rustc alone or by parpm from rustc's bitcode."""

import json
import tempfile
from dataclasses import dataclass
from pathlib import Path

from bench.corpus.packages import Package
from bench.corpus.program import JIFF
from bench.corpus.workload import rust_runtime
from bench.quality.suites.outcomes import Outcomes, run_tests
from bench.support.commands import run, system_tool, version_of
from bench.support.compilers import parpm_command
from bench.support.linking import link
from bench.support.store import file_digest, stored

_COMMON_FLAGS = ("--edition=2018", "--cap-lints=allow", "-Copt-level=2", "-Ccodegen-units=1")
_TEST_HARNESS = ("libtest-*.rlib", "libgetopts-*.rlib")


@dataclass(frozen=True)
class Crate:
    package: Package
    name: str
    large_file: str  # the crate's root, relative to the package
    features: tuple[str, ...]
    macros: tuple[tuple[str, str], ...]  # the name and root of each dependency; none has code to link

    def reference_inputs(self) -> list[object]:
        return [version_of(system_tool("rustc")), self.package.sha256, file_digest(Path(__file__))]

    def with_plain_compiler(self, folder: Path) -> Outcomes:
        self._rustc(folder / "tests")
        return run_tests([folder / "tests"], folder)

    def with_parpm(self, folder: Path) -> tuple[Outcomes, int]:
        bitcode = stored(
            f"{self.name}-tests.bc",
            self.reference_inputs(),
            lambda output: self._rustc(output, "-Cno-prepopulate-passes", "-Cprefer-dynamic", "--emit=llvm-bc"),
        )
        run(parpm_command(bitcode, folder / "tests.o", "2", "--stats-json", folder / "stats.json"))
        program = link("lld", folder / "tests", folder / "tests.o", *rust_runtime(*_TEST_HARNESS))
        return run_tests([program], folder), json.loads((folder / "stats.json").read_text())["shards"]

    def _rustc(self, output: Path, *flags: str) -> None:
        rustc, top = [str(system_tool("rustc")), *_COMMON_FLAGS], self.package.unpacked()
        with tempfile.TemporaryDirectory() as scratch:
            for name, root in self.macros:
                run([*rustc, "--crate-type=rlib", f"--crate-name={name}", "--out-dir", scratch, top / root])
            uses = [f"--extern={name}={scratch}/lib{name}.rlib" for name, _ in self.macros]
            uses += [f'--cfg=feature="{feature}"' for feature in self.features]
            run([*rustc, "--test", f"--crate-name={self.name}", *uses, *flags, top / self.large_file, "-o", output])


# Firefox's character encodings. The package that carries jiff carries these crates too.
ENCODING_RS = Crate(
    JIFF.package,
    "encoding_rs",
    "include/cargo/encoding_rs-0.8.35/src/lib.rs",
    features=("alloc",),
    macros=(("cfg_if", "include/cargo/cfg-if-1.0.0/src/lib.rs"),),
)
