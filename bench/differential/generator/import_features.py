"""Constructs that go wrong if a body that is copied into another shard falls out of step with its owner."""

from bench.differential.generator.draft import Draft, Function

FORCED = "static inline __attribute__((always_inline))"


def forced_through_pointer(draft: Draft) -> None:
    """A call to an always_inline function appears only once a pointer folds, when its helper may be gone."""
    name = draft.name("late")
    draft.module.append(f"static unsigned {name}_helper(unsigned x) {{ return x * {draft.constant()}u + 3u; }}")
    _call_late(draft, name, "unsigned", f"{name}_helper(x)", "", "x")


def forced_with_reshaped_callee(draft: Draft) -> None:
    """As above, but the helper stays, and its owner may load its pointer argument in the callers."""
    name = draft.name("reach")
    path = "inner->" * draft.random.choice((0, 1, 1, 2))
    draft.module.append(f"""struct {name}_node {{ struct {name}_node *inner; unsigned value; }};
static __attribute__((noinline)) unsigned {name}_helper(struct {name}_node *x) {{ return x->{path}value; }}""")
    nodes = f"struct {name}_node last = {{&last, x}}, first = {{&last, {draft.constant()}}};"
    _call_late(draft, name, f"struct {name}_node *", f"{name}_helper(x)", nodes, "&first")


def flatten(draft: Draft) -> None:
    """`flatten` inlines even a weak function. Every other caller must reach the definition that the linker picks."""
    hook = draft.function("hook", specifiers="__attribute__((weak))")
    draft.other.append(f"unsigned {hook.name}(unsigned x) {{ return x + {draft.constant()}u; }}")
    # Nothing calls the flattened function, whose result would depend on what was inlined.
    draft.function("flat", f"x += {hook.name}(x);", specifiers="__attribute__((flatten))")
    draft.offer(hook)
    draft.offer(draft.function("unflattened", f"x ^= {hook.name}(x);", steps=hook.steps))


def constants_behind_constants(draft: Draft) -> None:
    """Folding a load from a constant table names a string or a static that the function did not name."""
    name = draft.name("entry")
    target = draft.function("listed", specifiers=draft.random.choice(("static", "static __attribute__((noinline))")))
    draft.module.append(f"""static unsigned {name}_count;
static const struct {name}_type {{ const char *text; unsigned *count; unsigned (*run)(unsigned); }} {name} =
  {{"text of {name}", &{name}_count, {target.name}}};
static const struct {name}_type *get_{name}(void) {{ return &{name}; }}""")
    uses = ("text[x % 8u]", "count[0]++", "run(x)")
    for use in draft.random.choices(uses, k=draft.random.randrange(2, 4)):
        draft.offer(draft.function("follow", f"x += get_{name}()->{use};", steps=target.steps + 1))


def folding_helper(draft: Draft) -> None:
    """A large helper shrinks to a line for a constant argument, which removes its call to a function of last resort."""
    name, count = draft.name("select"), draft.random.choice((6, 20, 40))
    draft.other.append(f"unsigned {name}_cells[{count + 1}];\nvoid {name}_impossible(void) {{}}")
    arms = " ".join(f"case {3 * arm}: return {name}_cells[{arm}] += x ^ {draft.constant()}u;" for arm in range(count))
    draft.module.append(f"""extern volatile unsigned {name}_cells[];
void {name}_impossible(void);
static inline unsigned {name}(unsigned which, unsigned x) {{
  switch (which) {{ {arms} }}
  {name}_impossible();
  return x;
}}""")
    # Build-time assertions rely on this, but only at the levels that inline for speed.
    if draft.has("-O2") or draft.has("-O3"):
        draft.vanishing.append(f"{name}_impossible")
    for arm in draft.random.sample(range(count), draft.random.randrange(2, 4)):
        code = f"x += {name}({3 * arm}, x);"
        draft.offer(draft.function("selecting", code, specifiers="__attribute__((noinline))"))


def _call_late(draft: Draft, name: str, parameter: str, body: str, setup: str, argument: str) -> None:
    """Offer a function that calls an always_inline one through a pointer that only inlining makes constant."""
    draft.module.append(f"""typedef unsigned (*{name}_pointer)({parameter});
{FORCED} unsigned {name}({parameter} x) {{ return {body}; }}""")
    if draft.random.random() < 0.5:
        linkage = draft.random.choice(("", "", "static"))
        draft.module.append(f"{linkage} {name}_pointer {name}_pick(int which) {{ return which ? {name} : 0; }}")
        call = f"{name}_pick(1)({argument})"
    else:
        draft.module.append(f"""static unsigned {name}_spare({parameter} x) {{ return 1; }}
static const {name}_pointer {name}_table[] = {{{name}_spare, {name}}};
static inline unsigned {name}_run(unsigned which, {parameter} x) {{ return {name}_table[which](x); }}
unsigned {name}_any(unsigned which, {parameter} x) {{ return {name}_run(which, x); }}""")
        call = f"{name}_run(1, {argument})"
    draft.module.append(f"unsigned {name}_user(unsigned x) {{ {setup} return {call}; }}")
    draft.offer(Function(f"{name}_user", 5))


IMPORT_FEATURES = (
    forced_through_pointer,
    forced_with_reshaped_callee,
    flatten,
    constants_behind_constants,
    folding_helper,
)
