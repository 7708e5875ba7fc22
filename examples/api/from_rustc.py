"""Compiles rustc's IR with parpm and runs it. Needs a rustc whose LLVM (`rustc -vV`) is no newer than parpm's."""

import subprocess
import tempfile
from pathlib import Path

import parpm

CRATE = Path(__file__).with_name("primes.rs")
# One module for the whole crate, as the front end leaves it: parpm runs the passes.
UNOPTIMISED = ["--emit=llvm-bc", "-Copt-level=2", "-Cno-prepopulate-passes", "-Ccodegen-units=1"]
PROGRAM = 'extern "C" { fn print_primes(limit: usize); } fn main() { unsafe { print_primes(100_000) } }'


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        subprocess.run(["rustc", "--crate-type=lib", *UNOPTIMISED, CRATE, "-o", folder / "primes.bc"], check=True)

        result = parpm.compile(folder / "primes.bc")
        (folder / "primes.o").write_bytes(result.output)

        # rustc links, since it knows where the standard library is. The archive puts the object ahead of that.
        subprocess.run(["ar", "rcs", "libprimes.a", "primes.o"], cwd=folder, check=True)
        (folder / "main.rs").write_text(PROGRAM)
        subprocess.run(["rustc", "main.rs", "-L.", "-lstatic=primes"], cwd=folder, check=True)
        subprocess.run([folder / "main"], check=True)


if __name__ == "__main__":
    main()
