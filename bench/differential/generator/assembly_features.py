"""Assembly in one place that changes the whole object."""

from bench.differential.generator.draft import Draft, Function

# A statement in such a function is emitted exactly once, whatever the inliner does.
ONCE = "__attribute__((noinline, used))"


def exported_static(draft: Draft) -> None:
    function = draft.function("exported", specifiers=f"static {ONCE}")
    directives = draft.random.choice(((".globl",), (".global",), (".weak",), (".globl", ".hidden")))
    _state(draft, *(f"{directive} {function.name}" for directive in directives))
    for _ in range(2):
        draft.offer(draft.function("inside", f"x += {function.name}(x);", steps=function.steps))
    if ".hidden" not in directives:
        draft.call_from_other(function)


def weakened_reference(draft: Draft) -> None:
    """Only assembly says that a symbol is weak, or hidden."""
    name = draft.name("absent")
    draft.module.append(f"unsigned {name}(unsigned);\nstatic volatile unsigned {name}_wanted;")
    if draft.random.random() < 0.3 and not draft.setting.shared:
        draft.other.append(f"unsigned {name}(unsigned x) {{ return x; }}")
        _state(draft, f".hidden {name}")
    else:
        _state(draft, f".weak {name}")
    for _ in range(2):
        draft.offer(draft.function("guarded", f"if ({name}_wanted) x += {name}(x);", specifiers=ONCE))


def restyled_definition(draft: Draft) -> None:
    """Assembly changes the visibility of a function that C defines, or gives it a second name."""
    function = draft.function("restyled", specifiers=ONCE)
    alias = f"{function.name}_too"
    second_name = (f".globl {alias}", f".set {alias}, {function.name}")
    _state(draft, *draft.random.choice(((f".hidden {function.name}",), (f".protected {function.name}",), second_name)))
    draft.offer(function)
    draft.offer(draft.function("restyling", f"x += {function.name}(x);", steps=function.steps))


def notes(draft: Draft) -> None:
    kind = draft.random.choice(("property", "stack", "vendor"))
    if kind == "stack":
        lines = ['.pushsection .note.GNU-stack,"x",@progbits']
    elif kind == "property" and draft.setting.runs:
        # GNU_PROPERTY_X86_ISA_1_NEEDED, with the baseline that every machine has.
        lines = ['.pushsection .note.gnu.property,"a",@note', ".balign 8", ".long 4, 16, 5", '.asciz "GNU"']
        lines.append(".long 0xc0008002, 4, 1, 0")
    else:
        lines = ['.pushsection .note.vendor,"a",@note', ".balign 4", ".long 4, 4, 1", '.asciz "ACM"']
        lines.append(f".long {draft.constant()}")
    _state(draft, *lines, ".popsection")


def numbered_records(draft: Draft) -> None:
    """Each statement adds a word to a table, under a name that `%=` makes unique."""
    section = draft.name("records")
    label, plain = f"{section}_uid%=", f'.pushsection {section},"aw",@progbits'
    opening = draft.random.choice(
        (
            (plain,),
            (plain, f"{label}:"),
            (plain, f".L{label}:"),
            (plain, f".globl {label}", f"{label}:"),
            (f'.pushsection {section},"awGR",@progbits,{label},comdat',),
        )
    )
    for _ in range(draft.random.randrange(2, 5)):
        code = draft.assembly(*opening, f".long {draft.constant()}", ".popsection", operands="::")
        draft.offer(draft.function("record", code, specifiers=ONCE))
    draft.walk(section)


def symbol_versions(draft: Draft) -> None:
    name = draft.name("versioned")
    old, new = (draft.function(name, specifiers="__attribute__((noinline))") for _ in range(2))
    first, second = f"OLD_{name}", f"NEW_{name}"
    draft.versions.append(f"{first} {{}};\n{second} {{}} {first};")
    suffix = draft.random.choice(("", ", remove"))
    default = draft.random.choice((f"@@{second}", f"@@{second}, remove", f"@@@{second}"))
    lines = (f".symver {old.name}, {name}@{first}{suffix}", f".symver {new.name}, {name}{default}")
    draft.module.append(draft.assembly(*lines))
    for function in (old, new, new):
        draft.offer(draft.function("versions", f"x += {function.name}(x);", steps=function.steps))
    draft.call_from_other(Function(name, new.steps))


def assembler_state(draft: Draft) -> None:
    """File-scope assembly defines a constant or a macro that functions use."""
    if not draft.setting.runs:
        return
    name, value = draft.name("known"), draft.constant()
    definition, use = draft.random.choice(
        (
            ((f".set {name}, {value}",), f"addl ${name}, %0"),
            ((f".L{name} = {value}",), f"xorl $.L{name}, %0"),
            ((f".macro {name} to", f"addl ${value}, \\\\to", ".endm"), f"{name} %0"),
        )
    )
    draft.module.append(draft.assembly(*definition))
    for _ in range(2):
        draft.offer(draft.function("assembled", draft.assembly(use, operands=': "+r"(x) :: "cc"')))


def assembly_function(draft: Draft) -> None:
    """Assembly defines a function, perhaps a local one, that goes on to a static."""
    if not draft.setting.runs:
        return
    name, target = draft.name("written"), draft.function("reached", specifiers=f"static {ONCE}")
    binding = draft.random.choice(((), (f".globl {name}",), (f".weak {name}",)))
    body = (f".type {name}, @function", f"{name}:", f"addl ${draft.constant()}, %edi", f"jmp {target.name}")
    draft.module.append(draft.assembly(".pushsection .text", *binding, *body, ".popsection"))
    draft.module.append(f"unsigned {name}(unsigned);")
    for _ in range(2):
        draft.offer(draft.function("calling", f"x += {name}(x);", steps=target.steps))


def _state(draft: Draft, *lines: str) -> None:
    """Put directives at file scope or in a function of their own: their effect is the same."""
    if draft.random.random() < 0.5:
        draft.module.append(draft.assembly(*lines))
    else:
        draft.offer(draft.function("stating", draft.assembly(*lines), specifiers=ONCE))


ASSEMBLY_FEATURES = (
    exported_static,
    weakened_reference,
    restyled_definition,
    notes,
    numbered_records,
    symbol_versions,
    assembler_state,
    assembly_function,
)
