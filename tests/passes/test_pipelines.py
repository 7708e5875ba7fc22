"""`--passes`, `parpm plan` and `parpm passes`."""

import json

import pytest

from bench.quality.pass_checks import function_bodies
from parpm.llvm.process_state import llvm_flags
from parpm.options import Options
from parpm.passes.planner import make_plan
from parpm.passes.python.loading import load_here
from parpm.plan.departures import Traits
from parpm.support.errors import ParpmError

PLUGIN = """
class Touch(FunctionPass):
    def run(self, function, context): ...

class Survey(ModulePass):
    def run(self, module, context): ...

class Tally(FunctionPass):
    def initialise(self, module, context): ...
    def run(self, function, context): ...
    def finalise(self, module, results, context): ...

class Spin(LoopPass):
    def run(self, loop, context): ...
"""


def plan(*plugins, **settings):
    options = Options(plugins=plugins, **settings)
    with llvm_flags():
        return make_plan(options, Traits("x86_64-pc-linux-gnu"), load_here(options.plugins))


def outline(*plugins, **settings):
    steps = plan(*plugins, emit="ll", **settings).steps
    return [(step.kind, *(group.text for group in step.groups)) for step in steps]


def test_function_passes_fuse_and_module_passes_are_barriers(lab):
    assert outline(lab.plugin(PLUGIN), passes="sroa,function(dce,touch,adce),globalopt,survey,licm,spin") == [
        ("barrier",),
        ("stage", "function(sroa),function(dce)", "touch", "function(adce)"),
        ("barrier", "globalopt", "survey"),
        ("stage", "function(loop-mssa(licm)),function(loop-simplify,lcssa)", "spin"),
        ("barrier",),
    ]


def test_hooks_run_in_barriers_right_beside_their_pass(lab):
    assert outline(lab.plugin(PLUGIN), passes="globalopt,touch,tally,dce,globaldce") == [
        *(("barrier", "globalopt"), ("stage", "touch")),
        *(("barrier", "tally"), ("stage", "tally"), ("barrier", "tally")),
        *(("stage", "function(dce)"), ("barrier", "globaldce")),
    ]


def test_only_the_standard_inliner_runs_on_shards():
    assert outline(passes="cgscc(inline,function(sroa))") == [("barrier", "cgscc(inline,function(sroa))")]
    assert [step[0] for step in outline(passes="ee-instrument,default<O1>,globalopt")] == [
        *("barrier", "stage", "barrier", "inliner", "late", "barrier")
    ]


@pytest.mark.parametrize("level", "0123sz")
def test_a_level_its_name_and_its_printed_arguments_give_one_plan(level):
    standard = plan(level=level)
    for text in (f"default<O{level}>", standard.arguments):
        assert plan(passes=text)[:2] == standard[:2]


def test_printed_arguments_give_the_same_plan_with_plugins(lab):
    plugins = [str(lab.examples / f"{name}.py") for name in ("loop_profile", "insert_asm", "adjust_asm")]
    first = plan(*plugins, passes="loop-profile")
    assert first.arguments.count("insert-asm") == 1
    assert plan(*plugins, passes=first.arguments)[:2] == first[:2]


@pytest.mark.parametrize(
    "text",
    [
        "sroa,early-cse,simplifycfg,instcombine<no-verify-fixpoint>",
        "function(mem2reg,loop-mssa(loop-rotate,licm),loop(indvars),gvn,dse)",
        "module(function(sroa),function(gvn))",
        "licm,loop-rotate",
    ],
)
def test_bodies_equal_those_from_opt(lab, program, text):
    result = lab.build(program, passes=text, emit="ll", shard_size=120)
    assert result.stats["shards"] > 1
    expected = lab.tool("opt", "-S", f"-passes={text}", "-mcpu=x86-64", program).stdout
    assert len(function_bodies(expected)) > 1
    assert function_bodies(result.output.decode()) == function_bodies(expected)
    assert b"uselistorder" not in result.output


def test_values_are_named_after_private_symbols_as_in_opt(lab):
    module = lab.c('const char *f(int x) { if (x) return "yes"; return "no"; } int g(void) { return 1; }')
    expected = lab.tool("opt", "-S", "-passes=sroa,simplifycfg", module).stdout
    assert "%.str." in expected
    assert function_bodies(lab.ir(module, passes="sroa,simplifycfg", shard_size=1)) == function_bodies(expected)


