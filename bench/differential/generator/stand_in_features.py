"""Constructs that go wrong if the declaration that stands in for a definition claims more or less than it does."""

from bench.differential.generator.draft import Draft, Function

NOINLINE = "__attribute__((noinline))"


def annotations(draft: Draft) -> None:
    """An annotation's strings live in `llvm.metadata`, and reach no object."""
    name = draft.name("annotated")
    tag = f'__attribute__((annotate("{name}"{draft.random.choice(("", ", 7"))})))'
    places = draft.random.sample(("field", "local", "variable", "function"), draft.random.randrange(1, 4))
    field, local, variable, function = (tag * (place in places) for place in ("field", "local", "variable", "function"))
    draft.module.append(f"struct {name}_type {{ unsigned first, second {field}; }};")
    draft.module.append(f"{draft.data_linkage()} struct {name}_type {name} {variable} = {{1, {draft.constant()}}};")
    for operator in ("+=", "^="):
        code = f"{{ unsigned y {local} = x; x += {name}.second {operator} y; }}"
        draft.offer(draft.function("marked", code, specifiers=f"{function} {draft.random.choice(('', NOINLINE))}"))


def leaf_that_calls_back(draft: Draft) -> None:
    """`leaf` means nothing on a function that the file defines, so its callers may well be recursive."""
    state, outer = draft.name("deepest"), draft.name("descend")
    relays = [draft.name("relay") for _ in range(draft.random.choice((1, 1, 2)))]
    draft.module.append(f"static unsigned {state};\nunsigned {outer}(unsigned);")
    draft.module += [f"__attribute__((leaf)) void {relay}(unsigned);" for relay in relays]
    for relay, following in zip(relays, [*relays[1:], outer], strict=True):
        draft.module.append(f"{NOINLINE} void {relay}(unsigned x) {{ if (x) {following}(x / 2u); }}")
    draft.module.append(f"{NOINLINE} unsigned {outer}(unsigned x) {{ {state} = x; {relays[0]}(x); return {state}; }}")
    draft.offer(Function(outer, 100))


def promises(draft: Draft) -> None:
    """True attributes, which callers in other shards act on."""
    name = draft.name("promised")
    draft.module.append(f"static unsigned {name}_cell[2] = {{{draft.constant()}, 2}};")
    attribute, result = draft.random.choice(
        (("const", f"x * {draft.constant()}u"), ("pure", f"{name}_cell[x & 1u]"), ("nothrow", f"{name}_cell[1] += x"))
    )
    convention = draft.random.choice(("", ", ms_abi", ", regcall")) if draft.setting.runs else ""
    head = f"{draft.linkage()} __attribute__((noinline, {attribute}{convention})) unsigned {name}(unsigned x)"
    draft.module.append(f"{head} {{ return {result}; }}")
    code = f"{{ unsigned before = {name}(x); {name}_cell[x & 1u] += 3u; x += before ^ {name}(x); }}"
    draft.offer(draft.function("trusting", code, steps=3))


def weak_identity(draft: Draft) -> None:
    """The other object makes a weak symbol an alias of its own, so two names may have one address."""
    weak, real = draft.name("fallback"), draft.name("chosen")
    if draft.random.random() < 0.6:
        draft.module.append(f"__attribute__((weak)) unsigned {weak} = {draft.constant()};\nextern unsigned {real};")
        draft.other.append(f'unsigned {real} = 5;\nextern unsigned {weak} __attribute__((alias("{real}")));')
        use = weak
    else:
        draft.module.append(f"__attribute__((weak)) unsigned {weak}(unsigned x) {{ return x; }}")
        draft.module.append(f"unsigned {real}(unsigned);")
        draft.other.append(f"unsigned {real}(unsigned x) {{ return ~x; }}")
        draft.other.append(f'unsigned {weak}(unsigned) __attribute__((alias("{real}")));')
        use = f"{weak}(x)"
    for code in draft.random.sample((f"x += {use};", f"x = x * 2u + (&{weak} == &{real});"), 2):
        draft.offer(draft.function("identity", code, specifiers=NOINLINE))


def address_in_data(draft: Draft) -> None:
    """A pointer in a library's data goes to the definition that the loader picks, though calls may stay local."""
    name, length = draft.name("handler"), draft.random.randrange(1, 4)
    definition = f"unsigned {name}(unsigned x) {{ return x ^ {draft.constant()}u; }}"
    draft.module.append(f"{definition}\nunsigned (*{name}_slots[{length}])(unsigned) = {{{name}}};")
    # The two definitions agree, so it does not matter which one a call reaches.
    draft.other.append(definition if draft.setting.shared else f"unsigned {name}(unsigned);")
    draft.other.append(f"extern unsigned (*{name}_slots[])(unsigned);")
    draft.define_in_other(f"{name}_matches", f"x + ({name}_slots[0] == {name})")
    draft.offer(draft.function("handle", f"x += {name}_slots[0](x) + {name}(x);"))


STAND_IN_FEATURES = (annotations, leaf_that_calls_back, promises, weak_identity, address_in_data)
