"""Why a module must stay in one piece, if it must."""

from collections.abc import Iterator

from parpm.shards import vocabulary
from parpm.shards.boundary.assembly import Assembly
from parpm.shards.boundary.summary import Summary
from parpm.shards.text.listing import Listing
from parpm.shards.text.metadata import module_flags
from parpm.shards.vocabulary import Entry, Rule
from parpm.support.errors import readable


def obstacle(listing: Listing, summary: Summary, assembly: Assembly) -> str | None:
    if listing.has_unnamed_types:
        return "it has structure types without names"
    for kind, name, entry in _module_wide(listing, summary, assembly):
        if entry is None:
            return f"parpm does not know the {kind} {readable(name)}"
        if entry.rule is Rule.WHOLE:
            return f"it uses the {kind} {readable(name)}, and {entry.reason}"
    return None


def _module_wide(listing: Listing, summary: Summary, assembly: Assembly) -> Iterator[tuple[str, bytes, Entry | None]]:
    """What has no users that could be kept together, and what may need the whole module although it has."""
    for name in listing.symbols:
        if name.startswith(b"llvm.") and not listing.is_function(name):
            yield "variable", name, vocabulary.SPECIAL_VARIABLES.entry(name)
        elif name.startswith(b"llvm.") and (entry := vocabulary.intrinsic(name)):
            yield "intrinsic", name, entry
    for name, entry in vocabulary.PROPERTIES.items():
        if entry.rule is Rule.WHOLE and any(name in definition.properties for definition in summary.values()):
            yield "property", name, entry
    for name, _ in module_flags(listing).values():
        yield "module flag", name, vocabulary.MODULE_FLAGS.entry(name)
    for name in listing.named_metadata:
        yield "metadata", name, vocabulary.NAMED_METADATA.entry(name[1:])
    for name in assembly["directives"]:
        yield "assembler directive", name, vocabulary.DIRECTIVES.entry(name)
