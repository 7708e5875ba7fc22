"""The order of hooks, results that flow between passes, barriers, and what passes tell the user."""

import pytest

from parpm.support.errors import ParpmError

TWO = """
define i32 @a(i32 %x) { %slot = alloca i32  store i32 %x, ptr %slot  %y = load i32, ptr %slot  ret i32 %y }
define i32 @b(i32 %x) { %slot = alloca i32  ret i32 %x }
"""
COUNTING = """
    def size(module): return sum(len(function.instructions) for function in module.functions)

    class Count(FunctionPass):
        def initialise(self, module, context): context.print("before", size(module))
        def run(self, function, context): context.report(len(function.instructions))
        def finalise(self, module, results, context):
            context.print("after", size(module))
            return dict(results)

    class Total(ModulePass):
        requires = (Count,)
        def gate(self, module): return len(module.functions[0].instructions) == 1
        def run(self, module, context): return sum(context.get(Count).values())

    class Show(FunctionPass):
        requires = (Count, Total)
        def run(self, function, context): context.print(context.get(Count)[function.name], "of", context.get(Total))
    """


@pytest.fixture
def two(lab):
    return lab.write("two.ll", TWO)


@pytest.mark.parametrize(
    ("passes", "said"),
    [
        ("sroa,count", "before 2\nafter 2\n"),
        ("count,sroa", "before 6\nafter 6\n"),
        ("count,sroa,count", "before 6\nafter 6\nbefore 2\nafter 2\n"),
        ("count,total,show", "before 6\nafter 6\n4 of None\n2 of None\n"),
        ("count,sroa,total,dce,barrier,dce,globaldce,show", "before 6\nafter 6\n4 of 6\n2 of 6\n"),
    ],
)
def test_hooks_run_in_place_and_results_outlast_barriers(lab, two, shard_size, passes, said):
    printed = lab.said(two, lab.plugin(COUNTING), passes=passes, shard_size=shard_size)
    assert printed[: said.index("after")] == said[: said.index("after")]
    assert sorted(printed.splitlines()) == sorted(said.splitlines())


def test_a_required_result_must_come_first(lab, two):
    with pytest.raises(ParpmError, match="total must run after count and needs it"):
        lab.build(two, lab.plugin(COUNTING), passes="total")
    with pytest.raises(ParpmError, match="the other way round"):
        lab.build(two, lab.plugin(COUNTING), passes="total,count")


def test_a_pipeline_asks_for_a_barrier_by_name(lab):
    plan = lab.parpm("plan", "--passes", "function(sroa,barrier<halfway>,dce)").stdout
    assert plan.index("function(sroa)") < plan.index("barrier: halfway") < plan.index("function(dce)")


@pytest.mark.parametrize("change", ["", "context.state['rows'][0].append(1)", "context.state.clear()"])
def test_a_large_state_is_shared_until_a_run_changes_it(lab, program, change):
    plugin = lab.plugin(f"""
        seen = []
        class Look(FunctionPass):
            def initialise(self, module, context): return {{"rows": [[0]] * 5000}}
            def run(self, function, context):
                assert context.state == {{"rows": [[0]] * 5000}}
                seen.append(context.state)
                {change}
            def finalise(self, module, results, context): context.print(len(set(map(id, seen))), len(seen))
        """)
    copies, runs = map(int, lab.said(program, plugin, passes="look").split())
    assert runs == 9 and copies == (runs if change else 1)


def test_errors_fail_the_compile_after_every_function_is_checked(lab, shard_size):
    source = "void gets(char *);\nvoid a(char *p) { gets(p); }\nvoid b(char *p) {\n  gets(p); gets(p); }\n"
    plugin = lab.plugin("""
        class NoGets(FunctionPass):
            at = Point.OPTIMISER_LAST
            def run(self, function, context):
                context.warn("same words")
                context.remark("checking", function)
                for call in function.instructions:
                    if isinstance(call, Call): context.error("gets is unsafe", call)
        """)
    with pytest.raises(ParpmError, match=r"^pass no-gets found errors$") as caught:
        lab.build(lab.c(source, "-g", "-w"), plugin, shard_size=shard_size)
    said = sorted((severity, text.rpartition("/")[2]) for severity, text in caught.value.diagnostics)
    assert said == [
        *(("error", f"source.c:{place}: gets is unsafe [no-gets]") for place in ("2:19", "4:12", "4:3")),
        *(("output", f"source.c:{n}: in function {f}: remark: checking [no-gets]\n") for n, f in ((2, "a"), (3, "b"))),
        *[("warning", "same words")] * 2,
    ]


def test_a_constraint_on_an_unknown_name_warns(lab, two):
    plugin = lab.plugin("class P(FunctionPass):\n  after = ('instcombin', 'gvn')\n  def run(self, f, c): pass")
    assert lab.build(two, plugin, passes="p").diagnostics == [
        ("warning", "p must run after instcombin, but no pass has that name. Did you mean 'instcombine'?")
    ]


