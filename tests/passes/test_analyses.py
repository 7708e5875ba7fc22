"""The shipped analyses against `opt`'s printers, and the promise that none is ever stale."""

import json
import random
import re

import pytest

from parpm.support.errors import ParpmError

DUMP = """
    import json

    def names(blocks):
        return sorted(block.name for block in blocks)

    class Dump(FunctionPass):
        requires = (Cfg, Dominators, Loops)

        def run(self, function, context):
            tree, graph = context.get(Dominators), context.get(Cfg)
            for first in tree.parent:
                for second in tree.parent:
                    above = second
                    while above not in (None, first):
                        above = tree.parent[above]
                    assert tree.dominates(first, second) == (above is first)
            context.print(json.dumps({
                "predecessors": {b.name: names(ps) for b, ps in graph.predecessors.items() if ps},
                "dominators": {block.name: parent and parent.name for block, parent in tree.parent.items()},
                "loops": sorted(
                    [loop.depth, loop.header.name, names(loop.blocks), names(loop.latches)]
                    for loop in context.get(Loops).innermost_first()
                ),
            }))
    """


def random_function(pick, name):
    """Any control flow at all: irreducible, unreachable, with repeated edges."""
    count = pick.randint(2, 14)
    lines = [f"define void @{name}(i32 %x) {{"]
    for block in range(count):
        near = [min(count - 1, max(1, block + pick.randint(-3, 3))) for _ in range(pick.choice([0, 1, 1, 2, 2, 2, 3]))]
        cases = " ".join(f"i32 {index}, label %b{target}" for index, target in enumerate(near[1:]))
        lines += [f"b{block}:", f"  switch i32 %x, label %b{near[0]} [{cases}]" if near else "  ret void"]
    return "\n".join([*lines, "}\n"])


def printed_dominators(text):
    parents, path = {}, []
    for depth, block in re.findall(r"\[(\d+)\] %(\w+)", text):
        del path[int(depth) - 1 :]
        parents[block] = path[-1] if path else None
        path.append(block)
    return parents


def printed_loops(text):
    return sorted(
        [
            int(depth),
            re.search(r"%(\w+)<header>", blocks)[1],
            sorted(re.findall(r"%(\w+)", blocks)),
            sorted(re.findall(r"%(\w+)(?:<header>)?<latch>", blocks)),
        ]
        for depth, blocks in re.findall(r"Loop at depth (\d+) containing: (.*)", text)
    )


def test_control_flow_analyses_agree_with_opt(lab):
    pick = random.Random(1)
    module = lab.write("m.ll", "".join(random_function(pick, f"f{index}") for index in range(300)))
    done = lab.tool("opt", "-S", "-passes=print<domtree>,print<loops>", module)
    expected = [
        {
            "predecessors": {
                block: sorted(re.findall(r"%(\w+)", sources))
                for block, sources in re.findall(r"^(\w+): +; preds = (.*)", body, re.M)
            },
            "dominators": printed_dominators(printed),
            "loops": printed_loops(printed),
        }
        for printed, body in zip(
            done.stderr.split("DominatorTree for function")[1:], done.stdout.split("define ")[1:], strict=True
        )
    ]
    assert max(loop[0] for function in expected for loop in function["loops"]) >= 3
    assert list(map(json.loads, lab.said(module, lab.plugin(DUMP), passes="dump").splitlines())) == expected


def test_the_call_graph_agrees_with_opt(lab, program):
    plugin = lab.plugin(
        """
        import json

        class Dump(ModulePass):
            requires = (CallGraph, Loops, TargetInfo)

            def run(self, module, context):
                calls = context.get(CallGraph)
                order = [function.name for function in calls.bottom_up()]
                assert order.index("f0") < order.index("f1")
                assert module.function("f1") in calls.callers[module.function("f0")]
                assert len(context.get(Loops, module.function("main")).outermost) == 1
                assert context.get(TargetInfo).pointer_size == 8
                defined = {f: callees for f, callees in calls.callees.items() if not f.is_declaration}
                context.print(json.dumps({f.name: [c and c.name for c in callees] for f, callees in defined.items()}))
        """
    )
    ours = json.loads(lab.said(program, plugin, passes="dump"))
    printed = lab.tool("opt", "-disable-output", "-passes=print-callgraph", program).stderr
    theirs = {
        name: [callee or None for callee in re.findall(r"calls (?:function '(.*)'|external node)", edges)]
        for name, edges in re.findall(r"for function: '(.*)'<<.*\n((?:  .*\n)*)", printed)
    }
    assert None in ours["main"] and len(ours) == 9
    assert ours == {name: theirs[name] for name in ours}


