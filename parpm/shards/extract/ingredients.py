"""All that a shard's text is made from, as digests. They are its cache key, and say why it missed."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from typing import Literal

import msgspec

from parpm.shards.boundary.naming import has_helper_name
from parpm.shards.extract.recipe import Recipe
from parpm.shards.extract.supply import Supply
from parpm.shards.text.tokens import digest_of, without_numbered_tokens
from parpm.support.ir_strings import unescape

Role = Literal["module", "member", "facts", "import", "declaration"]
_LITERAL = re.compile(rb"$|[.]|__|alloc_|anon[.]|parpm[.]")


class Ingredient(msgspec.Struct, array_like=True, frozen=True, gc=False):
    role: Role
    """`facts` are what the summary has changed in a member."""
    name: bytes
    digest: bytes


class Named(msgspec.Struct, array_like=True, frozen=True, gc=False):
    ingredient: Ingredient
    shown: bytes
    """The user's name for it. Nothing for a constant that a compiler has named."""
    is_function: bool


def ingredients_of(supply: Supply, recipe: Recipe) -> list[Ingredient]:
    """What a shard's text is made from.

    That decides the text if all its tokens are named by content, and its metadata names no other symbol.
    """
    return list(_ingredients(supply, recipe))


def key_of(ingredients: Sequence[Ingredient]) -> str:
    return hashlib.sha256(msgspec.msgpack.encode(ingredients)).hexdigest()


def for_explaining(supply: Supply, recipe: Recipe, ingredients: Sequence[Ingredient]) -> list[Named]:
    listing, decision = supply.base.listing, supply.base.decision
    named, originals = [], decision["original_names"]
    for each in ingredients if decision["naming"].nodes else _without_numbers(supply, recipe, ingredients):
        name = each.name
        is_function, original = name in listing.symbols and listing.is_function(name), originals.get(name, name)
        is_literal = not is_function and has_helper_name(name) and _LITERAL.match(original)
        named.append(Named(each, b"" if is_literal else unescape(original), is_function))
    return named


def _without_numbers(supply: Supply, recipe: Recipe, ingredients: Sequence[Ingredient]) -> list[Ingredient]:
    """Numbered tokens shift with any edit. Without them it is no key, but it finds what was edited."""
    pieces = {name: supply.base.listing.piece(name) for name in recipe.members}
    pieces |= {each.name: supply.piece(each) for each in recipe.stand_ins}
    return [
        Ingredient(each.role, each.name, digest_of(without_numbered_tokens(pieces[each.name].lexed)))
        for each in ingredients
        if each.role not in ("module", "facts")
    ]


def _ingredients(supply: Supply, recipe: Recipe) -> Iterator[Ingredient]:
    listing = supply.base.listing
    for field, part in recipe.surroundings._asdict().items():
        yield Ingredient("module", field.encode(), digest_of(msgspec.msgpack.encode(part)))
    for name in recipe.members:
        yield Ingredient("member", name, listing.digest(name))
        if facts := listing.edits(name) + (b"unnamed_addr" if name in recipe.unused_addresses else b""):
            yield Ingredient("facts", name, digest_of(facts))
    for each in recipe.stand_ins:
        yield Ingredient("import" if each.is_definition else "declaration", each.name, supply.digest(each))
