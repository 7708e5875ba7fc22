"""A module is read in parts, and neither its object nor an error tells in how many."""

import random
from pathlib import Path

import pytest

import parpm
from tests.programs import many_functions
from tests.shards.objects.harness import X86

COUNTS = (1, 2, 3, 7)
LABELS = """
static int jump(int x) { static void *places[] = {&&a, &&b}; goto *places[x & 1]; a: return 3; b: return x; }
int hop(int x) { void *volatile place = &&out; if (x) goto *place; x = jump(x); out: return x + jump(x + 1); }
"""


def compiled(compiler, module, parts, **options):
    result = compiler.compile(module, parpm.Options(parts=parts, **{"shard_size": 20, **options}))
    assert result.stats["shards"] > 1
    return result.output, [(stage["name"], stage["shards"]) for stage in result.stats["stages"]]


@pytest.mark.parametrize("level", "123s")
@pytest.mark.parametrize("language", ["c", "c++"])
@pytest.mark.thorough
def test_the_object_is_the_same_for_any_number_of_parts_and_from_text(work, compiler, language, level):
    source = Path(__file__).with_name("hazards") / "exceptions" / "main.cpp"
    module = work.bitcode(source if language == "c++" else work.write("a.c", many_functions(10) + LABELS), f"-O{level}")
    objects = set()
    for parts in COUNTS:
        output, stages = compiled(compiler, module, parts, level=level)
        assert stages[:2] == [("early passes", parts), ("IPA on summaries", 1)]
        objects.add(output)
    output, stages = compiled(compiler, work.tool("llvm-dis", module, "-o", "-").stdout.encode(), 3, level=level)
    assert stages[0] == ("early passes", 1)
    assert objects == {output}


def test_by_default_there_is_a_part_for_each_worker(work):
    module = work.bitcode(work.write("a.c", many_functions(10)))
    output, stats = work.compile(module, "--shard-size=20", "-j3")
    assert (stats["stages"][0]["name"], stats["stages"][0]["shards"]) == ("early passes", 3)
    assert work.output_of(output) == work.output_of("a.c")


def functions(count):
    return "".join(f"define i32 @f{n}(i32 %x) {{\n  %y = mul i32 %x, {n + 2}\n  ret i32 %y\n}}\n" for n in range(count))


def test_a_function_that_holds_the_label_of_another_is_read_whole(work, compiler):
    text = f"""{X86}define ptr @holder() {{\n  ret ptr blockaddress(@jumper, %there)\n}}\n{functions(4)}
        define i32 @jumper(ptr %to) {{\n  indirectbr ptr %to, [label %there]\nthere:\n  ret i32 0\n}}
        {functions(40)}"""
    work.tool("llvm-as", work.write("a.ll", text.replace("@f", "@g", 4)))
    outcomes = [compiled(compiler, work.folder / "a.bc", parts, shard_size=4) for parts in COUNTS]
    assert len({output for output, _ in outcomes}) == 1
    assert "IPA on summaries" not in dict(outcomes[1][1])


def errors_of(compiler, data):
    """For each count, the message, or None if it compiled."""
    for parts in COUNTS:
        try:
            compiler.compile(data, parpm.Options(shard_size=4, parts=parts))
            yield None
        except parpm.ParpmError as error:
            yield str(error)


def test_invalid_functions_give_the_first_ones_error_from_any_part(work, compiler):
    text = X86 + functions(40)
    for broken in (13, 22):
        text = text.replace(f"mul i32 %x, {broken}\n", f"mul i32 %y, {broken}\n")
    work.tool("llvm-as", "--disable-verify", work.write("a.ll", text))
    (message,) = set(errors_of(compiler, (work.folder / "a.bc").read_bytes()))
    assert "is not valid IR: Only PHI nodes may reference their own value! %2 = mul i32 %2, 13" in message


def test_damaged_bitcode_gives_one_error_for_any_number_of_parts(work, compiler):
    work.tool("llvm-as", work.write("a.ll", X86 + functions(60)))
    sound, pick, refused = (work.folder / "a.bc").read_bytes(), random.Random(0), 0
    for _ in range(6):
        at = pick.randrange(len(sound) * 2 // 5, len(sound) * 3 // 5)
        (message,) = set(errors_of(compiler, sound[:at] + b"\xff" * 6 + sound[at + 6 :]))
        refused += message is not None
    assert refused >= 3


def test_a_trace_of_one_part_is_projected_with_a_hint(work):
    module = work.bitcode(work.write("a.c", many_functions(10)))
    for parts, hints in ((1, True), (4, False)):
        work.compile(module, "--shard-size=20", "--no-cache", "-j1", f"--parts={parts}", "--trace=trace.json")
        assert ("--parts" in work.parpm("project", "trace.json", "--cores=4").stdout) == hints