def test_several_stages_and_inliners_keep_the_program(lab, program, checksum):
    result = lab.build(program, passes="sroa,default<O1>,gvn,globalopt,default<Os>,licm", shard_size=120)
    assert lab.execute(result).stdout == checksum


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("instcombin", "unknown pass 'instcombin'. Did you mean 'instcombine'?"),
        ("tuoch", "Did you mean 'touch'?"),
        ("instcombine<nonsense>", "invalid InstCombine pass parameter 'nonsense'"),
        ("function(globaldce)", "globaldce is a module pass, so it cannot stand among function passes"),
        ("function(survey)", "survey is a module pass"),
        ("cgscc(function(touch))", "cannot run inside cgscc(...)"),
        ("touch(sroa)", "cannot hold other passes"),
        ("touch<x=1>", "has no option 'x'"),
        ("default<O9>", "no standard pipeline"),
        ("function", "is an adaptor"),
        ("sroa,", "ends too early"),
        ("function(sroa", "ends too early"),
        ("function(" * 40, "nests deeper"),
        ("dce," * 30_000 + "dce", "over the limit"),
        ("dce\0", "not valid text"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_pipeline_is_refused(lab, text, complaint):
    with pytest.raises(ParpmError) as refusal:
        plan(lab.plugin(PLUGIN), passes=text)
    assert complaint in str(refusal.value)


def test_edits_reach_into_the_standard_pipeline(lab):
    edits = """
EDITED = (
    Pipeline("default<O2>")
    .remove("slp-vectorizer")
    .replace("float2int", Touch(), "dce")
    .insert_before("loop-vectorize", Survey)
    .insert_after("globalopt", "strip", occurrence=0)
    .named("edited")
)
"""
    text = plan(lab.plugin(PLUGIN + edits), passes="edited").arguments
    assert "slp-vectorizer" not in text and "float2int" not in text and "globalopt,strip," in text
    assert "),touch,function<eager-inv>(dce," in text and "),survey,function<eager-inv>(loop-vectorize" in text


@pytest.mark.parametrize(
    ("pipeline", "complaint"),
    [
        ('Pipeline("sroa").remove("sroaa")', "no such pass. Did you mean 'sroa'?"),
        ('Pipeline("sroa").insert_after(Touch, "dce")', "cannot insert after 'touch'"),
        ('Pipeline("default<O2>").remove("instcombine")', "the anchor is ambiguous"),
        ('Pipeline("dce,dce").remove("dce", occurrence=2)', "no occurrence 2"),
        ('Pipeline("default<O2>").insert_after("gvn", Touch)', "cannot run inside"),
        ('Pipeline("dce,mine")', "contains itself"),
    ],
)
def test_a_bad_edit_is_refused(lab, pipeline, complaint):
    with pytest.raises(ParpmError) as refusal:
        plan(lab.plugin(f"{PLUGIN}\nMINE = {pipeline}.named('mine')"), passes="mine")
    assert complaint in str(refusal.value)


def test_the_plan_labels_the_standard_phases(lab):
    steps = json.loads(lab.parpm("plan", "--json").stdout)["steps"]
    assert [(step["kind"], step["phases"]) for step in steps] == [
        ("stage", ["per-function"]),
        ("barrier", ["early (small) IPA"]),
        ("stage", ["regular IPA", "per-function"]),
        ("barrier", ["late IPA"]),
        ("stage", ["late IPA", "per-function", "code generation"]),
    ]


def test_the_plan_says_where_analyses_are_freed(lab):
    plugin = lab.plugin(
        """
        class First(FunctionPass):
            requires = (Loops,)
            preserves = (Cfg,)
            def run(self, function, context): ...

        class Second(FunctionPass):
            requires = (Cfg,)
            def run(self, function, context): ...
        """
    )
    assert (
        "  first  [Python function pass]\n    requires: loops\n    preserves: cfg\n    then frees: dominators, loops\n"
        "  second  [Python function pass]\n    requires: cfg\n    then frees: cfg\n"
    ) in lab.parpm("plan", "--plugin", plugin, "--passes", "first,second").stdout


def test_passes_are_listed_and_described(lab):
    plugin = lab.examples / "adjust_asm.py"
    names = [line.split()[0] for line in lab.parpm("passes", "--plugin", plugin).stdout.splitlines()]
    assert {"adjust-asm", "dominators", "licm", "globalopt"} <= set(names)
    described = lab.parpm("passes", "--plugin", plugin, "adjust-asm").stdout
    assert "option: prefix=<str>" in described and "because assembly that is inserted later" in described
    assert "Did you mean 'licm'?" in lab.parpm("passes", "licmm", check=False).stderr
