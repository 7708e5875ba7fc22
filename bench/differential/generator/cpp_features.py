"""Constructs that only C++ programs have. Each adds one use of its construct to a draft."""

from bench.differential.generator.draft import Draft, Function


def exceptions(draft: Draft) -> None:
    """Throw through a frame with a destructor, and catch by value or by base class."""
    error = draft.name("Error")
    namespace = draft.random.choice(("namespace", "inline namespace errors"))
    _add(
        draft.module,
        f"""{namespace} {{
struct {error} {{ unsigned code; virtual ~{error}() {{}} }};
struct Worse{error} : {error} {{ explicit Worse{error}(unsigned x) {{ code = x; }} }};
struct Guard{error} {{ static inline unsigned left; ~Guard{error}() {{ left++; }} }};
}}""",
    )
    thrower = draft.function("thrower", f"if (x % 5u == 0) throw Worse{error}(x); if (x % 5u == 1) throw x;")
    middle = draft.function("guarded", f"Guard{error} guard; x += {thrower.name}(x);", steps=thrower.steps + 50)
    code = f"""try {{ x += {middle.name}(x); }}
  catch (const {error} &error) {{ x = error.code * 3u + Guard{error}::left; }}
  catch (unsigned value) {{ x = value + Guard{error}::left; }}"""
    draft.offer(draft.function("catcher", code, steps=middle.steps))


def inline_with_state(draft: Draft) -> None:
    """Both objects define the function and its guarded static; the program must end up with one of each."""
    name = draft.name("counter")
    hint = draft.random.choice(("", "__attribute__((noinline))"))
    _share(
        draft,
        f"{hint} inline unsigned {name}(unsigned x) {{ static unsigned total = opaque(3); return total += x; }}",
    )
    draft.offer(Function(name, 2))
    draft.define_in_other(f"other_{name}", f"{name}(x)")


def template(draft: Draft) -> None:
    name = draft.name("Tower")
    body, steps = draft.statements(2, budget=100)
    _add(
        draft.module,
        f"""template <unsigned N> struct {name} {{
  static inline unsigned calls = N;
  static unsigned climb(unsigned x) {{
    {body}
    if constexpr (N > 0) x += {name}<N - 1>::climb(x);
    return x + calls++;
  }}
}};
{draft.random.choice(("", f"template struct {name}<1>;"))}""",
    )
    draft.offer(Function(f"{name}<2>::climb", 3 * steps + 3))
    draft.variables.append(f"{name}<1>::calls")


def extern_template(draft: Draft) -> None:
    """The module sees the body as available_externally; only the other object defines it."""
    name = draft.name("Scale")
    _share(draft, f"template <class T> struct {name} {{ static T by(T x) {{ return x * {draft.constant()}u; }} }};")
    _add(draft.module, f"extern template struct {name}<unsigned>;")
    _add(draft.other, f"template struct {name}<unsigned>;")
    draft.offer(Function(f"{name}<unsigned>::by", 1))


def virtual_calls(draft: Draft) -> None:
    """Virtual tables, type information, thunks, and the aliases between variants of a constructor."""
    name = draft.name("Shape")
    body, steps = draft.statements(2)
    _share(
        draft,
        f"""struct {name} {{ virtual unsigned area(unsigned x) {{ return x + 1u; }} }};
struct Tagged{name} {{ unsigned tag = {draft.constant()}; virtual ~Tagged{name}() {{}} }};""",
    )
    _add(
        draft.module,
        f"""struct Solid{name} : Tagged{name}, {name} {{ Solid{name}(); unsigned area(unsigned x) override; }};
Solid{name}::Solid{name}() {{ tag++; }}
unsigned Solid{name}::area(unsigned x) {{
  {body}
  return x + tag;
}}""",
    )
    code = f"""Solid{name} solid; {name} flat; {name} *shape = x & 1u ? &solid : &flat;
  x += shape->area(x) + (dynamic_cast<Tagged{name} *>(shape) != nullptr);"""
    draft.offer(draft.function("virtual_call", code, steps=steps))
    draft.define_in_other(f"other_{name}", f"{name}().area(x)")


def dynamic_initialiser(draft: Draft) -> None:
    name = draft.name("initialised")
    storage = draft.random.choice(("inline", "static", "inline thread_local", "static thread_local"))
    _share(draft, f"{storage} unsigned {name} = opaque({draft.constant()});")
    _add(draft.module, f"static struct Scope{name} {{ ~Scope{name}() {{ note({draft.constant()}); }} }} scope_{name};")
    # Not offered to constructors, whose order against this initialiser is not promised.
    draft.roots.append(draft.function("read", f"x += {name}++;").name)


def instantiated_structors(draft: Draft) -> None:
    """The variants of an instantiated constructor or destructor share a group whose signature is a local symbol."""
    name = draft.name("Holder")
    virtual = draft.random.choice(("", "virtual"))
    _share(
        draft,
        f"""template <class T> struct {name} {{ {name}(T); {virtual} ~{name}(); T held; }};
template <class T> {name}<T>::{name}(T x) : held(opaque(x)) {{}}
template <class T> {name}<T>::~{name}() {{ opaque(held); }}
template struct {name}<unsigned>;""",
    )
    draft.offer(draft.function("hold", f"x += {name}<unsigned>(x).held;"))


def _add(unit: list[str], code: str) -> None:
    # The units are inside extern "C", which keeps the names of aliases and shared functions plain.
    unit.append(f'extern "C++" {{\n{code}\n}}')


def _share(draft: Draft, code: str) -> None:
    _add(draft.module, code)
    _add(draft.other, code)


CPP_FEATURES = (
    exceptions,
    inline_with_state,
    template,
    extern_template,
    virtual_calls,
    dynamic_initialiser,
    instantiated_structors,
)
