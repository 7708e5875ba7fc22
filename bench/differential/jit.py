"""Run an object with LLVM's two JIT loaders, as llvmlite and other hosts do."""

from collections.abc import Sequence
from pathlib import Path

from bench.differential.elf import read_objects
from bench.support.commands import llvm_tool, run
from parpm.speedup.measure import CommandFailed

LOADERS = ("mcjit", "orc")
_SECONDS = 5
_START = """declare i32 @program_main()
define i32 @main() nounwind {
  %status = call i32 @program_main()
  ret i32 %status
}
"""


def printed_under(loader: str, objects: Sequence[Path]) -> str | None:
    """None if the loader fails. lli wants `main` as IR, so the objects' own is renamed."""
    start = objects[0].with_name("start.ll")
    start.write_text(_START)
    copies = [path.with_suffix(".jit.o") for path in objects]
    try:
        for path, copy in zip(objects, copies, strict=True):
            apart = _kept_apart(path) if loader == "mcjit" and path != objects[0] else []
            run([llvm_tool("llvm-objcopy"), "--redefine-sym=main=program_main", *apart, path, copy])
        loaded = [f"--extra-object={copy}" for copy in copies]
        return run(
            [llvm_tool("lli"), f"--jit-kind={loader}", "--relocation-model=pic", *loaded, start], timeout=_SECONDS
        )
    except CommandFailed:
        return None


def _kept_apart(path: Path) -> list[str]:
    """MCJIT fills the gaps between one object's sections with another's, and libgcc then finds no frames in either.

    Only the objects beside the one under test are aligned, and alike for clang's and parpm's.
    """
    code = {section.name for section in read_objects(path)[0].sections if "EXECINSTR" in section.flags}
    return [f"--set-section-alignment={name}={1 << 16}" for name in sorted(code)]
