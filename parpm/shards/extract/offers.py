"""What a symbol offers the shards that do not own it. Worked out once, however many shards ask."""

from parpm.shards.boundary import stand_ins
from parpm.shards.boundary.decision import FORCED_VIEWS, View
from parpm.shards.text.composer import Tokens, tokenise
from parpm.shards.text.grammar import Header, mentions, parse_header
from parpm.shards.text.instructions import inlining_weight, instruction_count
from parpm.shards.text.listing import Listing
from parpm.shards.workspace import Base, Offer

# By how many references an import is away from the shard's own code: the most that it may weigh.
# What a callee's owner chose not to inline is seldom inlined further up.
_IMPORT_LIMITS = (200, 60)
_HOT_IMPORT_LIMITS = (1500, 1500, 200)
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
    text, view = base.listing.text(name), base.boundary.view(name)
    if (header := parse_header(text)) is None:
        return Offer(tokenise(text))

    def described(variable: bytes) -> bytes:
        return stand_ins.with_description(variable, header) if name in base.boundary.described_elsewhere else variable

    if view in (View.SIZE, View.ADDRESS):
        form = stand_ins.sized_variable if view is View.SIZE else stand_ins.address_only
        return Offer(tokenise(described(form(name, header))))
    declaration = tokenise(described(_declaration(base, base.listing, name, header)))
    if view is View.VALUE:
        return _with_definition(name, declaration, described(stand_ins.constant_copy(name, header)), _DEEPEST_CONSTANT)
    if view in FORCED_VIEWS:
        private = view is View.COPY and header.linkage != b"available_externally"
        copy = stand_ins.function_copy(base.listing, header, text, private=private)
        return _with_definition(name, declaration, copy, _ANY_DEPTH)
    return Offer(declaration)


def _optimised_offer(base: Base, donor: Listing, name: bytes) -> Offer | None:
    view = base.boundary.view(name)
    if view in FORCED_VIEWS or name not in donor.symbols or not donor.is_function(name):
        return None
    if (header := parse_header(text := donor.text(name))) is None:
        return None
    declaration = tokenise(_declaration(base, donor, name, header))
    weight = inlining_weight(text, instruction_count(text), mentions(header, text))
    # A function that asks whether its arguments are constant may have got that question from a callee.
    folds = view is View.FOLDING or b"@llvm.is.constant" in text
    limits = _HOT_IMPORT_LIMITS if view is View.HOT else _IMPORT_LIMITS
    reach = _ANY_DEPTH if folds else sum(weight <= limit for limit in limits)
    if reach and base.boundary.may_import(name, text, donor):
        return _with_definition(name, declaration, stand_ins.function_copy(donor, header, text), reach)
    return Offer(declaration)


def _with_definition(name: bytes, declaration: Tokens, definition: bytes, reach: int) -> Offer:
    tokens = tokenise(definition)
    names = {token[1:] for token in set(tokens[1::2]) if token.startswith(b"@")} - {name}
    return Offer(declaration, tokens, reach, names)


def _declaration(base: Base, listing: Listing, name: bytes, header: Header) -> bytes:
    return stand_ins.declaration(listing, name, header, replaceable=base.boundary.view(name) is View.REPLACEABLE)
