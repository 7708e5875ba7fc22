"""Constructs that C and C++ programs share. Each adds one use of its construct to a draft."""

from bench.differential.generator.draft import Draft, Function

# The optimiser knows these by name, but must not take a static for one: signature, body, and a call.
LIBRARY_NAMESAKES = {
    "atoi": ("int atoi(const char *text)", "return text[0] + {k};", 'atoi("12")'),
    "atol": ("long atol(const char *text)", "return text[1] * {k};", 'atol("345")'),
    "isdigit": ("int isdigit(int c)", "return c + {k};", "isdigit(x & 127)"),
    "toascii": ("int toascii(int c)", "return c * {k};", "toascii(x & 255)"),
    "ffs": ("int ffs(int bits)", "return bits ^ {k};", "ffs(x & 255)"),
    "getchar": ("int getchar(void)", "static int calls; return calls ^= {k};", "getchar()"),
}


def plain_function(draft: Draft) -> None:
    draft.offer(draft.function("plain"))


def variable(draft: Draft) -> None:
    name = draft.name("variable")
    alignment = draft.random.choice(("", "", "__attribute__((aligned(64)))"))
    value = draft.random.choice((0, draft.constant()))
    draft.module.append(f"{draft.data_linkage()} {alignment} unsigned {name} = {value};")
    draft.variables.append(name)


def common_variable(draft: Draft) -> None:
    name = draft.name("common")
    definition = f"__attribute__(({'weak' if draft.setting.cpp else 'common'})) unsigned {name};"
    draft.module.append(definition)
    draft.other.append(definition)
    draft.define_in_other(f"bump_{name}", f"{name} += x")
    draft.variables.append(name)


def vector_loop(draft: Draft) -> None:
    """The vectoriser raises the alignment of the arrays that it works on."""
    name, length = draft.name("array"), draft.random.choice((16, 37, 64))
    draft.module.append(f"{draft.data_linkage()} unsigned {name}[{length}] __attribute__((aligned(4))) = {{1}};")
    draft.variables.append(f"{name}[x % {length}u]")
    for statement in (f"{name}[i] += x ^ i;", f"x += {name}[i];"):
        draft.offer(draft.function("sweep", f"for (unsigned i = 0; i < {length}; i++) {statement}", steps=length))


def constant_data(draft: Draft) -> None:
    table, names = draft.name("table"), draft.name("names")
    values = ", ".join(str(draft.constant()) for _ in range(5))
    linkage = draft.random.choice(("static", "extern", "extern __attribute__((weak))"))
    draft.module.append(f"{linkage} const unsigned {table}[5] = {{{values}}};")
    draft.module.append(f'static const char *const {names}[] = {{"shard", "hard", "{names}"}};')
    draft.module.append(f"static __attribute__((noinline)) const void *address_of_{table}(void) {{ return {table}; }}")
    draft.offer(draft.function("look_up", f"x += {table}[x % 5u] + {names}[x % 3u][x % 4u];"))
    draft.offer(draft.function("identify", f"x += {table}[2] + (address_of_{table}() == {table});"))


def function_table(draft: Draft) -> None:
    name, targets = draft.name("dispatch"), [draft.function("target") for _ in range(3)]
    constness = draft.random.choice(("const", ""))
    entries = ", ".join(target.name for target in targets)
    draft.module.append(f"static unsigned (*{constness} {name}[])(unsigned) = {{{entries}}};")
    code = f"x += {name}[x % 3u](x); x += {name}[x % 3u] == {targets[0].name};"
    draft.offer(draft.function("indirect", code, steps=max(target.steps for target in targets)))


def function_alias(draft: Draft) -> None:
    target = draft.function("aliased", specifiers=draft.random.choice(("static", "", "__attribute__((noinline))")))
    alias = draft.name("alias")
    draft.module.append(f'{draft.data_linkage()} unsigned {alias}(unsigned) __attribute__((alias("{target.name}")));')
    draft.offer(target)
    draft.offer(Function(alias, target.steps))
    draft.offer(draft.function("compare", f"x += same((void *){alias}, (void *){target.name});"))


