"""A module is printed, lexed and summarised in parts, which then make one listing. Their number leaves no trace."""

import shutil
from collections.abc import Container, Sequence
from pathlib import Path

import msgspec

from parpm.shards.boundary.arguments import Arguments, add_call
from parpm.shards.boundary.summary import Definition, Summariser, Summary, resolve_calls
from parpm.shards.text.grammar import without_debug_records
from parpm.shards.text.lexer import Lexer
from parpm.shards.text.listing import Index, Listing, Span
from parpm.shards.text.tokens import FIRST_OWN_NODE, Naming, digest_of, plain
from parpm.support import typed_files
from parpm.support.errors import NeedsOnePart, NeedsOnePiece

STUBS_SUFFIX = ".stubs"
"""The suffix of the file beside a part's text that says what its stubs stand for."""
_BUFFER_SIZE = 1 << 20


class Part(msgspec.Struct):
    """All of a part but its text, which is in a file of its own."""

    size: int
    index: Index
    variables: list[Definition]
    functions: list[Definition]
    arguments: Arguments
    positions: list[int] = []
    """Where each function stands among those of all parts. Empty if it is the only part."""


def write_part(printed: Listing, naming: Naming, path: Path, *, has_variables: bool = True) -> Part:
    """Lex, summarise and save a part. Without `has_variables`, only its functions are summarised."""
    lexer, size = Lexer(printed, naming), 0
    summariser, stubs, definitions = Summariser(printed, lexer), lexer.stubs, []
    symbols: dict[bytes, Span] = {}
    own_nodes: dict[bytes, tuple[int, int]] = {}
    with path.open("wb", buffering=_BUFFER_SIZE) as file:
        for name in printed.symbols:
            if stubs:
                stubs.start(name)
            lexed = lexer.lex(text := printed.text(name))
            piece, count = lexed.piece
            size += file.write(digest_of(piece))
            symbols[name] = (size, end := size + file.write(piece))
            if count:
                symbols[name], own_nodes[name] = (size, size + piece.index(FIRST_OWN_NODE)), (count, end)
            size = end
            if not has_variables and not printed.is_function(name):
                continue
            if definition := summariser.definition(name, without_debug_records(text), lexed):
                definitions.append(definition)
                if stubs:
                    stubs.note_callees(definition.calls)
        named = {name: lexer.lex(nodes).piece for name, nodes in printed.named_metadata.items()}
        if any(piece.own_nodes for piece in named.values()):
            raise NeedsOnePiece("its named metadata has distinct nodes")
        index = lexer.index()
        if not naming.nodes:
            start, end = printed.index["numbered_nodes"]
            index["numbered_nodes"] = (size + 1, size + file.write(b"\n" + printed.data[start:end]))
    if stubs:
        typed_files.save(path.with_suffix(STUBS_SUFFIX), stubs.part())
    index["named_metadata"] = {name: plain(piece.lexed) for name, piece in named.items()}
    index["settings"], index["assembly"], index["comdats"] = printed.settings, printed.assembly, printed.comdats
    index["symbols"], index["own_nodes"] = symbols, own_nodes
    variables = [each for each in definitions if not each.is_function]
    return Part(path.stat().st_size, index, variables, definitions[len(variables) :], summariser.arguments)


def join_parts(parts: Sequence[Part], paths: Sequence[Path], naming: Naming) -> tuple[Listing, Summary, Arguments]:
    """The other parts' text is added to the first one's file."""
    first, *others = parts
    functions = first.functions
    if others:
        placed = {at: each for part in parts for at, each in zip(part.positions, part.functions, strict=True)}
        functions = [placed[at] for at in range(len(placed))]
    summary = {each.name: each for each in (*first.variables, *functions)}
    with paths[0].open("r+b") as file:
        file.seek(first.size)
        for part, path in zip(others, paths[1:], strict=True):
            _add_part(first.index, part.index, file.tell(), {each.name for each in part.functions}, summary)
            for callee, passed in part.arguments.items():
                add_call(first.arguments, callee, passed)
            with path.open("rb") as text:
                shutil.copyfileobj(text, file, _BUFFER_SIZE)
    if naming.nodes:
        # Each part prints only the declarations that it uses, so those go last, by name.
        spans = first.index["symbols"]
        first.index["symbols"] = {name: spans[name] for name in (*summary, *sorted(spans.keys() - summary.keys()))}
    resolve_calls(summary, first.index["symbols"])
    return Listing.load(paths[0], first.index), summary, first.arguments


def _add_part(whole: Index, part: Index, offset: int, defined: Container[bytes], anywhere: Container[bytes]) -> None:
    for name, (start, end) in part["symbols"].items():
        if name in defined or (name not in anywhere and name not in whole["symbols"]):
            whole["symbols"][name] = (start + offset, end + offset)
            if own := part["own_nodes"].get(name):
                whole["own_nodes"][name] = (own[0], own[1] + offset)
    if part["named_metadata"] != whole["named_metadata"]:
        raise NeedsOnePart("a pass has changed the module's own metadata")
    whole["types"] |= part["types"]
    whole["attributes"] |= part["attributes"]
    whole["nodes"] |= part["nodes"]
    whole["comdats"] |= part["comdats"]
    whole["ambiguous_labels"] = sorted({*whole["ambiguous_labels"], *part["ambiguous_labels"]})
