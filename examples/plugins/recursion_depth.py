"""Measures how deep each recursive function goes. A program with one thread prints that on standard error at exit.

    parpm compile big.bc --plugin recursion_depth.py

It has the shape of every interprocedural pass: gather on all cores, decide once, and apply on all cores.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from parpm.plugin import Builder, Call, Context, Function, FunctionPass, FunctionResult, Module, Point

TABLE = "recursion.depths"
NOW, DEEPEST = 0, 1
STANDARD_ERROR = 2


class FindRecursion(FunctionPass):
    """Its result numbers the functions that can reach themselves through direct calls."""

    at = Point.BEFORE_INLINER

    def run(self, function: Function, context: Context) -> None:
        callees = (call.callee for call in function.instructions if isinstance(call, Call))
        context.report(sorted({callee.name for callee in callees if isinstance(callee, Function)}))

    def finalise(self, module: Module, results: Sequence[FunctionResult], context: Context) -> dict[str, int]:
        return {name: number for number, name in enumerate(sorted(in_cycles(dict(results))))}


class MeasureRecursion(FunctionPass):
    at = Point.BEFORE_INLINER
    requires = (FindRecursion,)

    def initialise(self, module: Module, context: Context) -> None:
        numbers = context.get(FindRecursion)
        table = module.add_variable(TABLE, f"[{len(numbers)} x {{ i64, i64 }}]")
        report = module.add_function("recursion.report", "void ()")
        dprintf, words = module.declare_function("dprintf", "i32 (i32, ptr, ...)"), module.string("depth %s %ld\n")
        builder = Builder.before(Builder.at_end(report.entry).ret())
        for name, number in numbers.items():
            deepest = builder.load("i64", module.address(table, number, DEEPEST))
            builder.call(dprintf, STANDARD_ERROR, words, module.string(name), deepest)
        module.add_destructor(report)

    def run(self, function: Function, context: Context) -> None:
        if (number := context.get(FindRecursion).get(function.name)) is None:
            return
        module = function.module
        now, deepest = (module.address(module.variable(TABLE), number, field) for field in (NOW, DEEPEST))
        builder = Builder.at_start(function.entry)
        before = builder.load("i64", now)
        depth, record = builder.add(before, 1), builder.load("i64", deepest)
        builder.store(depth, now)
        builder.store(builder.select(builder.compare("ugt", depth, record), depth, record), deepest)
        for block in function.blocks:
            if block.terminator.opcode in ("ret", "resume"):
                Builder.at_end(block).store(before, now)
        function.attributes.discard("memory")


def in_cycles(callees: Mapping[str, Sequence[str]]) -> Iterator[str]:
    callers = defaultdict(list)
    for caller, called in callees.items():
        for callee in called:
            callers[callee].append(caller)
    # Against the edges, latest finisher first, each walk finds one strongly connected component.
    seen: set[str] = set()
    for start in reversed(list(in_postorder(callees, callees, set()))):
        component = list(in_postorder([start], callers, seen))
        yield from (name for name in component if len(component) > 1 or name in callers[name])


def in_postorder(starts: Iterable[str], edges: Mapping[str, Sequence[str]], seen: set[str]) -> Iterator[str]:
    path = [("", iter(starts))]
    while path:
        if (following := next((name for name in path[-1][1] if name not in seen), None)) is not None:
            seen.add(following)
            path.append((following, iter(edges.get(following, ()))))
        elif (finished := path.pop()[0]) and path:
            yield finished