LIFETIMES = """
    class Size(FunctionAnalysis[int]):
        requires = (Cfg,)

        def compute(self, function, analyses):
            return len(analyses.get(Cfg).successors)

    class Use(FunctionPass):
        requires = (Size,)

        def run(self, function, context):
            context.get(Size)

    class Peek(FunctionPass):
        def run(self, function, context):
            context.print("cached", context.cached(Size))

    class Change(FunctionPass):
        def run(self, function, context):
            Builder.at_start(function.entry).inline_asm("nop")

    class Keep(Change):
        preserves = (Size, Cfg)

    class Lie(FunctionPass):
        preserves = (Size,)

        def run(self, function, context):
            Builder.at_start(function.entry).if_then(function.module.constant("i1", 0))
    """


def test_analyses_are_computed_on_demand_kept_invalidated_and_freed(lab):
    module = lab.write("m.ll", "define void @f() { ret void }")
    said = lab.said(
        module, lab.plugin(LIFETIMES), passes="peek,use,keep,peek,use,change,peek,use,peek", debug_pass="details"
    )
    events = [line.removesuffix(" on f").replace(" analysis:", "") for line in said.splitlines()]
    assert [event for event in events if event.startswith(("cached", "Computing", "Invalidating", "Freeing"))] == [
        *("cached None", "Computing size", "Computing cfg", "cached 1", "Invalidating cfg", "Invalidating size"),
        *("cached None", "Computing size", "Computing cfg", "Freeing cfg", "Freeing size", "cached None"),
    ]


def test_verify_each_catches_a_false_claim_to_preserve(lab):
    module, plugin = lab.write("m.ll", "define void @f() { ret void }"), lab.plugin(LIFETIMES)
    lab.build(module, plugin, passes="use,keep,use", verify_each=True)
    with pytest.raises(ParpmError, match="pass lie failed on @f: it claims to preserve size"):
        lab.build(module, plugin, passes="use,lie,use", verify_each=True)


RANDOM_STEPS = """
    class Count(FunctionAnalysis[int]):
        def compute(self, function, analyses):
            return len(function.instructions)

    class Density(FunctionAnalysis[tuple]):
        requires = (Count, Dominators)

        def compute(self, function, analyses):
            return analyses.get(Count), len(analyses.get(Dominators).parent)

    class Total(ModuleAnalysis[int]):
        requires = (Count,)

        def compute(self, module, analyses):
            return sum(analyses.get(Count, f) for f in module.functions if not f.is_declaration)

    def truth(analysis, function):
        if analysis is Cfg:
            return {block: block.successors for block in function.blocks}
        reached = {function.entry}
        while more := {target for block in reached for target in block.successors} - reached:
            reached |= more
        return len(function.instructions) if analysis is Count else (len(function.instructions), len(reached))

    def act(script, function, context):
        for action in script:
            builder = Builder.at_start(function.entry)
            if action == "i":
                builder.inline_asm("nop")
            elif action == "b":
                builder.if_then(function.module.constant("i1", 1))
            else:
                analysis = {"c": Cfg, "n": Count, "d": Density}[action.lower()]
                seen = (context.cached if action.isupper() else context.get)(analysis, function)
                if seen is not None:
                    assert (seen.successors if analysis is Cfg else seen) == truth(analysis, function)
                    context.print("checked")

    @dataclass(frozen=True)
    class Any(FunctionPass):
        requires = (Cfg, Count, Density)
        script: str = ""

        def run(self, function, context):
            act(self.script, function, context)

    class Straight(Any):
        preserves = CONTROL_FLOW

    @dataclass(frozen=True)
    class Whole(ModulePass):
        requires = (Cfg, Count, Density, Total)
        script: str = ""

        def run(self, module, context):
            defined = [function for function in module.functions if not function.is_declaration]
            for function in defined:
                act(self.script, function, context)
                assert context.get(Total) == sum(len(each.instructions) for each in defined)
    """


@pytest.mark.parametrize("seed", range(12))
def test_no_pass_sees_a_stale_analysis(lab, seed):
    pick = random.Random(seed)
    module = lab.write("m.ll", "".join(random_function(pick, f"f{index}") for index in range(3)))
    passes = ["any<script=cnd>"]
    for _ in range(25):
        name = pick.choice(["any", "any", "straight", "straight", "straight", "whole", "whole", "simplifycfg"])
        script = "".join(pick.choices("cndCNDi" if name == "straight" else "cndCNDib", k=pick.randint(1, 5)))
        passes.append(name if name == "simplifycfg" else f"{name}<script={script}>")
    settings = {"passes": ",".join(passes), "shard_size": 1 if seed % 4 == 0 else None}
    assert lab.said(module, lab.plugin(RANDOM_STEPS), **settings).count("checked") > 30
