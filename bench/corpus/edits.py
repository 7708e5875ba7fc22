"""Varied edits of one function each, to the source of a corpus program."""

import re
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from bench.corpus.program import EMIT_UNOPTIMISED, Program
from bench.support.commands import BenchError, llvm_tool, run


class Edit(NamedTuple):
    kind: str
    function: str


# What goes before the function, and what at the start of its body. N makes each edit's names its own.
_KINDS = {
    "statement": ("extern volatile int edited_N;", "edited_N += 3;"),
    "line": ("extern volatile int edited_N;", "\nedited_N += 3;"),
    "loop": ("extern volatile int edited_N;", "for (int i_N = 0; i_N < edited_N; i_N++) edited_N ^= i_N * 7;"),
    "string": ("extern const char *volatile edited_N;", 'edited_N = "a string that edit N adds";'),
    "function": (
        "extern volatile int edited_N; "
        "static int added_N(int x) { while (x > 9 && edited_N) x = x / 3 + edited_N; return x; }",
        "edited_N = added_N(edited_N);",
    ),
}
# Large and small, leaves and callers, static and exported, spread over the module.
EDITS = {
    "sqlite": (
        Edit("statement", "sqlite3BtreeInsert"),
        Edit("string", "sqlite3_complete"),
        Edit("function", "sqlite3WhereBegin"),
        Edit("loop", "walCheckpoint"),
        Edit("statement", "sqlite3VdbeExec"),
        Edit("string", "sqlite3StartTable"),
        Edit("function", "computeJD"),
        Edit("statement", "sqlite3Strlen30"),
        Edit("loop", "jsonArrayLengthFunc"),
        Edit("string", "sqlite3PagerCommitPhaseOne"),
    ),
    "lua": (
        Edit("statement", "luaH_resize"),
        Edit("string", "lua_concat"),
        Edit("function", "str_format"),
        Edit("loop", "luaK_posfix"),
    ),
}


def edited_modules(program: Program, folder: Path) -> Iterator[tuple[Edit | None, Path]]:
    """The bitcode of a copy of the source, first as it is and then after each edit. The edits add up."""
    sources = Path(shutil.copytree(program.source_path().parent, folder / "sources"))
    command = [llvm_tool("clang"), "-O2", "-fPIC", "-w", *program.flags, *EMIT_UNOPTIMISED, Path(program.source).name]
    for number, edit in enumerate((None, *EDITS[program.name])):
        if edit:
            apply_edit(edit, number, sorted(sources.glob("*.c")))
        bitcode = folder / f"edit{number}.bc"
        run([*map(str, command), "-o", bitcode], directory=sources)
        yield edit, bitcode


def apply_edit(edit: Edit, number: int, sources: Sequence[Path]) -> None:
    declarations, statement = (text.replace("N", str(number)) for text in _KINDS[edit.kind])
    definition = re.compile(rf"^\w[\w *]*\n?\b{edit.function} ?\([^;{{}}]*?\)\s*\{{".encode(), re.MULTILINE)
    for path in sources:
        text = path.read_bytes()
        if found := definition.search(text):
            # Only a "line" moves the lines below it, and with them every __LINE__.
            before, header, body = text[: found.start()], found[0], text[found.end() :]
            path.write_bytes(b"%s%s %s %s%s" % (before, declarations.encode(), header, statement.encode(), body))
            return
    raise BenchError(f"cannot find the definition of {edit.function} in {sources[0].parent}")
