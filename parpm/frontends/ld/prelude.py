"""A program that writes the second link's placeholders and then becomes lld. It keeps LLVM out of the launcher."""

import sys
from pathlib import Path

from parpm.frontends.stock import replace_process
from parpm.llvm.placeholders import placeholders_for
from parpm.llvm.toolchains.in_use import use_in_this_process
from parpm.llvm.toolchains.toolchain import named_toolchain
from parpm.support.errors import ParpmError


def main(library: str, merged: str, silencer: str, request: str, *lld: str) -> None:
    try:
        use_in_this_process(named_toolchain(library, "the link"))
        for path, bitcode in zip((silencer, request), placeholders_for(Path(merged)), strict=True):
            Path(path).write_bytes(bitcode)
        replace_process(list(lld), "linker")
    except (ParpmError, OSError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main(*sys.argv[1:])
