"""Constructs whose meaning is their order in the source."""

from bench.differential.generator.draft import Draft

LIBRARIES = ("m", "dl", "rt", "pthread", "util", "c")


def section_table(draft: Draft) -> None:
    section = draft.name("registry")
    _entries(draft, f'section("{section}"), ', draft.random.choice(("", "", "const")))
    draft.walk(section)


def pragma_table(draft: Draft) -> None:
    section = draft.name("gathered")
    kind, qualifier = draft.random.choice((("data", ""), ("data", ""), ("rodata", "const")))
    draft.module.append(f'#pragma clang section {kind}="{section}"')
    names = _define(draft, "", qualifier)
    draft.module.append(f'#pragma clang section {kind}=""')
    _read_some(draft, names)
    draft.walk(section)


def labelled_table(draft: Draft) -> None:
    """File-scope assembly comes before every variable, wherever it stands in the source."""
    section = draft.name("labelled")
    label = f"{section}_begin"
    binding = draft.random.choice(((), (f".globl {label}",)))
    head = draft.random.choice(((), (f".long {draft.constant()}",)))
    lines = (f'.pushsection {section},"aw"', ".balign 4", *binding, f"{label}:", *head, ".popsection")
    position = len(draft.module)
    _entries(draft, f'section("{section}"), ', "")
    draft.module.insert(draft.random.choice((position, len(draft.module))), draft.assembly(*lines))
    draft.walk(section, label)


def code_section(draft: Draft) -> None:
    section, by_pragma = draft.name("code"), draft.random.random() < 0.4
    attribute = "" if by_pragma else f'__attribute__((section("{section}")))'
    draft.module += [f'#pragma clang section text="{section}"'] if by_pragma else []
    functions = [
        draft.function("placed", specifiers=f"{draft.random.choice(('', '', 'static'))} {attribute}")
        for _ in range(draft.random.randrange(2, 5))
    ]
    draft.module += ['#pragma clang section text=""'] if by_pragma else []
    for function in functions:
        draft.offer(function)


def start_up_pointers(draft: Draft) -> None:
    """Pointers that the source puts in `.init_array` or `.fini_array`, among those that the compiler puts there."""
    section, kind = draft.random.choice(((".init_array", "constructor"),) * 2 + ((".fini_array", "destructor"),))
    suffix, priority = draft.random.choice((("", ""), ("", ""), (".300", "(300)")))
    for by_pointer in draft.random.sample((True, True, False, False), 3):
        name = draft.name("announce")
        attribute = "" if by_pointer else f"__attribute__(({kind}{priority}))"
        draft.module.append(f"static {attribute} void {name}(void) {{ note({draft.constant()}); }}")
        if by_pointer:
            placed = f'{draft.random.choice(("", "static"))} __attribute__((used, section("{section}{suffix}")))'
            draft.module.append(f"{placed} void (*{name}_pointer)(void) = {name};")
            if draft.random.random() < 0.5:
                draft.offer(draft.function("listed", f"x += {name}_pointer != 0;"))


def dependent_libraries(draft: Draft) -> None:
    for library in draft.random.sample(LIBRARIES, draft.random.randrange(2, 5)):
        draft.module.append(f'#pragma comment(lib, "{library}")')


def _entries(draft: Draft, placement: str, qualifier: str) -> None:
    _read_some(draft, _define(draft, placement, qualifier))


def _define(draft: Draft, placement: str, qualifier: str) -> list[str]:
    names = [draft.name("item") for _ in range(draft.random.randrange(2, 6))]
    for name in names:
        linkage = draft.random.choice(("static", "extern" if qualifier else ""))
        draft.module.append(
            f"{linkage} {qualifier} unsigned {name} __attribute__(({placement}used)) = {draft.constant()};"
        )
    return names


def _read_some(draft: Draft, names: list[str]) -> None:
    """Each reader draws its variable towards its own shard."""
    for name in draft.random.sample(names, draft.random.randrange(1, 3)):
        draft.offer(draft.function("reader", f"x += *(const volatile unsigned *)&{name};"))


ORDER_FEATURES = (section_table, pragma_table, labelled_table, code_section, start_up_pointers, dependent_libraries)
