"""A generated program in the shape of a compiled forest: one root calls each of many large static trees once."""

import random

_FEATURES = 32
_MAIN = """int main(int count, char **words) {
  double row[%d], sum = 0;
  unsigned state = 1;
  for (long left = count > 1 ? atol(words[1]) : 100; left--;) {
    for (unsigned i = 0; i < sizeof row / sizeof *row; i++)
      row[i] = ((state = state * 1664525u + 1013904223u) >> 8) / 16777216.0;
    sum += forest(row);
  }
  printf("%%a\\n", sum);
}
"""


def tree_model(trees: int, depth: int) -> str:
    """C source. The program prints the sum of its predictions for as many rows as its argument says."""
    pick = random.Random(0)

    def node(levels: int) -> str:
        if not levels:
            return f"return {pick.uniform(-1, 1)!r};"
        test = f"row[{pick.randrange(_FEATURES)}] <= {pick.random()!r}"
        return f"if ({test}) {{ {node(levels - 1)} }} else {{ {node(levels - 1)} }}"

    lines = ["#include <stdio.h>", "#include <stdlib.h>"]
    lines += [f"static double tree{number}(const double *row) {{ {node(depth)} }}" for number in range(trees)]
    lines += ["__attribute__((noinline)) double forest(const double *row) {", "  double sum = 0;"]
    lines += [f"  sum += tree{number}(row);" for number in range(trees)]
    return "\n".join([*lines, "  return sum;", "}", _MAIN % _FEATURES])
