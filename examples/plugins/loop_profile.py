"""Counts how often each loop's header runs. The program prints the counts on standard error at exit.

    parpm compile big.bc --plugin loop_profile.py --passes loop-profile

Each line reads `loop FUNCTION#N COUNT`, where N counts a function's loops, inner ones first.
"""

from parpm.plugin import (
    CONTROL_FLOW,
    Builder,
    Call,
    Context,
    Function,
    Loop,
    LoopPass,
    Loops,
    Module,
    ModulePass,
    Needed,
    Pipeline,
    Variable,
)

MARKER = "loop_profile.mark"
STANDARD_ERROR = 2


class MarkLoops(LoopPass):
    """Call a marker in each loop's header. This runs on every core, so it cannot number the module's loops."""

    preserves = CONTROL_FLOW

    def run(self, loop: Loop, context: Context) -> None:
        number = context.get(Loops).innermost_first().index(loop)
        marker = loop.function.module.declare_function(MARKER, "void (i32)")
        Builder.at_start(loop.header).call(marker, number)


class CountLoops(ModulePass):
    """Turn the markers into counters, and print those at exit."""

    after = (Needed(MarkLoops),)
    because = "it counts only the loops that are marked"

    def run(self, module: Module, context: Context) -> None:
        if MARKER not in module:
            return
        marker = module.function(MARKER)
        marks = []
        for function in module.functions:
            calls = [call for call in function.instructions if isinstance(call, Call)]
            marks += sorted((call for call in calls if call.callee is marker), key=loop_number)
            allow_side_effects(function, calls)

        counts = module.add_variable("loop_profile.counts", f"[{len(marks)} x i64]")
        labels = [module.string(f"{mark.function.name}#{loop_number(mark)}") for mark in marks]
        for index, mark in enumerate(marks):
            builder = Builder.before(mark)
            count = builder.element_address("i64", counts, index)
            builder.store(builder.add(builder.load("i64", count), 1), count)
            mark.erase()
        marker.erase()
        table = module.add_variable("loop_profile.labels", f"[{len(labels)} x ptr]", labels, constant=True)
        module.add_destructor(define_report(module, table, counts, len(marks)))


def loop_number(mark: Call) -> int:
    return mark.arguments[0].value


def allow_side_effects(function: Function, calls: list[Call]) -> None:
    """A function that was `pure` or `const` may now write to a counter."""
    if not function.is_declaration:
        function.attributes.discard("memory")
    for call in calls:
        if not (isinstance(call.callee, Function) and call.callee.is_declaration):
            call.attributes.discard("memory")


def define_report(module: Module, labels: Variable, counts: Variable, length: int) -> Function:
    report = module.add_function("loop_profile.report", "void ()")
    body, done = report.append_block("body"), report.append_block("done")
    Builder.at_end(report.entry).branch(body)

    builder = Builder.at_end(body)
    index = builder.phi("i64")
    label = builder.load("ptr", builder.element_address("ptr", labels, index))
    count = builder.load("i64", builder.element_address("i64", counts, index))
    dprintf = module.declare_function("dprintf", "i32 (i32, ptr, ...)")
    builder.call(dprintf, STANDARD_ERROR, module.string("loop %s %llu\n"), label, count)
    following = builder.add(index, 1)
    builder.branch_if(builder.compare("ult", following, length), body, done)
    index.add_incoming(0, report.entry)
    index.add_incoming(following, body)

    Builder.at_end(done).ret()
    return report


LOOP_PROFILE = Pipeline(
    "sroa,simplifycfg,loop-rotate",  # function: after rotation, a header runs once in each iteration
    MarkLoops(),  # loop
    CountLoops(),  # module: numbers the loops, so it is a barrier
    "default<O3>",
    name="loop-profile",
    description="Count the iterations of every loop, then optimise at -O3.",
)
