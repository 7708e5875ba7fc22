"""Constructs that go wrong if joining the shards' objects merges, rewrites or drops something."""

from bench.differential.generator.draft import Draft


def dead_code(draft: Draft) -> None:
    """If the linker can drop the function, nothing defines what it calls."""
    missing = draft.name("missing")
    draft.module.append(f"unsigned {missing}(unsigned);")
    draft.function("dead", f"x += {missing}(x);", specifiers="")
    # These tables have an entry for every function, which keeps the function alive.
    listed = draft.has("-fpatchable-function-entry=3,1") or draft.has("-fsanitize=kcfi")
    if draft.setting.shared or listed or not draft.has("--gc-sections", "-ffunction-sections"):
        draft.other.append(f"unsigned {missing}(unsigned x) {{ return x; }}")


def retained_beside_dead(draft: Draft) -> None:
    """A retained variable gets a section of its own, so that it keeps nothing else alive."""
    section = draft.name(".kept")
    for retained in draft.random.sample((True, True, False, False), 3):
        attributes = f'section("{section}")' + ", used, retain" * retained
        draft.module.append(f"unsigned {draft.name('kept')} __attribute__(({attributes})) = {draft.constant()};")
    draft.offer(draft.function("retained", specifiers=f"{draft.data_linkage()} __attribute__((used, retain))"))


def tentative_arrays(draft: Draft) -> None:
    """Common symbols with -fcommon, and on either side of the medium code model's threshold for large data."""
    for length in draft.random.sample((4, 100, 16384, 16385, 40000), 2):
        name = draft.name("tentative")
        alignment = draft.random.choice(("", "__attribute__((aligned(128)))"))
        draft.module.append(f"{draft.random.choice(('', '', 'static'))} unsigned {name}[{length}] {alignment};")
        draft.variables.append(f"{name}[x % {length}u]")
        draft.offer(draft.function("spread", f"x += {name}[x % {length}u]++;"))


def identical_functions(draft: Draft) -> None:
    """A linker may fold identical functions, unless the object says that their addresses matter."""
    name, factor = draft.name("twin"), draft.constant()
    for side in ("left", "right"):
        linkage = draft.random.choice(("static", "", '__attribute__((visibility("hidden")))'))
        draft.module.append(f"""{linkage} unsigned {name}_{side}(unsigned x) {{ return x * {factor}u; }}
__attribute__((noinline)) void {name}_get_{side}(void *volatile *to) {{ *to = (void *){name}_{side}; }}""")
    code = f"{{ void *volatile a, *volatile b; {name}_get_left(&a); {name}_get_right(&b); x += a == b; }}"
    draft.offer(draft.function("distinct", code, steps=3))


def mergeable_constants(draft: Draft) -> None:
    """Strings and numbers that several shards hold, reached at an offset."""
    text = draft.name("a common tail")
    for prefix in draft.random.sample(("", "", "L", "u"), 3):
        head = draft.random.choice(("", "with "))
        code = f'x += ({prefix}"{head}{text}" + {draft.random.randrange(6)})[x % 8u] + (unsigned)(x % 999u * 1.375);'
        draft.offer(draft.function("spell", code))


JOIN_FEATURES = (dead_code, retained_beside_dead, tentative_arrays, identical_functions, mergeable_constants)