def variable_alias(draft: Draft) -> None:
    target, alias = draft.name("aliased"), draft.name("alias")
    linkage = draft.random.choice(("static", "", '__attribute__((visibility("hidden")))'))
    draft.module.append(f'{linkage} unsigned {target} __asm__("{target}") = {draft.constant()};')
    attribute = draft.random.choice(("", "weak, ", 'visibility("hidden"), '))
    draft.module.append(f'extern unsigned {alias} __attribute__(({attribute}alias("{target}")));')
    draft.variables += [target, alias]
    first, second = draft.random.sample((target, alias), 2)
    code = f"{first} = x; {second} += 3u; x = x * 7u + {first} + same(&{first}, &{second});"
    draft.offer(draft.function("both_names", code))


def indirect_function(draft: Draft) -> None:
    target, name = draft.function("resolved", specifiers="static"), draft.name("ifunc")
    draft.module.append(f"""static void *resolve_{name}(void) __asm__("resolve_{name}");
static void *resolve_{name}(void) {{ return (void *){target.name}; }}
{draft.random.choice(("static", ""))} unsigned {name}(unsigned) __attribute__((ifunc("resolve_{name}")));""")
    draft.offer(Function(name, target.steps))


def overridden(draft: Draft) -> None:
    """The linker or loader picks the other definition, so nothing may be learnt from this one."""
    specifiers = "" if draft.has("-fsemantic-interposition") else "__attribute__((weak))"
    function, value = draft.function("overridden", specifiers=specifiers), draft.name("overridden")
    draft.module.append(f"{specifiers} unsigned {value} = {draft.constant()};")
    draft.other.append(f"unsigned {value} = {draft.constant()};")
    draft.other.append(f"unsigned {function.name}(unsigned x) {{ return x * {draft.constant()}u + {value}++; }}")
    draft.offer(function)
    draft.variables.append(value)


def weak_reference(draft: Draft) -> None:
    name = draft.name("optional")
    draft.module.append(f"extern unsigned {name}(unsigned) __attribute__((weak));")
    if draft.random.random() < 0.5:
        draft.other.append(f"unsigned {name}(unsigned x) {{ return x + {draft.constant()}u; }}")
    draft.offer(draft.function("probe", f"x += {name} ? {name}(x) : 1u;"))


def name_collision(draft: Draft) -> None:
    """The other object has a global with the name of one of the module's statics."""
    function = draft.function("collides", specifiers="static __attribute__((noinline))")
    draft.other.append(f"unsigned {function.name}(unsigned x) {{ return ~x; }}")
    draft.define_in_other(f"other_{function.name}", f"{function.name}(x)")
    draft.offer(function)
    draft.offer(draft.function("caller", f"x += {function.name}(x);", steps=function.steps))


def callback(draft: Draft) -> None:
    """The other object calls back in, which changes statics behind what looks like an opaque call."""
    draft.call_from_other(draft.function("called_back", specifiers=""))


def thread_local(draft: Draft) -> None:
    name = draft.name("per_thread")
    models = ["global-dynamic", "initial-exec", *([] if draft.setting.shared else ["local-exec"])]
    model = draft.random.choice(["", *(f'__attribute__((tls_model("{model}")))' for model in models)])
    value = draft.random.choice((0, draft.constant()))
    draft.module.append(f"{draft.data_linkage()} __thread unsigned {name} {model} = {value};")
    draft.variables.append(name)
    draft.offer(draft.function("count", f"x += {name}++;"))


def constructor(draft: Draft) -> None:
    kind = draft.random.choice(("constructor", "constructor", "destructor"))
    priority = draft.random.choice(("", "", "(200)", "(300)"))
    function = draft.function("at_edge")
    # The call to `note` stops LLVM from running this at compile time, which may reorder equal priorities.
    call = f"note({function.name}({draft.constant()}));"
    draft.module.append(f"static __attribute__(({kind}{priority})) void {draft.name(kind)}(void) {{ {call} }}")


