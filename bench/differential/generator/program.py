"""Assemble a whole program from randomly chosen features."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from bench.differential.generator.assembly_features import ASSEMBLY_FEATURES
from bench.differential.generator.c_features import C_FEATURES, plain_function, variable
from bench.differential.generator.cpp_features import CPP_FEATURES
from bench.differential.generator.derived_name_features import DERIVED_NAME_FEATURES
from bench.differential.generator.draft import Draft, Setting
from bench.differential.generator.import_features import IMPORT_FEATURES
from bench.differential.generator.ir_features import IR_FEATURES
from bench.differential.generator.join_features import JOIN_FEATURES
from bench.differential.generator.order_features import ORDER_FEATURES
from bench.differential.generator.stand_in_features import STAND_IN_FEATURES
from bench.differential.generator.summary_features import SUMMARY_FEATURES

Feature = Callable[[Draft], None]

# Each aims at one way in which a shard can come to differ from the whole module.
BOUNDARY_FEATURES = (
    *STAND_IN_FEATURES,
    *IMPORT_FEATURES,
    *DERIVED_NAME_FEATURES,
    *ASSEMBLY_FEATURES,
    *ORDER_FEATURES,
    *JOIN_FEATURES,
    *SUMMARY_FEATURES,
)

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
    versions: str = ""  # the linker's version script
    vanishing: tuple[str, ...] = ()  # symbols whose every use the optimiser can remove


def generate(seed: int, setting: Setting, features: Sequence[Feature] | None = None) -> Sources:
    """Return a program that prints numbers and exits with 0. By default the seed also picks the features."""
    draft = Draft(random.Random(f"program {seed}"), setting)
    draft.module.append(MODULE_START)
    draft.other.append(OTHER_START)
    if draft.has("-fsanitize=memtag-globals"):
        # The list of tagged variables then exists whichever statics survive.
        draft.module.append("unsigned always_tagged = 1;")
    for feature in features or _choose_features(draft):
        feature(draft)
    draft.module.append(_entry(draft))
    return Sources(
        _unit(draft.module, setting.cpp),
        f"{_unit(draft.other, setting.cpp)}{MAIN}\n",
        "\n".join(draft.ir),
        "\n".join(draft.versions),
        tuple(draft.vanishing),
    )


def _choose_features(draft: Draft) -> list[Feature]:
    choose = draft.random.choices
    languages = [*IR_FEATURES, *(CPP_FEATURES * 3 if draft.setting.cpp else ())]
    if draft.setting.tiny:
        # Other code would pull the few functions of a construct into shards where its fault cannot show.
        pool = [*BOUNDARY_FEATURES * 2, *IMPORT_FEATURES * 3, *C_FEATURES, *languages]
        return [*choose(pool, k=draft.random.choice((1, 1, 2))), plain_function]
    features: list[Feature] = [*choose(C_FEATURES, k=draft.random.randrange(1, 4))]
    features += choose(BOUNDARY_FEATURES, k=draft.random.randrange(1, 4))
    if draft.setting.cpp:
        features += choose(CPP_FEATURES, k=draft.random.randrange(1, 3))
    if draft.random.random() < 0.2:
        features += choose(IR_FEATURES, k=2)
    draft.random.shuffle(features)
    return [variable, *features, plain_function]


def _entry(draft: Draft) -> str:
    callees = [*(function.name for function in draft.functions), *draft.roots]
    draft.random.shuffle(callees)
    calls = "".join(f"  note(x += {name}(x));\n" for name in callees)
    if not draft.setting.tiny:
        calls = f"  for (volatile int round = 0; round < 3; round = round + 1) {{\n{calls}  }}\n"
    dump = "".join(f"  note({name});\n" for name in draft.variables)
    return f"void entry(unsigned x) {{\n{calls}{dump}}}"


def _unit(parts: list[str], cpp: bool) -> str:
    text = "\n".join(parts) + "\n"
    return f'extern "C" {{\n{text}}}\n' if cpp else text
