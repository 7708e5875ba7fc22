"""Constructs that only IR can express. Each adds one use of its construct to a draft."""

from bench.differential.generator.draft import Draft, Function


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
    if draft.has("-mretpoline"):
        return  # it turns the addresses of blocks into small numbers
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


def keyless_group(draft: Draft) -> None:
    """A group whose signature is no member's name, and whose members may be strong."""
    name = draft.name("keyless")
    linkage = draft.random.choice(("", "hidden", "weak_odr"))
    draft.ir.append(f"""${name} = comdat {draft.random.choice(("any", "any", "nodeduplicate"))}
@{name}.state = {linkage} global i32 {draft.constant()}, comdat(${name})
define {linkage} i32 @{name}.step(i32 %x) noinline comdat(${name}) {{
  %old = atomicrmw sub ptr @{name}.state, i32 %x monotonic
  ret i32 %old
}}""")
    _offer(draft, f"%result = call i32 @{name}.step(i32 %x)")


def constant_chain(draft: Draft) -> None:
    """Folding a load of one constant makes a function name the next, which it did not name before."""
    name, depth = draft.name("chain"), draft.random.randrange(1, 4)
    draft.ir.append(f"@{name}.0 = private constant [2 x i32] [i32 {draft.constant()}, i32 {draft.constant()}]")
    for link in range(depth):
        linkage = draft.random.choice(("private", "internal", "hidden"))
        draft.ir.append(f"@{name}.{link + 1} = {linkage} constant ptr @{name}.{link}")
    loads = "".join(f"%p{link} = load ptr, ptr %p{link + 1}\n  " for link in reversed(range(depth)))
    for _ in range(draft.random.randrange(2, 4)):
        _offer(
            draft,
            f"""%p{depth} = getelementptr i8, ptr @{name}.{depth}, i32 0
  {loads}%index = and i32 %x, 1
  %element = getelementptr i32, ptr %p0, i32 %index
  %result = load i32, ptr %element""",
        )


def confusable_text(draft: Draft) -> None:
    """A block or a value has the name of a type, and a string looks like IR."""
    stem = draft.random.choice(("struct.", "class.", "union.", "")) + draft.name("twin")
    name = stem + draft.random.choice((".0", ".7", ".12.3", ""))
    block, slot = draft.random.choice(((name, "slot"), (name, "slot"), ("odd", name)))
    text = draft.random.choice((f"%{name} = type {{}}", "@entry(i32 1) #0, !dbg !1", "} ; define void @f() {"))
    draft.ir.append(f"""%{name} = type {{ i32, [{draft.random.randrange(40, 90)} x i8] }}
@{stem}.text = private constant [{len(text)} x i8] c"{text}\"""")
    _offer(
        draft,
        f"""%{slot} = alloca %{name}
  store volatile i32 %x, ptr %{slot}
  %low = trunc i32 %x to i1
  br i1 %low, label %{block}, label %done
{block}:
  %index = urem i32 %x, {len(text)}
  %place = getelementptr i8, ptr @{stem}.text, i32 %index
  %letter = load i8, ptr %place
  store volatile i8 %letter, ptr %{slot}
  br label %done
done:
  %result = load volatile i32, ptr %{slot}""",
    )


def vector_variant(draft: Draft) -> None:
    """Calls name a function's vector form in a string. Once every loop uses it, nothing calls the scalar one."""
    if not draft.setting.runs or not draft.first_use("llvm.compiler.used"):
        return
    name, factor = draft.name("lane"), draft.constant()
    draft.other.append(f"""typedef unsigned {name}_type __attribute__((vector_size(16)));
unsigned {name}(unsigned x) {{ return x * {factor}u; }}
{name}_type {name}_wide({name}_type x) {{ return x * {factor}u; }}""")
    draft.vanishing.append(name)
    draft.ir.append(f"""@llvm.compiler.used = appending global [1 x ptr] [ptr @{name}_wide], section "llvm.metadata"
declare i32 @{name}(i32) nounwind willreturn memory(none)
declare <4 x i32> @{name}_wide(<4 x i32>) nounwind willreturn memory(none)""")
    for _ in range(draft.random.randrange(2, 4)):
        _offer(
            draft,
            f"""br label %loop
loop:
  %i = phi i32 [0, %0], [%next, %loop]
  %sum = phi i32 [%x, %0], [%result, %loop]
  %value = call i32 @{name}(i32 %i) "vector-function-abi-variant"="_ZGV_LLVM_N4v_{name}({name}_wide)"
  %result = add i32 %sum, %value
  %next = add nuw nsw i32 %i, 1
  %last = icmp eq i32 %next, {draft.random.choice((256, 512))}
  br i1 %last, label %done, label %loop
done:""",
            attributes="noinline",
            steps=500,
        )


def _offer(draft: Draft, instructions: str, attributes: str = "", steps: int = 5) -> None:
    """Wrap instructions that compute %result from %x in a function that the C code can call."""
    name = draft.name("from_ir")
    draft.ir.append(f"define i32 @{name}(i32 %x) {attributes} {{\n  {instructions}\n  ret i32 %result\n}}")
    draft.module.append(f"unsigned {name}(unsigned);")
    draft.offer(Function(name, steps))


IR_FEATURES = (
    comdat_group,
    offset_alias,
    awkward_names,
    unnamed_globals,
    relative_table,
    foreign_block_address,
    keyless_group,
    constant_chain,
    confusable_text,
    vector_variant,
)
