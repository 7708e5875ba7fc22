"""Constructs that only IR can express. Each adds one use of its construct to a draft."""

from bench.generator.draft import Draft, Function


def comdat_group(draft: Draft) -> None:
    """Two functions and their variable live or die together."""
    name = draft.name("group")
    linkage = draft.random.choice(("linkonce_odr", "weak_odr", "linkonce", "linkonce_odr hidden"))
    draft.ir.append(f"""${name}.key = comdat any
@{name}.state = {linkage} global i32 {draft.constant()}, comdat(${name}.key)
define {linkage} i32 @{name}.key(i32 %x) noinline comdat {{
  %old = atomicrmw add ptr @{name}.state, i32 %x monotonic
  ret i32 %old
}}
define {linkage} i32 @{name}.read() comdat(${name}.key) {{
  %value = load i32, ptr @{name}.state
  ret i32 %value
}}""")
    _offer(draft, f"%result = call i32 @{name}.key(i32 %x)")
    _offer(draft, f"%result = call i32 @{name}.read()")


def offset_alias(draft: Draft) -> None:
    """An alias into the middle of an array, and an alias of that alias."""
    name = draft.name("inner")
    first, second = (draft.random.choice(("private", "internal", "hidden")) for _ in range(2))
    element = f"getelementptr (i32, ptr @{name}.array, i64 2)"
    draft.ir.append(f"""@{name}.array = internal global [4 x i32] [i32 1, i32 2, i32 {draft.constant()}, i32 4]
@{name}.first = {first} alias i32, {element}
@{name}.second = {second} alias i32, ptr @{name}.first""")
    _offer(draft, f"%result = atomicrmw xor ptr @{name}.second, i32 %x monotonic")
    _offer(
        draft,
        f"""store i32 1, ptr {element}
  store i32 %x, ptr @{name}.first
  %value = load i32, ptr {element}
  %equal = icmp eq ptr @{name}.second, {element}
  %result = select i1 %equal, i32 %value, i32 0""",
    )


def awkward_names(draft: Draft) -> None:
    stem = draft.random.choice(("two words", "-dash", "@at", r"quote\22", "star*", "a,b", r"\FF\FE", "x.llvm.1"))
    name = draft.name(stem)
    linkage = draft.random.choice(("private", "internal"))
    draft.ir.append(f"""@"{name}.total" = {linkage} global i32 0
define {linkage} fastcc i32 @"{name}"(i32 %x) noinline {{
  %old = atomicrmw add ptr @"{name}.total", i32 %x monotonic
  ret i32 %old
}}""")
    for argument in ("%x", draft.constant()):
        _offer(draft, f'%result = call fastcc i32 @"{name}"(i32 {argument})')


def unnamed_globals(draft: Draft) -> None:
    number = sum(text.startswith("; unnamed") for text in draft.ir)
    draft.ir.append(f"; unnamed\n@{number} = private global i32 {draft.constant()}")
    for operation in ("add", "xor"):
        _offer(draft, f"%result = atomicrmw {operation} ptr @{number}, i32 %x monotonic")


def relative_table(draft: Draft) -> None:
    """A constant that holds the distance to a function."""
    name = draft.name("relative")
    distance = f"sub (i64 ptrtoint (ptr @{name}.target to i64), i64 ptrtoint (ptr @{name} to i64))"
    draft.ir.append(f"""@{name} = internal constant i32 trunc (i64 {distance} to i32)
define internal i32 @{name}.target(i32 %x) {{
  %result = mul i32 %x, {draft.constant()}
  ret i32 %result
}}""")
    _offer(
        draft,
        f"""%distance = load {draft.random.choice(("", "volatile"))} i32, ptr @{name}
  %base = ptrtoint ptr @{name} to i64
  %wide = sext i32 %distance to i64
  %address = add i64 %base, %wide
  %target = inttoptr i64 %address to ptr
  %result = call i32 %target(i32 %x)""",
    )


def foreign_block_address(draft: Draft) -> None:
    """One function takes the address of another's block."""
    name = draft.name("hop")
    draft.ir.append(f"""define internal i32 @{name}(ptr %target, i32 %x) noinline {{
  indirectbr ptr %target, [label %left, label %right]
left:
  ret i32 {draft.constant()}
right:
  ret i32 %x
}}""")
    for block in ("left", "right"):
        _offer(draft, f"%result = call i32 @{name}(ptr blockaddress(@{name}, %{block}), i32 %x)")


def _offer(draft: Draft, instructions: str) -> None:
    """Wrap instructions that compute %result from %x in a function that the C code can call."""
    name = draft.name("from_ir")
    draft.ir.append(f"define i32 @{name}(i32 %x) {{\n  {instructions}\n  ret i32 %result\n}}")
    draft.module.append(f"unsigned {name}(unsigned);")
    draft.offer(Function(name, 5))


IR_FEATURES = (comdat_group, offset_alias, awkward_names, unnamed_globals, relative_table, foreign_block_address)
