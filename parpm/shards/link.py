"""Links the shards' objects into one, and makes its statics local again."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from parpm.llvm.tools import response_file, run_tool
from parpm.shards.elf import object_symbols


def link(
    objects: Sequence[Path], promoted: Sequence[bytes], original_names: Mapping[bytes, bytes], output: Path
) -> None:
    """`original_names` maps the names that symbols had in the shards to those that the output gives them."""
    folder = output.parent
    symbols = [object_symbols(path.read_bytes()) for path in objects]
    unresolved = set().union(*(table.undefined for table in symbols)).difference(*(table.defined for table in symbols))
    to_localise = {_linker_name(name) for name in promoted}
    inputs = list(objects)
    for index, table in enumerate(symbols):
        # Assembly and code generation refer to statics by name, which the IR does not show.
        if wanted := sorted(table.local & unresolved):
            inputs[index] = folder / f"{index}.reachable.o"
            _run(
                "llvm-objcopy",
                [b"--globalize-symbol=" + name for name in wanted],
                folder,
                objects[index],
                inputs[index],
            )
            to_localise.update(wanted)
            unresolved -= table.local

    linked = folder / "linked.o"
    # GNU ld -r breaks the link between a section and the one that it is associated with.
    # Through a pipe: lld maps an output file, and so meets a full disk as SIGBUS, which names no cause.
    linked.write_bytes(_run("ld.lld", [b"-r", b"-O1", b"-o", b"-"], folder, *inputs))
    present = set().union(*(table.local | table.defined for table in symbols))
    # --localize-hidden would also catch the user's hidden symbols.
    changes = [b"--localize-symbol=" + name for name in sorted(to_localise)]
    changes += [
        b"--redefine-sym=%s=%s" % (name, _linker_name(old)) for name, old in original_names.items() if name in present
    ]
    _run("llvm-objcopy", changes, folder, linked, output)


def _linker_name(name: bytes) -> bytes:
    return name.removeprefix(b"\x01")


def _run(tool: str, options: list[bytes], folder: Path, *paths: Path) -> bytes:
    arguments = folder / f"{tool}.arguments"
    arguments.write_bytes(response_file([*options, *map(os.fsencode, paths)]))
    return run_tool(tool, f"@{arguments}")
