"""Constants of structures, arrays and vectors, and the paths to their parts."""

from collections.abc import Sequence

from parpm.llvm.capi import Pointer, llvm
from parpm.llvm.ir.bindings import pointer_array
from parpm.llvm.ir.session import IRError
from parpm.llvm.ir.types import Type, as_type
from parpm.llvm.ir.values import Constant, Operand, Value, as_value, number, wrapped

ConstantLike = Constant | int | float | bytes | Sequence["ConstantLike"] | None


def make_constant(wanted: Type, value: ConstantLike) -> Constant:
    session = wanted._session
    if value is None or isinstance(value, int | float):
        return number(session, wanted, value or 0)
    if isinstance(value, Constant):
        as_value(session, value, wanted)
        return value
    if not isinstance(value, bytes | list | tuple):
        raise IRError(f"{value!r} is not a constant")
    is_sequence = wanted.kind in ("array", "vector", "struct") and wanted.alignment
    if not is_sequence or len(value) != (len(wanted.fields) if wanted.kind == "struct" else wanted.length):
        raise IRError(f"{len(value)} elements do not make a value of type {wanted}")
    types = wanted.fields if wanted.kind == "struct" else [wanted.element] * len(value)
    parts = pointer_array([make_constant(*pair)._pointer for pair in zip(types, value, strict=True)])
    if wanted.kind == "struct":
        return wrapped(session, llvm.ConstNamedStruct(wanted._pointer, parts, len(parts)), Constant)
    if wanted.kind == "vector":
        return wrapped(session, llvm.ConstVector(parts, len(parts)), Constant)
    return wrapped(session, llvm.ConstArray2(wanted.element._pointer, parts, len(parts)), Constant)


def part_of(whole: Type, index: object) -> Type:
    count = len(whole.fields) if whole.kind == "struct" else whole.length if whole.kind == "array" else 0
    if not isinstance(index, int) or not 0 <= index < min(count, 1 << 31):
        raise IRError(f"{whole} has no part {index!r}")
    return whole.fields[index] if whole.kind == "struct" else whole.element


def indices_into(whole: Type, path: Sequence[Operand]) -> Sequence[Pointer]:
    """Return the indices of a `getelementptr` that follows the path within one value of this type."""
    session = whole._session
    indices: list[Value] = [number(session, "i64", 0)]
    for step in path:
        if whole.kind == "struct":
            whole, index = part_of(whole, step), as_value(session, step, as_type(session, "i32"))
        else:
            whole, index = whole.element, step if isinstance(step, Value) else number(session, "i64", step)
        if index.type.kind != "integer":
            raise IRError(f"an index must be an integer, not {index!r}")
        indices.append(index)
    return pointer_array([index._pointer for index in indices])
