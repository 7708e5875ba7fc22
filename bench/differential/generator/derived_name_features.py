"""Constructs for which code generation makes up a name, or a call, that the IR does not show."""

from bench.differential.generator.draft import Draft

# What each routine does to one byte, and a statement that code generation turns into a call to it.
MEMORY_ROUTINES = {
    "memcpy": ("const char *from", "from[i]", "to[0] = to[1];"),
    "memset": ("int value", "value", "__builtin_memset(to, 7, sizeof *to);"),
}


def shared_static_thread_local(draft: Draft) -> None:
    """Emulated TLS names its control variable after the static, and the other object has a global of that name."""
    name = draft.name("depth")
    draft.module.append(f'static __thread unsigned {name} __asm__("{name}") = {draft.random.choice((0, 9))};')
    draft.other.append(f"__thread unsigned {name} = {draft.constant()};")
    draft.define_in_other(f"other_{name}", f"{name} += x")
    for operator in draft.random.sample(("+=", "^=", "-="), 2):
        draft.offer(draft.function("nest", f"x += {name} {operator} x;", specifiers="__attribute__((noinline))"))


def addresses_of_both_kinds(draft: Draft) -> None:
    """KCFI defines a symbol for the type of each function that is declared, not defined, and has its address taken."""
    name = draft.name("checked")
    draft.define_in_other(f"{name}_outside", f"x + {draft.constant()}u")
    inside = draft.function(name, specifiers=draft.random.choice(("", "static")))
    for target in (f"{name}_outside", inside.name, draft.random.choice((f"{name}_outside", inside.name))):
        code = f"{{ unsigned (*volatile pointer)(unsigned) = {target}; x += pointer(x); }}"
        draft.offer(draft.function("through", code, steps=inside.steps))


def redirected_library_call(draft: Draft) -> None:
    """Assembly renames a routine that only code generation calls. The other object counts the calls."""
    routine = draft.random.choice(sorted(MEMORY_ROUTINES))
    if not draft.first_use(routine):
        return
    parameter, byte, statement = MEMORY_ROUTINES[routine]
    name = draft.name("counted")
    block = f"struct {name}_block {{ char bytes[{draft.random.choice((2048, 5000))}]; }};"
    spelling = draft.random.choice((".set {}, {}", ".equ {}, {}", "{} = {}"))
    draft.module += [draft.assembly(spelling.format(routine, name)), block]
    # Or a full-LTO link would delete the copy, and turn the loop into a call to the routine itself.
    draft.other.append(f"""{block}
static __attribute__((used)) struct {name}_block {name}_blocks[2];
static volatile unsigned {name}_calls;
void *{name}(char *to, {parameter}, unsigned long size) {{
  {name}_calls = {name}_calls + 1;
  for (unsigned long i = 0; i < size; i++) ((volatile char *)to)[i] = {byte};
  return to;
}}""")
    for _ in range(draft.random.randrange(2, 4)):
        user = draft.name("fill")
        draft.module.append(f"void {user}(struct {name}_block *to) {{ {statement} }}")
        draft.other.append(f"void {user}(struct {name}_block *);")
        draft.define_in_other(f"count_{user}", f"{name}_calls = 0, {user}({name}_blocks), x + {name}_calls", 1000)


def own_runtime_routine(draft: Draft) -> None:
    """The module defines the routine that its own wide divisions call."""
    if not draft.setting.runs or not draft.first_use("__udivti3"):
        return
    linkage = draft.random.choice(("static", '__attribute__((visibility("hidden")))', "__attribute__((weak))"))
    head = f"{linkage} __attribute__((used)) unsigned __int128 __udivti3(unsigned __int128 a, unsigned __int128 b)"
    draft.module.append(f"""{head} __asm__("__udivti3");
{head} {{
  unsigned __int128 quotient = 0;
  for (int bit = 80; bit >= 0; bit--) if (a >> bit >= b) a -= b << bit, quotient |= (unsigned __int128)1 << bit;
  return quotient;
}}""")
    for _ in range(2):
        code = f"x += (unsigned)(((unsigned __int128)x << {draft.random.randrange(33, 48)}) / (opaque(x) | 1u));"
        draft.offer(draft.function("divide", code, steps=100))


def constant_pools(draft: Draft) -> None:
    """Each shard numbers the labels of its floating-point constants from 0."""
    for _ in range(3):
        code = f"x += (unsigned)((x & 255) * {draft.random.randrange(2, 999)}.25);"
        draft.offer(draft.function("scale", code, specifiers="__attribute__((noinline))"))


def static_library_function(draft: Draft) -> None:
    """Code generation calls `fmod` for a remainder, and reaches the file's own."""
    if not draft.setting.runs or not draft.first_use("fmod"):
        return
    table = draft.name("operation")
    draft.module.append(f"""static double own_fmod(double a, double b) __asm__("fmod");
static double own_fmod(double a, double b) {{ return a + b; }}
double (*{table})(double, double) = own_fmod;""")
    draft.ir.append(
        f"define double @{table}_rest(double %a) noinline {{\n  %r = frem double %a, 7.5\n  ret double %r\n}}"
    )
    draft.module.append(f"double {table}_rest(double);")
    draft.offer(draft.function("rest", f"x += (unsigned){table}_rest(opaque(x) & 255);"))


DERIVED_NAME_FEATURES = (
    constant_pools,
    static_library_function,
    shared_static_thread_local,
    addresses_of_both_kinds,
    redirected_library_call,
    own_runtime_routine,
)
