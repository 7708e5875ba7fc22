"""Counts how often each edge between blocks is taken.

    parpm compile big.bc --plugin edge_coverage.py
    clang big.o edge_coverage_report.c

Each function adds a row to the section `edge_coverage`, and the linker makes one table of those. So the pass needs no
barrier, and works across files.
"""

from parpm.plugin import Block, Builder, Context, Function, FunctionPass, Phi, Point

SECTION = "edge_coverage"
ROW = "{ ptr, ptr, i64 }"  # The function's name, its counters, and how many there are.


class EdgeCoverage(FunctionPass):
    at = Point.OPTIMISER_LAST
    optional = False

    def gate(self, function: Function) -> bool:
        return "naked" not in function.attributes

    def run(self, function: Function, context: Context) -> None:
        edges = [(block, target) for block in function.blocks for target in dict.fromkeys(block.successors)]
        places = [Builder.at_start(function.entry), *filter(None, (place_on(*edge) for edge in edges))]

        module = function.module
        counters = module.private_data(f"[{len(places)} x i64]")
        for index, builder in enumerate(places):
            counter = module.address(counters, index)
            builder.store(builder.add(builder.load("i64", counter), 1), counter)
        function.attributes.discard("memory")

        row = module.private_data(ROW, [module.string(function.name), counters, len(places)])
        row.section, row.alignment = SECTION, 8
        module.keep(row)


def place_on(source: Block, target: Block) -> Builder | None:
    """Where code runs only if this edge is taken. An indirect branch or an exception may leave no such place."""
    if set(target.predecessors) == {source}:
        return Builder.at_start(target)
    branch = source.terminator
    if branch.opcode not in ("br", "switch"):
        return None
    if set(source.successors) == {target}:
        return Builder.at_end(source)

    between = source.function.append_block()
    between.move_after(source)
    for index, operand in enumerate(branch.operands):
        if operand is target:
            branch.set_operand(index, between)
    for phi in target.instructions:
        if not isinstance(phi, Phi):
            break
        value = next(value for value, block in phi.incoming if block is source)
        phi.remove_incoming(source)
        phi.add_incoming(value, between)
    return Builder.before(Builder.at_end(between).branch(target))
