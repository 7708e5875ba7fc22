"""Generates one shard's object, with all in its symbol table that the join must find there."""

from collections.abc import Sequence

from parpm.llvm.module import Module
from parpm.llvm.symbols import find_all
from parpm.shards.boundary.naming import reveal_constructors
from parpm.support.ir_strings import unescape

QUESTIONS = b".parpm.questions"
QUESTION_SIZE = 8


def emit_shard(module: Module, kept: Sequence[bytes], questions: Sequence[bytes]) -> bytes:
    """`questions` are the names that this shard's assembly makes stand for others."""
    # A symbol that only debug information names may be gone from its owner.
    module.run_passes("elim-avail-extern,strip-dead-prototypes")
    reveal_constructors(module)
    for symbol in find_all(module, map(unescape, kept)):
        if symbol.is_private:
            symbol.make_internal()
    if questions:
        module.append_assembly(_questions(questions))
    return module.object_code()


def _questions(names: Sequence[bytes]) -> bytes:
    """The assembler answers with a relocation for each, which says what a use of that name means in this file."""
    uses = (b'.quad "%s"' % name for name in names)
    return b"\n".join([b'.pushsection %s,""' % QUESTIONS, *uses, b".popsection"])
