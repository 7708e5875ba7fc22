"""Makes the users of an alias use its target, so that they can inline it or fold loads from it."""

from parpm.shards.boundary.summary import Definition
from parpm.shards.ipa.program import Program
from parpm.shards.text.grammar import aliasee


def resolve_aliases(program: Program) -> None:
    listing, summary = program.listing, program.summary
    targets = {
        name: target
        for name, each in summary.items()
        if each.kind == "alias" and each.linkage in (b"", b"internal", b"private") and _stays_in_object(program, each)
        if (header := listing.header(name)) and (target := aliasee(header)) in summary
        if summary[target].kind not in ("alias", "ifunc") and _stays_in_object(program, summary[target])
    }
    program.replace_uses(targets)
    for target in targets.values():
        # No part has looked at the calls that went through the alias.
        program.arguments[target] = []


def _stays_in_object(program: Program, symbol: Definition) -> bool:
    header = program.listing.header(symbol.name)
    is_local = bool(header and (header.is_local or header("dso_local") or header("visibility")))
    return is_local and not symbol.interposable and symbol.name not in program.changed_by_assembly