def evaluated_constructor(draft: Draft) -> None:
    name = draft.name("preset")
    draft.module.append(f"""static unsigned {name};
static __attribute__((constructor(101))) void set_{name}(void) {{ {name} = {draft.constant()}; }}""")
    draft.variables.append(name)


def block_addresses(draft: Draft) -> None:
    if draft.has("-mretpoline"):
        return  # it turns the addresses of blocks into small numbers
    jump = draft.random.choice(
        (
            "static void *const labels[] = {&&one, &&two}; goto *labels[x & 1u];",
            "static const int offsets[] = {0, (int)((char *)&&two - (char *)&&one)};"
            " goto *((char *)&&one + offsets[x & 1u]);",
            "static void *resume; if (resume) goto *resume; resume = x & 1u ? &&one : &&two;",
        )
    )
    code = f"{jump}\n  one: x = x * 3u + 1u;\n  two: x ^= {draft.constant()}u;"
    draft.offer(draft.function("jump", code))


def always_inline(draft: Draft) -> None:
    draft.offer(draft.function("forced", specifiers="static inline __attribute__((always_inline))"))


def library_namesake(draft: Draft) -> None:
    name = draft.random.choice(sorted(LIBRARY_NAMESAKES))
    signature, body, call = LIBRARY_NAMESAKES[name]
    if draft.first_use(name):
        draft.module.append(f'static __attribute__((noinline)) {signature} __asm__("{name}");')
        draft.module.append(f"static {signature} {{ {body.format(k=draft.random.randrange(2, 99))} }}")
    for _ in range(2):
        draft.offer(draft.function("namesake", f"x += (unsigned){call};"))


def recursion(draft: Draft) -> None:
    """A cycle of one to four functions."""
    names = [draft.name("cycle") for _ in range(draft.random.randrange(1, 5))]
    heads = [f"{draft.linkage()} unsigned {name}(unsigned x, unsigned depth)" for name in names]
    draft.module += [f"{head};" for head in heads]
    most_steps = 0
    for head, following in zip(heads, [*names[1:], names[0]], strict=True):
        body, steps = draft.statements(2, budget=100)
        most_steps = max(most_steps, steps)
        tail = draft.random.choice(("", " * 3u + x"))
        draft.module.append(f"{head} {{\n  {body}\n  return depth ? {following}(x, depth - 1){tail} : x;\n}}")
    draft.offer(draft.function("enter", f"x += {draft.random.choice(names)}(x, x % 8u);", steps=8 * most_steps))


def changing_signature(draft: Draft) -> None:
    """Interprocedural passes drop the unused argument, promote the pointer, and switch the convention."""
    name = draft.name("reshaped")
    body, steps = draft.statements(2)
    rest = "" if draft.has("-fsplit-stack") else draft.random.choice(("", "", ", ..."))
    draft.module.append(f"""struct {name}_wide {{ unsigned part[6]; }};
static __attribute__((noinline)) struct {name}_wide {name}(unsigned dead, const unsigned *in, unsigned fixed{rest}) {{
  unsigned x = *in + fixed;
  {body}
  struct {name}_wide result = {{{{x, fixed}}}};
  return result;
}}""")
    for part in range(2):
        code = f"{{ unsigned copy = x; x += {name}(x * 9u, &copy, 7u).part[{part}]; }}"
        draft.offer(draft.function("reshaping", code, steps=steps))


C_FEATURES = (
    plain_function,
    variable,
    common_variable,
    vector_loop,
    constant_data,
    function_table,
    function_alias,
    variable_alias,
    indirect_function,
    overridden,
    weak_reference,
    name_collision,
    callback,
    thread_local,
    constructor,
    evaluated_constructor,
    block_addresses,
    always_inline,
    library_namesake,
    recursion,
    changing_signature,
)
