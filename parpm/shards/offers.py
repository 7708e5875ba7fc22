"""What a symbol offers the shards that do not own it. Worked out once, however many shards ask."""

from parpm.shards import stand_ins
from parpm.shards.composer import Tokens, tokenise
from parpm.shards.grammar import Header, instruction_count, mentions, parse_header, referenced_names
from parpm.shards.listing import Listing
from parpm.shards.summary import inlining_weight
from parpm.shards.workspace import Base, Offer

# By how many references an import is away from the shard's own code: the most that it may weigh.
# What a callee's owner chose not to inline is seldom inlined further up.
_IMPORT_LIMITS = (200, 60)
_LARGEST_CONSTANT_BYTES = 64 * 1024
_DEEPEST_CONSTANT = 4
_ANY_DEPTH = 1 << 30


def original_offer(base: Base, name: bytes) -> Offer:
    """The symbol as it was when the module was split."""
    if name not in base.original_offers:
        base.original_offers[name] = _original_offer(base, name)
    return base.original_offers[name]


def optimised_offer(base: Base, donor: Listing, name: bytes) -> Offer | None:
    """The function as its owner left it. None for any other symbol."""
    if name not in base.optimised_offers:
        base.optimised_offers[name] = _optimised_offer(base, donor, name)
    return base.optimised_offers[name]


def _original_offer(base: Base, name: bytes) -> Offer:
    text = base.listing.text(name)
    if (header := parse_header(text)) is None:
        return Offer(tokenise(text))
    declaration = _declaration(base, base.listing, name, header)
    if name in base.forced:
        private = name in base.copied and header.linkage != b"available_externally"
        return _with_definition(name, declaration, stand_ins.function_copy(header, text, private=private), _ANY_DEPTH)
    known = header.kind == "constant" and not header("uninitialised") and header.linkage != b"appending"
    if known and _may_leave(base, name) and len(text) <= _LARGEST_CONSTANT_BYTES:
        return _with_definition(name, declaration, stand_ins.constant_copy(name, header), _DEEPEST_CONSTANT)
    return Offer(declaration)


def _optimised_offer(base: Base, donor: Listing, name: bytes) -> Offer | None:
    text = donor.text(name) if name in donor.symbols else b""
    if name in base.forced or not text.startswith(b"define") or (header := parse_header(text)) is None:
        return None
    declaration = _declaration(base, donor, name, header)
    weight = inlining_weight(text, instruction_count(text), mentions(header, text))
    # A function that asks whether its arguments are constant may compile only where they are.
    reach = sum(weight <= limit or b"@llvm.is.constant" in text for limit in _IMPORT_LIMITS)
    if reach and _may_import(base, donor, name, header, text):
        return _with_definition(name, declaration, stand_ins.function_copy(header, text), reach)
    return Offer(declaration)


def _with_definition(name: bytes, declaration: Tokens, definition: bytes, reach: int) -> Offer:
    tokens = tokenise(definition)
    names = {token[1:] for token in set(tokens[1::2]) if token.startswith(b"@")} - {name}
    return Offer(declaration, tokens, reach, names)


def _declaration(base: Base, listing: Listing, name: bytes, header: Header) -> Tokens:
    return tokenise(stand_ins.declaration(listing, name, header, interposable=name in base.interposable))


def _may_leave(base: Base, name: bytes) -> bool:
    return name not in base.interposable and name not in base.pinned


def _may_import(base: Base, donor: Listing, name: bytes, header: Header, text: bytes) -> bool:
    owner = base.owner[name]
    if not _may_leave(base, name) or b"blockaddress(" in text:
        return False
    if header("attributes") and b" noinline " in donor.attributes(header("attributes")):
        return False
    if b" asm " in text and owner in base.layout["shards_with_tied_assembly"]:
        return False
    for other in referenced_names(text):
        if other in base.confined:
            return False
        if other in donor.symbols and base.owner.get(other) != owner:
            # What a pass created in the donor, or the donor copied, is out of other shards' reach.
            created = parse_header(donor.text(other))
            if created and created.linkage != b"available_externally":
                return False
    return True
