"""Assemble a whole program from randomly chosen features."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from bench.generator.c_features import C_FEATURES, plain_function, variable
from bench.generator.cpp_features import CPP_FEATURES
from bench.generator.draft import Draft
from bench.generator.ir_features import IR_FEATURES

Feature = Callable[[Draft], None]

# No headers: parsing them would cost more than the rest of the compile.
MODULE_START = """void note(unsigned);
unsigned opaque(unsigned);
static int same(const void *a, const void *b) { return a == b; }"""

OTHER_START = """int printf(const char *, ...);
int pthread_create(unsigned long *, const void *, void *(*)(void *), void *);
int pthread_join(unsigned long, void **);
void entry(unsigned);
void note(unsigned x) { printf("%u\\n", x); }
unsigned opaque(unsigned x) { return x * 3u; }
static void *in_thread(void *unused) { entry(2); return unused; }"""

# The second thread sees fresh thread-local variables. It runs alone, so nothing races.
MAIN = """int main(void) {
  unsigned long thread;
  entry(1);
  if (pthread_create(&thread, 0, in_thread, 0) || pthread_join(thread, 0)) return 1;
  entry(3);
  return 0;
}"""


@dataclass(frozen=True)
class Sources:
    module: str  # C or C++ that goes through parpm
    other: str = ""  # the same language, compiled by clang alone
    ir: str = ""  # linked into the module before parpm sees it


def generate(
    seed: int, *, cpp: bool, shared: bool, interposable: bool, features: Sequence[Feature] | None = None
) -> Sources:
    """Return a program that prints numbers and exits with 0. By default the seed also picks the features."""
    draft = Draft(random.Random(f"program {seed}"), cpp, shared, interposable)
    draft.module.append(MODULE_START)
    draft.other.append(OTHER_START)
    for feature in features or _choose_features(draft):
        feature(draft)
    callees = [*(function.name for function in draft.functions), *draft.roots]
    draft.random.shuffle(callees)
    calls = "".join(f"    note(x += {name}(x));\n" for name in callees)
    dump = "".join(f"  note({name});\n" for name in draft.variables)
    draft.module.append(
        f"void entry(unsigned x) {{\n  for (int round = 0; round < 3; round++) {{\n{calls}  }}\n{dump}}}"
    )
    return Sources(_unit(draft.module, cpp), f"{_unit(draft.other, cpp)}{MAIN}\n", "\n".join(draft.ir))


def _choose_features(draft: Draft) -> list[Feature]:
    choose = draft.random.choices
    features: list[Feature] = [*choose(C_FEATURES, k=draft.random.randrange(3, 7)), plain_function]
    if draft.cpp:
        features += choose(CPP_FEATURES, k=2)
    if draft.random.random() < 0.25:
        features += choose(IR_FEATURES, k=2)
    draft.random.shuffle(features)
    return [variable, *features, plain_function]


def _unit(parts: list[str], cpp: bool) -> str:
    text = "\n".join(parts) + "\n"
    return f'extern "C" {{\n{text}}}\n' if cpp else text
