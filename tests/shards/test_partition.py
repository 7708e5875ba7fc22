"""Splitting copes with extreme shapes, and keeps the inliner's results."""

import random
import sys
from itertools import pairwise, permutations
from pathlib import Path
from tempfile import NamedTemporaryFile

import pytest

from parpm.shards.boundary.decision import SplitOptions
from parpm.shards.ipa.program import Program
from parpm.shards.partition.timetable import timetable
from parpm.shards.parts import join_parts, write_part
from parpm.shards.split import lay_out
from parpm.shards.text.grammar import escape
from parpm.shards.text.listing import Listing
from parpm.shards.text.tokens import Naming
from parpm.support.ir_strings import unescape


def layout_of(text, size):
    brief = SplitOptions(
        growth_limit=None,
        original_names={},
        shard_size=size,
        inlines=True,
        everywhere=[],
        is_pic=False,
        may_hide_source_name=False,
        keeps_type_names=False,
        naming=Naming(),
        summary_passes=[],
        simplified="",
        adds_instrumentation=False,
    )
    with NamedTemporaryFile() as file:
        path = Path(file.name)
        part = write_part(Listing.scan(text.encode()), Naming(), path)
        return lay_out(Program(*join_parts([part], [path], Naming()), bytes), brief, [])


def shards_of(text, size):
    return layout_of(text, size)["shards"]


def function(name, callees, linkage="", padding=0):
    body = "".join(f"  call void @{callee}()\n" for callee in callees) + "  fence seq_cst\n" * padding
    return f"\ndefine {linkage}void @{name}() {{\n{body}  ret void\n}}\n"


def test_a_very_deep_call_chain_needs_no_stack():
    last = 20 * sys.getrecursionlimit()
    text = "".join(function(f"f{n}", [f"f{n + 1}"] if n < last else [], "internal " * bool(n)) for n in range(last + 1))
    assert sum(len(shard["members"]) for shard in shards_of(text, 6000)) == last + 1


def test_a_function_of_a_million_instructions_is_a_shard_of_its_own():
    text = function("before", []) + function("huge", [], padding=10**6) + function("after", [])
    assert [b"huge"] in [shard["members"] for shard in shards_of(text, 6000)]


def test_random_call_graphs_give_a_partition_without_cycles():
    for seed in range(30):
        pick = random.Random(seed)
        names = [f"f{n}" for n in range(80)]
        callees = {name: pick.sample(names, pick.randrange(4)) for name in names}
        text = "".join(
            function(n, callees[n], pick.choice(["", "internal "]), pick.choice([0, 30, 400])) for n in names
        )
        layout = layout_of(text, pick.choice([1, 100, 1000]))
        shards = layout["shards"]
        owner = {member.decode(): index for index, shard in enumerate(shards) for member in shard["members"]}
        shared = {name.decode() for kept in layout["decision"]["kept"] for name in kept}
        assert sum(len(shard["members"]) for shard in shards) == len(owner) == len(names)
        assert all(other < index for index, shard in enumerate(shards) for other in shard["waits_for"])
        assert shared == {callee for name in names for callee in callees[name] if owner[callee] != owner[name]}


def test_a_long_chain_does_not_wait_for_the_work_beside_it():
    chain = [b"chain%d" % n for n in range(20)]
    cost = dict.fromkeys(chain, 1000) | {b"other%d" % n: 500 for n in range(800)}
    needs = {cluster: [] for cluster in cost} | {later: [earlier] for earlier, later in pairwise(chain)}
    # Each link also has forty other callers, which become ready just when the next link does.
    needs |= {b"other%d" % n: [chain[n % 20]] for n in range(800)}
    bookings = timetable(cost, needs, 6000)
    place = {cluster: booking for booking in bookings for cluster in booking.clusters}
    assert all(place[n] is place[c] or place[n].end <= place[c].start for c in cost for n in needs[c])
    work = {cluster: sum(map(cost.get, booking.clusters)) for cluster, booking in place.items()}
    assert max(work[link] for link in chain[:-4]) <= 1500
    assert max(work.values()) >= 6000


def test_names_are_escaped_as_llvm_prints_them(work):
    pick = random.Random(0)
    names = sorted({bytes(pick.choices(b'ab1$.-_ "\\\n\xff@', k=pick.randint(1, 4))) for _ in range(300)})
    lines = ('@"' + "".join(f"\\{byte:02X}" for byte in name) + '" = global i8 0\n' for name in names)
    printed = work.tool("opt", "-S", work.write("names.ll", "".join(lines))).stdout.encode()
    assert list(Listing.scan(printed).symbols) == [escape(name) for name in names]
    assert [unescape(escape(name)) for name in names] == names


@pytest.mark.usefixtures("warm_workers")
def test_callees_are_inlined_across_shards_and_then_dropped(work):
    source = """
        static int twice(int x) { return 2 * x; }
        static int four_times(int x) { return twice(twice(x)); }
        static const int factors[] = {3, 5};
        int first(int x) { return four_times(x) + factors[0]; }
        int second(int x) { return four_times(x) * twice(factors[1]); }
    """
    compiled, stats = work.compile(work.bitcode(work.write("m.c", source)), "--shard-size", "1")
    assert stats["shards"] >= 4
    assert [symbol[3] for symbol in work.symbols(compiled) if symbol[0] in ("FUNC", "OBJECT")] == ["first", "second"]


@pytest.mark.parametrize("order", list(permutations(range(3))))
@pytest.mark.usefixtures("warm_workers")
def test_an_import_in_a_cycle_of_calls_keeps_its_side_effects(work, order):
    cycle = [
        "unsigned a(unsigned x, unsigned n) { return n ? b(x + 1, n - 1) * 3 + x : x; }",
        "unsigned b(unsigned x, unsigned n) { return n ? c(x * 5, n - 1) * 3 + x : x; }",
        "unsigned c(unsigned x, unsigned n) { total += x; return n ? a(x, n - 1) : x; }",
    ]
    source = f"""
        int printf(const char *, ...);
        unsigned total, a(unsigned, unsigned), b(unsigned, unsigned), c(unsigned, unsigned);
        {" ".join(cycle[index] for index in order)}
        volatile unsigned depth = 3;
        int main(void) {{ a(1, depth); b(1, depth); c(1, depth); printf("%u", total); }}
    """
    bitcode = work.bitcode(work.write("m.c", source), "-fvisibility=hidden")
    compiled, stats = work.compile(bitcode, "--shard-size", "1")
    assert stats["shards"] > 3
    assert work.output_of(compiled) == "26"


@pytest.mark.usefixtures("warm_workers")
def test_label_addresses_survive_in_any_order(work):
    text = """
        define internal i32 @jump(ptr %0) noinline {
          indirectbr ptr %0, [label %2, label %3]
        2:
          ret i32 20
        3:
          ret i32 30
        }
        define i32 @other() noinline {
          ret i32 0
        }
    """
    user = "define i32 @main() {\n  %r = call i32 @jump(ptr blockaddress(@jump, %named))\n"
    user += "  %s = sub i32 %r, 30\n  ret i32 %s\n}\n"
    named = text.replace("%3", "%named").replace("3:", "named:") + user
    work.tool("opt", work.write("m.ll", named), "-o", "m.bc")
    compiled, stats = work.compile("m.bc", "-O0", "--shard-size", "1")
    assert stats["shards"] > 1
    assert work.output_of(compiled) == ""
