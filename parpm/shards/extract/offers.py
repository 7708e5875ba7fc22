"""What a symbol offers the shards that do not own it. Worked out once, however many shards ask."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from parpm.llvm.bodies import hollow_out
from parpm.llvm.module import Module
from parpm.llvm.references import users_of
from parpm.llvm.symbols import defined_functions, keep, symbols
from parpm.shards.boundary.decision import Boundary
from parpm.shards.boundary.imports import LARGEST_CONSTANT_BYTES, Body, is_worth_offering, largest_offer
from parpm.shards.boundary.summary import UNKNOWN_METADATA
from parpm.shards.boundary.views import View
from parpm.shards.extract.exported_text import ExportedText
from parpm.shards.text import stand_ins
from parpm.shards.text.grammar import (
    Header,
    addressed_blocks,
    differences,
    escape,
    names_symbol_like,
    parse_header,
    with_unknown_addresses,
    without_debug_info,
)
from parpm.shards.text.instructions import has_inline_assembly, inlining_weight, instruction_count, rough_weight
from parpm.shards.text.lexer import Lexer
from parpm.shards.text.listing import Listing
from parpm.shards.text.tokens import Naming, Piece, digest_of, lexed
from parpm.support.graph import postorder
from parpm.support.ir_strings import unescape


class Offer(NamedTuple):
    """What a shard's output offers of one symbol."""

    declaration: bytes
    definition: bytes = b""
    """`declaration` and `definition` are the digests of their pieces."""
    body: Body | None = None
    """What the import policy knows of the definition, or None if that is not on offer."""


class Exports(NamedTuple):
    offers: dict[bytes, Offer]
    defined: dict[bytes, None]
    """The symbols that the offers name and the shard defines."""


def original_declaration(boundary: Boundary, name: bytes) -> Piece:
    """The symbol as it was when the module was split, without its body or its value."""
    listing, view = boundary.listing, boundary.view(name)
    if (header := listing.header(name)) is None:
        return listing.piece(name)
    if view is View.SIZE:
        text = stand_ins.sized_variable(name, header)
    elif view is View.ADDRESS:
        text = stand_ins.address_only(name, header)
    else:
        text = stand_ins.declaration(listing, name, header, replaceable=view is View.REPLACEABLE)
    return Piece(lexed(text))


def original_definition(boundary: Boundary, name: bytes) -> Piece:
    listing, view, header = boundary.listing, boundary.view(name), boundary.listing.header(name)
    assert header is not None
    if view is View.VALUE:
        return Piece(lexed(stand_ins.constant_copy(name, header)))
    private = view is View.COPY and header.linkage != b"available_externally"
    return listing.piece(name, stand_ins.start_of_copy(listing, header, private=private))


def make_exports(
    module: Module, kept: Collection[bytes], views: Mapping[bytes, View], naming: Naming, *, has_labels: bool
) -> tuple[Exports, ExportedText]:
    """Offer all that other shards can come to name: what is `kept` for them, and what those offers lead to.

    `views` has those of the functions that are imported beyond the usual size. The module is used up.
    """
    # Deleting a body would change the tables that hold its labels.
    too_large = set() if has_labels else _hollow_out_large(module, views)
    keep(module, map(unescape, kept))
    module.run_passes("globaldce")
    output = Listing.scan(module.text())
    output.index["has_stubs"] = naming.has_stubs
    lexer, offers, defined, is_kept = Lexer(output, naming, is_shard=True), {}, [], set(kept).__contains__
    pieces: dict[bytes, Piece] = {}
    unshared = {name for name in output.symbols if not is_kept(name) and output.is_local(name)}

    def stored(piece: Piece) -> bytes:
        pieces[digest := digest_of(piece.lexed)] = piece
        return digest

    def offer(name: bytes) -> Collection[bytes]:
        if name not in output.symbols:
            return ()
        # Or the body would be refused for what only its debug information names.
        text, view = with_unknown_addresses(output.text(name), unshared), views.get(name, View.OPTIMISED)
        if (header := parse_header(text)) is None:
            # A pass may have added it, and then no other shard knows its type.
            offers[name] = Offer(stored(lexer.lex(text).piece))
            return ()
        if header.linkage != b"available_externally":
            defined.append(name)
        if header.kind == "function":
            declaration, definition = _function(output, name, header, text, view)
        elif header.kind in ("global", "constant") and header.is_local and not is_kept(name):
            # globalopt may have given it another type or value.
            declaration, definition = _variable(output, name, header, text)
        else:
            return ()
        offers[name] = Offer(stored(lexer.lex(declaration).piece))
        if not definition or name in too_large:
            return ()
        piece, mentions, in_metadata = lexed_definition = lexer.lex(definition)
        weight = inlining_weight(text, instruction_count(text), mentions) if header.kind == "function" else None
        names = [other for other in lexed_definition.names if other != name]
        body = Body(weight, names, in_metadata, has_inline_assembly(text), bool(UNKNOWN_METADATA.search(text)))
        if not is_worth_offering(body, view):
            return ()
        offers[name] = Offer(offers[name].declaration, stored(piece), body)
        return [*names, *in_metadata]

    postorder(kept, offer)
    tokens, nodes = lexer.index(), b"" if naming.nodes else output.data[slice(*output.index["numbered_nodes"])]
    tokens["numbered_nodes"], tokens["named_metadata"] = (0, len(nodes)), output.named_metadata
    return Exports(offers, dict.fromkeys(defined)), ExportedText(pieces, tokens, nodes)


def _hollow_out_large(module: Module, views: Mapping[bytes, View]) -> set[bytes]:
    """The functions that are too large to offer, which would be most of the text. Returns their names."""
    intrinsics = (each for each in symbols(module, ["Function"]) if each.is_intrinsic)
    asking = {user for each in intrinsics if each.name.startswith(b"llvm.is.constant") for user in users_of(each)}
    large = [each for each in defined_functions(module) if each.instruction_count > largest_offer(View.OPTIMISED)]
    too_large = {
        name: each
        for each in large
        if each.instruction_count > largest_offer(views.get(name := escape(each.name), View.OPTIMISED))
        if each not in asking
    }
    hollow_out(module, too_large.values())
    return set(too_large)


def _function(output: Listing, name: bytes, header: Header, text: bytes, view: View) -> tuple[bytes, bytes]:
    declaration = stand_ins.declaration(output, name, header)
    asks = [b"llvm.is.constant"] if names_symbol_like(text, b"llvm.is.constant") else []
    if addressed_blocks(text) or not is_worth_offering(Body(rough_weight(text), asks, [], False, False), view):
        return declaration, b""
    return declaration, stand_ins.start_of_copy(output, header) + text[text.index(b"\n") :]


def _variable(output: Listing, name: bytes, header: Header, text: bytes) -> tuple[bytes, bytes]:
    if header.kind == "global":
        return stand_ins.sized_variable(name, header), b""
    is_bound = addressed_blocks(text) or differences(header("value"))
    has_value = len(without_debug_info(text)) <= LARGEST_CONSTANT_BYTES and not is_bound and not header("uninitialised")
    return stand_ins.declaration(output, name, header), stand_ins.constant_copy(name, header) if has_value else b""
