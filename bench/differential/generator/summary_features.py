"""Constructs that IPA on summaries draws conclusions from, each sometimes with the one use that forbids them."""

from bench.differential.generator.draft import Draft, Function

NOINLINE = "__attribute__((noinline))"


def unwritten_static(draft: Draft) -> None:
    name, value = draft.name("setting"), draft.constant()
    draft.module.append(f"static struct {{ unsigned first, second; }} {name} = {{1, {value}u}};")
    writes = [
        "",
        "",
        f"{name}.second += x;",
        f"{{ unsigned *volatile place = &{name}.second; *place ^= x; }}",
        f"__atomic_fetch_add(&{name}.second, x, __ATOMIC_RELAXED);",
        f"__builtin_memcpy(&{name}, &x, x % 2u * 4u);",
        *([draft.assembly("incl %0", operands=f': "+m"({name}.second)')] if draft.setting.runs else []),
    ]
    if write := draft.random.choice(writes):
        draft.offer(draft.function("writing", write, specifiers=NOINLINE))
    check = _assertion(draft, f"{name}.second != {value}u", vanishes=not write)
    for _ in range(2):
        draft.offer(draft.function("reading", f"x += {name}.first + {name}.second; {check}", specifiers=NOINLINE))


def constant_argument(draft: Draft) -> None:
    name, pick = draft.name("moded"), draft.random.choice
    kind, modes = pick((("unsigned", ("7u", "4000000000u")), ("signed char", ("-3", "5")), ("bool", ("1", "0"))))
    kind = "_Bool" if kind == "bool" and not draft.setting.cpp else kind
    other_use = pick(("", "", "", "number", "variable", "pointer", "alias", "forwarded"))
    check = _assertion(draft, f"mode != {modes[0]}", vanishes=not other_use)
    head = f"unsigned {name}(unsigned x, {kind} mode)"
    draft.module.append(
        f'static {head} __asm__("{name}");\nstatic {NOINLINE} {head} {{ {check} return x * 5u + mode; }}'
    )
    draft.module.append(
        f"static {NOINLINE} unsigned {name}_on({kind} mode, unsigned x) {{ return {name}(x, mode) + 1u; }}"
    )
    if other_use == "alias":
        draft.module.append(f'unsigned {name}_alias(unsigned, {kind}) __attribute__((alias("{name}")));')
    calls = [f"x += {name}(x, {modes[0]});", f"x += {name}_on({modes[0]}, x);"]
    calls += {
        "number": [f"x += {name}(x, {modes[1]});"],
        "variable": [f"x += {name}(x, ({kind})(x & 1u));"],
        "pointer": [f"{{ unsigned (*volatile call)(unsigned, {kind}) = {name}; x += call(x, {modes[1]}); }}"],
        "alias": [f"x += {name}_alias(x, {modes[1]});"],
        "forwarded": [f"x += {name}_on({modes[1]}, x);"],
    }.get(other_use, [])
    for call in calls:
        draft.offer(draft.function("passing", call, steps=2, specifiers=NOINLINE))


def constant_address(draft: Draft) -> None:
    name, pick = draft.name("aimed"), draft.random.choice
    draft.module.append(f"""{draft.data_linkage()} struct {name}_type {{ unsigned cells[6]; }} {name}_a = {{{{1}}}};
static struct {name}_type {name}_b = {{{{{draft.constant()}}}}};
static {NOINLINE} unsigned {name}(struct {name}_type *at, struct {name}_type copy, unsigned x) {{
  return (at ? at->cells[0] += x : 7u) + (*(volatile unsigned *)copy.cells += x);
}}""")
    usual = pick((f"&{name}_a", f"&{name}_b", "0"))
    for place in (usual, usual, pick((usual, usual, f"&{name}_a", "0"))):
        draft.offer(draft.function("aiming", f"x += {name}({place}, {name}_b, x);", steps=2, specifiers=NOINLINE))


def constant_result(draft: Draft) -> None:
    name, value = draft.name("status"), draft.constant()
    linkage = draft.random.choice(("static", "static", "", "__attribute__((weak))", "static __attribute__((optnone))"))
    draft.module.append(f"{linkage} {NOINLINE} unsigned {name}(unsigned x) {{ note(x); return {value}u; }}")
    if "weak" in linkage:
        draft.other.append(f"unsigned {name}(unsigned x) {{ return x; }}")
    check = _assertion(draft, f"got != {value}u", vanishes=linkage == "static")
    for _ in range(2):
        draft.offer(draft.function("asking", f"{{ unsigned got = {name}(x); {check} x += got; }}", specifiers=NOINLINE))


def foldable_constructors(draft: Draft) -> None:
    """Each reads what the one before has written, so none may run at compile time ahead of another."""
    name = draft.name("built")
    draft.module.append(f"{draft.random.choice(('static', ''))} unsigned {name} = 1;")
    for number in range(draft.random.randrange(1, 4)):
        step = draft.random.choice((f"{draft.constant()}u", f"{draft.constant()}u", "opaque(2)"))
        draft.module.append(f"""static {NOINLINE} unsigned {name}_step{number}(unsigned x) {{ return x * 3u + {step}; }}
__attribute__((constructor({200 + number}))) static void {name}_{number}(void) {{
  {name} = {name}_step{number}({name});
}}""")
    draft.module.append(f"{NOINLINE} unsigned {name}_read(unsigned x) {{ return x + {name}; }}")
    draft.offer(Function(f"{name}_read", 1))


def _assertion(draft: Draft, condition: str, *, vanishes: bool) -> str:
    """A call that must not be left in the object if clang can tell that the condition is false."""
    name = draft.name("failed")
    draft.module.append(f"void {name}(void);")
    draft.other.append(f"void {name}(void) {{ note(99); }}")
    if vanishes:
        draft.vanishing.append(name)
    return f"if ({condition}) {name}();"


SUMMARY_FEATURES = (unwritten_static, constant_argument, constant_address, constant_result, foldable_constructors)
