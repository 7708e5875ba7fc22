"""Builds a module with llvmlite, compiles it with parpm, and calls the result. Needs `pip install llvmlite`."""

import ctypes

from llvmlite import ir

import parpm

WORD = ir.IntType(64)


def add_sum_of_powers(module, power):
    """Define `sum_of_powers_<power>(n)`, the sum of i ** power for i from 1 to n."""
    function = ir.Function(module, ir.FunctionType(WORD, [WORD]), f"sum_of_powers_{power}")
    entry, loop, done = (function.append_basic_block(name) for name in ("entry", "loop", "done"))
    ir.IRBuilder(entry).branch(loop)

    builder = ir.IRBuilder(loop)
    index, total = builder.phi(WORD), builder.phi(WORD)
    term = WORD(1)
    for _ in range(power):
        term = builder.mul(term, index)
    next_index, next_total = builder.add(index, WORD(1)), builder.add(total, term)
    for phi, first, following in ((index, 1, next_index), (total, 0, next_total)):
        phi.add_incoming(WORD(first), entry)
        phi.add_incoming(following, loop)
    builder.cbranch(builder.icmp_signed("<", index, function.args[0]), loop, done)
    ir.IRBuilder(done).ret(next_total)


def main():
    module = ir.Module("powers")
    # llvmlite's default names an unknown machine. Without a triple, parpm compiles for this one.
    module.triple = ""
    for power in (1, 2, 3):
        add_sum_of_powers(module, power)

    result = parpm.compile(str(module).encode(), parpm.Options(level="3"))

    with result.load() as library:
        for function in module.functions:
            compiled = library[function.name]
            compiled.argtypes, compiled.restype = [ctypes.c_int64], ctypes.c_int64
            print(f"{function.name}(100) = {compiled(100)}")


if __name__ == "__main__":
    main()
