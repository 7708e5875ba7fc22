"""Generated C programs that are large enough to split and quick to compile."""

import random


def function_source(index, seed):
    """A function with a loop, a string, a shared counter and calls to earlier functions."""
    pick = random.Random(f"{seed}.{index}")
    callees = [pick.randrange(index) for _ in range(min(index, 2))]
    calls = "".join(f"  if (depth > 0) x ^= f{callee}(x + {callee}, depth - 1);\n" for callee in callees)
    steps = "".join(
        f"    x = (x << {pick.randint(1, 7)} | x >> 25) + table[x % 8] * {pick.randint(3, 999)}u;\n"
        for _ in range(pick.randint(1, 8))
    )
    return (
        f"{'static ' if index % 3 else ''}unsigned f{index}(unsigned x, int depth) {{\n"
        f"  for (unsigned i = 0; i < (x & 3); i++) {{\n{steps}  }}\n{calls}"
        f'  if (x == {pick.randint(1, 10**6)}) puts("rare case in f{index}");\n'
        "  return x + ++counter;\n}\n"
    )


def program(functions):
    """The source of a program that prints a checksum. `functions` maps names to their sources."""
    prelude = (
        "#include <stdio.h>\nstatic unsigned counter;\nstatic const unsigned table[8] = {2, 3, 5, 7, 11, 13, 17, 19};\n"
    )
    entries = f"unsigned (*entries[])(unsigned, int) = {{{', '.join(functions)}}};\n"
    main = (
        "int main(void) {\n  unsigned sum = 0;\n"
        "  for (unsigned i = 0; i < sizeof entries / sizeof *entries; i++) sum += entries[i](sum + i, 3);\n"
        '  printf("%u %u\\n", sum, counter);\n}\n'
    )
    return prelude + "".join(functions.values()) + entries + main


def many_functions(count, seed=0):
    return program({f"f{index}": function_source(index, seed) for index in range(count)})
