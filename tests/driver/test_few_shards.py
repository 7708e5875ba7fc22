"""A module that makes few shards says why, and the growth limit spreads single-caller functions over more."""

import json

import pytest

import parpm
from bench.corpus.tree_model import tree_model
from parpm.support.diagnostics import FewShardsNotice
from tests.programs import many_functions

TREES = 64


@pytest.fixture(scope="module")
def compiler():
    with parpm.Compiler(workers=1) as compiler:
        yield compiler


@pytest.fixture(scope="module")
def forest(made_once):
    """Its folder, with the source, the bitcode and what clang's program prints."""

    def make(work):
        work.bitcode(work.write("forest.c", tree_model(TREES, depth=5)))
        work.write("expected", work.output_of("-O0", "forest.c"))

    return made_once("forest", make)


def trees_in(work, path):
    return [name for *_, name in work.symbols(path) if name.startswith("tree")]


def notices(result):
    return [said for said in result.diagnostics if isinstance(said, FewShardsNotice)]


def test_the_result_the_statistics_and_explain_name_the_function_and_the_option(work, forest):
    module, options = forest / "forest.c.bc", parpm.Options(shard_size=2000)
    with parpm.Compiler(workers=1) as compiler:
        first, again = compiler.compile(module, options), compiler.compile(module, options)
    assert (first.stats["cache"]["result"], again.stats["cache"]["result"]) == (False, True)
    few = first.stats["few_shards"]
    assert (few["cause"], few["function"], again.stats["few_shards"]) == ("inlining", "forest", few)
    (note,) = notices(first)
    assert (note.severity, notices(again)) == ("note", [note])
    assert "forest" in note.message and "--growth-limit" in note.message
    assert note.message in work.parpm("explain").stdout
    assert json.loads(work.parpm("explain", "--json").stdout)["few_shards"] == few
    assert trees_in(work, work.write("out.o", first.output)) == []

    # The same cache, so the option must be in its keys.
    limited, stats = work.compile(module, "--growth-limit=500", "--shard-size=2000", "-j1")
    assert stats["few_shards"] is None
    assert stats["shards"] > first.stats["shards"]
    assert TREES - 5 <= len(trees_in(work, limited)) < TREES
    assert work.output_of(limited) == (forest / "expected").read_text()


@pytest.mark.parametrize("options", [{"exact": True}, {"passes": "default<O2>,globaldce,mergefunc"}])
def test_the_limit_holds_in_a_plan_without_summary_passes(work, compiler, forest, options):
    result = compiler.compile(forest / "forest.c.bc", parpm.Options(growth_limit=500, shard_size=1000, **options))
    assert result.stats["shards"] > 1
    assert "IPA on summaries" not in [stage["name"] for stage in result.stats["stages"]]
    assert TREES - 5 <= len(trees_in(work, output := work.write("out.o", result.output))) < TREES
    assert work.output_of(output) == (forest / "expected").read_text()


def test_a_chain_of_single_callers_counts_whole_and_a_forced_function_is_inlined(work, compiler):
    steps = " ".join(f"x = x * {number + 3} ^ x >> 7;" for number in range(20))
    source = f"static inline __attribute__((always_inline)) unsigned tree0(unsigned x) {{ {steps} return x; }}\n"
    source += "".join(
        f"static unsigned tree{n}(unsigned x) {{ {steps} return tree{n - 1}(x); }}\n" for n in range(1, 10)
    )
    work.write("a.c", source + 'int printf(const char *, ...); int main(int n, char **w) { printf("%u", tree9(n)); }')
    result = compiler.compile(work.bitcode("a.c", "-g"), parpm.Options(growth_limit=150, shard_size=50))
    assert result.stats["shards"] > 1
    assert trees_in(work, output := work.write("out.o", result.output)) == ["tree3", "tree6", "tree9"]
    assert work.output_of(output) == work.output_of("a.c")


def test_a_function_that_is_large_by_itself_is_not_blamed_on_the_inliner(work, compiler):
    stores = "".join(f"  store volatile i32 {number}, ptr %port\n" for number in range(13_000))
    module = f'define internal void @"é large"(ptr %port) noinline optnone {{\n{stores}  ret void\n}}\n'
    module += 'define i32 @main() {\n  %port = alloca i32\n  call void @"é large"(ptr %port)\n  ret i32 0\n}\n'
    result = compiler.compile(work.write("a.ll", module))
    few = result.stats["few_shards"]
    assert (result.stats["shards"], few["cause"], few["function"]) == (2, "large-function", "é large")
    assert "growth" not in notices(result)[0].message
    assert work.output_of(work.write("out.o", result.output)) == ""


def test_only_the_statistics_say_that_a_module_is_small(work, compiler):
    module = work.bitcode(work.write("a.c", many_functions(8)))
    assert "few shards: the module is small, and its largest function is f" in (
        work.parpm("compile", module, "--stats", "-j1").stderr
    )
    assert compiler.compile(module).diagnostics == []
    split = compiler.compile(module, parpm.Options(shard_size=1)).stats
    assert split["shards"] > 4 and split["few_shards"] is None
    assert compiler.compile(module, parpm.Options(shard_size=1, triple="i686-linux-gnu")).stats["few_shards"][
        "cause"
    ] == ("one-piece")


def test_a_negative_limit_is_refused():
    with pytest.raises(parpm.ParpmError, match="the growth limit must be at least 0"):
        parpm.Options(growth_limit=-1)