def test_print_shows_a_plugins_analysis(lab, two, shard_size):
    plugin = lab.plugin("""
        class Size(FunctionAnalysis):
            def compute(self, function, analyses): return len(function.instructions)
        class Names(ModuleAnalysis):
            def compute(self, module, analyses): return [function.name for function in module.functions]
        """)
    said = lab.said(two, plugin, passes="function(sroa,print<size>),print<names>", shard_size=shard_size)
    assert sorted(said.splitlines()) == [
        *("names for the module: ['a', 'b']", "size for function a: 1", "size for function b: 1")
    ]


def test_a_shard_knows_every_named_type_by_its_own_name(lab, shard_size):
    types = "%struct.s = type { i8 }\n%struct.s.7 = type { i64, %struct.s }\n"
    module = lab.write("types.ll", types + TWO.replace("alloca i32  ret", "alloca %struct.s.7  ret"))
    plugin = lab.plugin("""
        class P(FunctionPass):
            def run(self, function, context):
                made = Builder.at_start(function.entry).alloca("[2 x %struct.s.7]").allocated_type
                context.print(made.size, made.element is function.entry.instructions[0].allocated_type)
        """)
    assert sorted(lab.said(module, plugin, passes="p", shard_size=shard_size).splitlines()) == ["32 False", "32 True"]


@pytest.mark.parametrize("changed", ["nothing", "f3"])
@pytest.mark.parametrize("flags", [[], ["-g"]])
def test_shards_that_a_stage_leaves_alone_merge_with_the_others(lab, program, checksum, changed, flags):
    plugin = lab.plugin(f"""
        class Some(FunctionPass):
            at = Point.EARLIEST
            def run(self, function, context):
                if function.name == "{changed}": function.module.keep(function.module.private_data("i64", 0x6161616161))
        """)
    result = lab.build(lab.bitcode(program.with_suffix(""), *flags), plugin, shard_size=120)
    assert lab.execute(result).stdout == checksum and result.stats["shards"] > 1 and not result.diagnostics
    assert (b"aaaaa" in result.output) == (changed == "f3")


FRAMES = """
    class Frames(MachinePass):
        at = Point.MACHINE_CODE
        def run(self, function, context):
            assert b"".join(each.encoding for each in function.instructions) == function.code
            context.report([function.frame_size, function.instructions[-1].mnemonic])
        def finalise(self, results, context):
            for name, (size, last) in results: context.print(name, size, last[:3])
    """


@pytest.mark.parametrize("target", ["x86_64-linux-gnu", "aarch64-linux-gnu"])
def test_a_machine_pass_sees_clangs_frames_and_changes_nothing(lab, shard_size, target):
    source = """void use(char *);
        __attribute__((noinline)) static void atoi(void) { char room[1000]; use(room); }
        int leaf(int x) { return x + 1; }
        int outer(int x) { char room[24]; use(room); atoi(); return x; }"""
    module = lab.c(source, f"--target={target}", "-w")
    lab.tool("clang", f"--target={target}", "-O2", "-fPIC", "-w", "-c", "-fstack-usage", "source.c")
    rows = sorted(line.rpartition(":")[2].split()[:2] for line in (lab.folder / "source.su").read_text().splitlines())
    result = lab.build(module, lab.plugin(FRAMES), shard_size=shard_size)
    assert [text for _, text in result.diagnostics] == [f"{name} {size} ret\n" for name, size in rows]
    assert result.output == lab.build(module, shard_size=shard_size).output
    assert (result.stats["shards"] > 1) == bool(shard_size)


def test_a_machine_pass_comes_last_and_needs_an_object(lab, two):
    with pytest.raises(ParpmError, match="cannot follow frames, which runs on machine code"):
        lab.build(two, lab.plugin(FRAMES), passes="frames,globaldce")
    assert "frames does not run" in lab.build(two, lab.plugin(FRAMES), emit="ll").diagnostics[0].message


def test_a_python_pass_is_refused_inside_the_inliner(lab, two):
    with pytest.raises(ParpmError, match="cannot run inside the inliner"):
        lab.build(two, lab.plugin("class P(FunctionPass):\n  at = Point.PEEPHOLE\n  def run(self, f, c): pass"))


def test_a_shard_that_keeps_an_ifunc_is_not_blamed_on_a_pass(lab):
    source = """static int one(void) { return 1; }
        static void *choose(void) { return one; }
        static int chosen(void) __attribute__((ifunc("choose")));
        int other(void) { return chosen(); }
        int main(void) { return other() - chosen(); }"""
    plugin = lab.plugin("class P(FunctionPass):\n  at = Point.EARLIEST\n  def run(self, f, c): f.attributes['a'] = 'b'")
    result = lab.build(lab.c(source), plugin, shard_size=1)
    assert lab.execute(result).returncode == 0 and result.stats["shards"] > 1
