"""Keeps statics out of line once their only caller has grown by the limit, so that they spread over the shards."""

from collections import Counter

from parpm.plan.growth import kept_out_of_line
from parpm.shards.ipa.program import Program
from parpm.shards.text.grammar import with_attribute


def limit_growth(program: Program) -> None:
    assert program.growth_limit is not None
    listing, summary = program.listing, program.summary
    call_sites: Counter[bytes] = Counter()
    for each in summary.values():
        call_sites.update(each.calls)
    statics = {name for name in program.only_called if summary[name].is_local and call_sites[name] == 1}
    only_caller = {
        callee: caller
        for caller, each in summary.items()
        for callee in each.calls
        if callee in statics and summary[callee].may_inline and not summary[callee].always_inline
    }
    for name in kept_out_of_line(only_caller, {name: summary[name].size for name in only_caller}, program.growth_limit):
        listing.edit_first_line(name, with_attribute(listing.first_line(name), b"noinline"))
        summary[name].may_inline = False
