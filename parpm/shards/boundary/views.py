"""What a symbol is in the shards that do not own it."""

from enum import IntEnum, auto


class View(IntEnum):
    DECLARATION = auto()
    """Its type and attributes, with those that its owner has inferred if that has finished."""
    ADDRESS = auto()
    """A variable that only debug information may name, as its users are all with it."""
    REPLACEABLE = auto()
    """A declaration that may even turn out to have another symbol's address."""
    SIZE = auto()
    """A variable of unknown value."""
    VALUE = auto()
    """A constant with its value, so that loads fold."""
    OPTIMISED = auto()
    """The body as its owner left it, if that has finished and the body is small."""
    HOT = auto()
    """The same, up to the size that LLVM inlines at a call that a profile shows to be hot."""
    FOLDING = auto()
    """The body as its owner left it, whatever its size, since it may be valid only with constant arguments."""
    SIMPLIFIED = auto()
    """As `OPTIMISED`, but until then the body as it was split, which an earlier compile has optimised."""
    ORIGINAL = auto()
    """The body as it was split, since a call demands that it is inlined."""
    COPY = auto()
    """The same, as a private copy. It is only ever called, and no shard owns it."""


FORCED_VIEWS = (View.ORIGINAL, View.COPY)
OPTIMISED_VIEWS = (View.OPTIMISED, View.HOT, View.FOLDING, View.SIMPLIFIED)
# These show other shards the text that was split, which the owner's passes must therefore leave valid.
ORIGINAL_TEXT = (View.VALUE, View.SIMPLIFIED, *FORCED_VIEWS)
