"""Stops a program that indexes outside an array on its stack, and prints the source line.

    clang -O2 -gline-tables-only -Xclang -disable-llvm-passes -emit-llvm -c big.c -o big.bc
    parpm compile big.bc --plugin bounds_check.py

It checks accesses that index the array itself, and not those through a pointer that was stored or passed.
"""

from parpm.plugin import Builder, Context, Function, FunctionPass, Instruction, Point, Value

STANDARD_ERROR = 2


class BoundsCheck(FunctionPass):
    at = Point.EARLIEST
    optional = False

    def run(self, function: Function, context: Context) -> None:
        for access in function.instructions:
            if access.opcode == "load":
                check(access, access.operands[0], access.type.size, context)
            elif access.opcode == "store":
                check(access, access.operands[1], access.operands[0].type.size, context)


def check(access: Instruction, address: Value, width: int, context: Context) -> None:
    constant, scaled = 0, []
    while isinstance(address, Instruction) and (offsets := address.offsets):
        constant, scaled, address = constant + offsets.constant, scaled + offsets.scaled, address.operands[0]
    array = address.allocated_type if isinstance(address, Instruction) else None
    if array is None or array.kind != "array" or getattr(address.operands[0], "value", None) != 1:
        return
    last = array.size - width
    if not scaled and 0 <= constant <= last:
        return
    if not scaled:
        context.warn(f"byte {constant} is outside an array of {array.size} bytes", access)

    builder, module = Builder.before(access), access.function.module
    offset = module.constant("i64", constant)
    for index, scale in scaled:
        offset = builder.add(offset, builder.mul(builder.cast("sext", index, "i64"), scale))
    # Unsigned, so that a negative offset is too large.
    is_outside = builder.compare("ugt", offset, last) if last >= 0 else module.constant("i1", 1)
    failing = builder.if_then(is_outside)

    location = access.location
    place = f"{location.file}:{location.line}:{location.column}" if location else access.function.name
    words = module.string(f"%s: {access.opcode} at byte %ld of an array of {array.size} bytes\n")
    dprintf = module.declare_function("dprintf", "i32 (i32, ptr, ...)")
    failing.call(dprintf, STANDARD_ERROR, words, module.string(place), offset)
    failing.call(module.declare_function("abort", "void ()")).attributes.add("noreturn")
    access.function.attributes.discard("memory")
