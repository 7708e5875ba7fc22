"""Inserts instructions."""

from collections.abc import Mapping, Sequence

from parpm.llvm.capi import Pointer, llvm
from parpm.llvm.ir import bindings
from parpm.llvm.ir.aggregates import indices_into, part_of
from parpm.llvm.ir.bindings import OPCODE_NUMBERS, chain, pointer_array
from parpm.llvm.ir.editing import MUST_COME_FIRST, insert_copy, move_rest
from parpm.llvm.ir.hierarchy import Block, Function, Instruction
from parpm.llvm.ir.instructions import Call, Phi, Switch
from parpm.llvm.ir.metadata import Location, location_pointer
from parpm.llvm.ir.session import IRError
from parpm.llvm.ir.types import Type, TypeLike, as_sized_type, as_type, type_at
from parpm.llvm.ir.values import Constant, InlineAsm, Operand, Value, as_value, number, usable_in, value_at, wrapped
from parpm.support.ir_strings import raw_text

_ARITHMETIC = {
    "integer": ("add", "sub", "mul", "udiv", "sdiv", "urem", "srem", "shl", "lshr", "ashr", "and", "or", "xor"),
    "float": ("fadd", "fsub", "fmul", "fdiv", "frem"),
}
# The kinds of type that each cast takes and gives, and how their widths compare.
_CASTS = {
    "trunc": ("integer", "integer", -1),
    **dict.fromkeys(("zext", "sext"), ("integer", "integer", 1)),
    "fptrunc": ("float", "float", -1),
    "fpext": ("float", "float", 1),
    **dict.fromkeys(("fptoui", "fptosi"), ("float", "integer", None)),
    **dict.fromkeys(("uitofp", "sitofp"), ("integer", "float", None)),
    "ptrtoint": ("pointer", "integer", None),
    "inttoptr": ("integer", "pointer", None),
}
_ATOMIC_ADD, _MONOTONIC = 1, 2


class Builder:
    """A place in a block. Each new instruction goes there, after those that the builder has inserted already."""

    def __init__(self, block: Block, before: Instruction | None) -> None:
        if not isinstance(block, Block) or not isinstance(before, Instruction | None):
            raise IRError(f"a builder starts at a block or an instruction, not at {before or block!r}")
        self._block, self._before = block, before
        self._session = block._session
        self.location: Location | None = None
        """The location of new instructions. Without one, they take that of the instruction after them."""

    @classmethod
    def before(cls, instruction: Instruction) -> "Builder":
        return cls(instruction.block, instruction)

    @classmethod
    def after(cls, instruction: Instruction) -> "Builder":
        """Start after the instruction or, if it is a phi, after all of its block's phis."""
        if instruction.is_terminator:
            raise IRError(f"nothing can come after {instruction!r}, which ends its block")
        return cls._from(instruction.block, llvm.GetNextInstruction(instruction._pointer), MUST_COME_FIRST)

    @classmethod
    def at_start(cls, block: Block) -> "Builder":
        """Start after the block's phis and landing pad and, in an entry block, its leading allocas."""
        first = llvm.GetFirstInstruction(block._session.pointer_of(block, Block))
        return cls._from(block, first, ("alloca",) if block is block.function.entry else MUST_COME_FIRST)

    @classmethod
    def at_end(cls, block: Block) -> "Builder":
        """Start before the block's terminator, or at its end if it has none yet."""
        return cls(block, block.terminator)

    @property
    def block(self) -> Block:
        return self._before.block if self._before else self._block

    def call(self, callee: Function | InlineAsm, *arguments: Operand) -> Call:
        return self._call(callee, arguments, ())

    def invoke(self, callee: Function, *arguments: Operand, normal: Block, unwind: Block) -> Call:
        """A call that ends its block. `unwind` starts with a landing pad, and the function needs a personality."""
        return self._call(callee, arguments, (self._target(normal), self._target(unwind)))

    def landing_pad(self, *catches: Constant, cleanup: bool = False) -> Instruction:
        """Insert a landing pad. Each of `catches` is a type's description, or a null pointer for every type."""
        clauses = [
            self._session.pointer_of(self._value(each, as_type(self._session, "ptr")), Constant) for each in catches
        ]
        of_type = as_type(self._session, "{ ptr, i32 }")._pointer
        pad = llvm.BuildLandingPad(self._positioned(), of_type, None, len(clauses), b"")
        for clause in clauses:
            llvm.AddClause(pad, clause)
        llvm.SetCleanup(pad, bool(cleanup))
        return self._instruction(pad)

    def resume(self, exception: Value) -> Instruction:
        pointer = self._value(exception)._pointer
        return self._instruction(llvm.BuildResume(self._positioned(), pointer))

    def switch(self, value: Value, default: Block, cases: Mapping[int, Block] | None = None) -> Switch:
        if self._value(value).type.kind != "integer":
            raise IRError(f"only an integer can be switched on, not {value!r}")
        checked = [(number(self._session, value.type, case), self._target(to)) for case, to in (cases or {}).items()]
        otherwise = self._target(default)
        made = llvm.BuildSwitch(self._positioned(), value._pointer, otherwise, len(checked))
        for case, target in checked:
            llvm.AddCase(made, case._pointer, target)
        return wrapped(self._session, made, Switch)

    def clone(self, instruction: Instruction) -> Instruction:
        """A copy of an instruction of this function, with the same operands."""
        self._session.pointer_of(self._value(instruction), Instruction)
        self._positioned()
        return self._instruction(insert_copy(instruction))

    def extract(self, aggregate: Value, index: int) -> Value:
        """A field of a structure, or an element of an array, that is a value and not in memory."""
        part_of(self._value(aggregate).type, index)
        return value_at(self._session, llvm.BuildExtractValue(self._positioned(), aggregate._pointer, index, b""))

    def insert(self, aggregate: Value, index: int, value: Operand) -> Value:
        part = self._value(value, part_of(self._value(aggregate).type, index))._pointer
        return value_at(self._session, llvm.BuildInsertValue(self._positioned(), aggregate._pointer, part, index, b""))

    def field_address(self, of_type: TypeLike, address: Value, *path: Operand) -> Value:
        """Return an address within the `of_type` at `address`.

        A number chooses a field or an element, and a value an element.
        """
        whole, base = as_sized_type(self._session, of_type), self._address(address)
        indices = indices_into(whole, [self._value(step) if isinstance(step, Value) else step for step in path])
        made = llvm.BuildGEP2(self._positioned(), whole._pointer, base, indices, len(indices), b"")
        return value_at(self._session, made)

    def _call(self, callee: Function | InlineAsm, arguments: Sequence[Operand], targets: Sequence[Pointer]) -> Call:
        if not isinstance(callee, Function | InlineAsm):
            raise IRError(f"only a Function or an InlineAsm can be called, not {callee!r}")
        pointer = self._session.pointer_of(callee, Value)
        is_function = isinstance(callee, Function)
        signature = (llvm.GlobalGetValueType if is_function else llvm.GetInlineAsmFunctionType)(pointer)
        wanted = type_at(self._session, signature)
        fixed = wanted.parameters
        if len(arguments) < len(fixed) or (len(arguments) > len(fixed) and not wanted.is_variadic):
            raise IRError(f"{callee!r} has the type {wanted}, so it cannot take {len(arguments)} arguments")
        types = [*fixed, *[None] * (len(arguments) - len(fixed))]
        values = pointer_array([self._value(*pair)._pointer for pair in zip(arguments, types, strict=True)])
        build = llvm.BuildInvoke2 if targets else llvm.BuildCall2
        call = build(self._positioned(), signature, pointer, values, len(values), *targets, b"")
        if is_function:
            llvm.SetInstructionCallConv(call, llvm.GetFunctionCallConv(pointer))
            _copy_parameter_attributes(pointer, call, len(fixed))
        return wrapped(self._session, call, Call)

    def inline_asm(
        self, text: str, constraints: str = "", *arguments: Value, result: TypeLike = "void", side_effects: bool = True
    ) -> Call:
        """Call inline assembly.

        `text` and `constraints` are as in IR, where `$0` is an operand and `$$` a dollar sign.
        """
        types = pointer_array([as_sized_type(self._session, self._value(each).type)._pointer for each in arguments])
        signature = llvm.FunctionType(as_type(self._session, result)._pointer, types, len(types), False)
        code, rules = raw_text(text), raw_text(constraints)
        self._check_constraints(rules, as_type(self._session, result), len(arguments))
        assembly = llvm.GetInlineAsm(signature, code, len(code), rules, len(rules), side_effects, False, 0, False)
        call = self.call(wrapped(self._session, assembly, InlineAsm), *arguments)
        call.attributes.add("nounwind")
        return call

    def alloca(self, of_type: TypeLike) -> Instruction:
        wanted = as_sized_type(self._session, of_type)
        return self._instruction(llvm.BuildAlloca(self._positioned(), wanted._pointer, b""))

    def load(self, of_type: TypeLike, address: Value, *, volatile: bool = False) -> Instruction:
        wanted, source = as_sized_type(self._session, of_type), self._address(address)
        load = llvm.BuildLoad2(self._positioned(), wanted._pointer, source, b"")
        llvm.SetVolatile(load, volatile)
        return self._instruction(load)

    def store(self, value: Value, address: Value, *, volatile: bool = False) -> Instruction:
        stored, target = self._value(value), self._address(address)
        as_sized_type(self._session, stored.type)
        store = llvm.BuildStore(self._positioned(), stored._pointer, target)
        llvm.SetVolatile(store, volatile)
        return self._instruction(store)

    def atomic_add(self, of_type: TypeLike, address: Value, amount: Operand) -> Instruction:
        """Add with monotonic ordering. The result is the earlier value."""
        value, target = self._value(amount, as_sized_type(self._session, of_type)), self._address(address)
        if value.type.kind != "integer" or value.type.bits not in (8, 16, 32, 64, 128):
            raise IRError(f"only whole integers can be added atomically, not {value.type}")
        return self._instruction(
            llvm.BuildAtomicRMW(self._positioned(), _ATOMIC_ADD, target, value._pointer, _MONOTONIC, False)
        )

    def element_address(self, of_type: TypeLike, address: Value, index: Operand) -> Value:
        """The address of element `index` in an array of `of_type` that starts at `address`."""
        element, base = as_sized_type(self._session, of_type), self._address(address)
        offset = self._value(index, None if isinstance(index, Value) else as_type(self._session, "i64"))
        if offset.type.kind != "integer":
            raise IRError(f"an index must be an integer, not {offset!r}")
        indices = pointer_array([offset._pointer])
        return value_at(self._session, llvm.BuildGEP2(self._positioned(), element._pointer, base, indices, 1, b""))

    def binary(self, opcode: str, left: Operand, right: Operand) -> Value:
        """Any of IR's arithmetic and bitwise operations. Two constants give a constant."""
        first, second = self._pair(left, right)
        if opcode not in _ARITHMETIC.get(_scalar_kind(first.type), ()):
            raise IRError(f"{opcode!r} is not an operation on {first.type}")
        made = llvm.BuildBinOp(self._positioned(), OPCODE_NUMBERS[opcode], first._pointer, second._pointer, b"")
        return value_at(self._session, made)

    def add(self, left: Operand, right: Operand) -> Value:
        return self._arithmetic("add", left, right)

    def sub(self, left: Operand, right: Operand) -> Value:
        return self._arithmetic("sub", left, right)

    def mul(self, left: Operand, right: Operand) -> Value:
        return self._arithmetic("mul", left, right)

    def compare(self, predicate: str, left: Operand, right: Operand) -> Value:
        """An `icmp` or an `fcmp`, as the operands' type needs."""
        first, second = self._pair(left, right)
        kind = _scalar_kind(first.type)
        names = bindings.FLOAT_PREDICATES if kind == "float" else bindings.INTEGER_PREDICATES
        numbers = {name: code for code, name in names.items()}
        if predicate not in numbers or kind not in ("integer", "float", "pointer"):
            raise IRError(f"{predicate!r} is not a comparison of {first.type}")
        build = llvm.BuildFCmp if kind == "float" else llvm.BuildICmp
        return value_at(
            self._session, build(self._positioned(), numbers[predicate], first._pointer, second._pointer, b"")
        )

    def cast(self, opcode: str, value: Value, to_type: TypeLike) -> Value:
        """A conversion between scalars. To the value's own type, it is the value."""
        source, wanted = self._value(value), as_sized_type(self._session, to_type)
        if source.type is wanted:
            return source
        if not _is_valid_cast(opcode, source.type, wanted):
            raise IRError(f"{opcode!r} cannot turn {source.type} into {wanted}")
        made = llvm.BuildCast(self._positioned(), OPCODE_NUMBERS[opcode], source._pointer, wanted._pointer, b"")
        return value_at(self._session, made)

    def select(self, condition: Value, if_true: Operand, if_false: Operand) -> Value:
        test, (first, second) = self._condition(condition), self._pair(if_true, if_false)
        return value_at(self._session, llvm.BuildSelect(self._positioned(), test, first._pointer, second._pointer, b""))

    def phi(self, of_type: TypeLike) -> Phi:
        """An empty phi at the top of the builder's block."""
        wanted, first = as_sized_type(self._session, of_type), self.block.instructions[:1]
        top = Builder(self.block, first[0] if first else None)
        return wrapped(self._session, llvm.BuildPhi(top._positioned(), wanted._pointer, b""), Phi)

    def branch(self, target: Block) -> Instruction:
        destination = self._target(target)
        return self._instruction(llvm.BuildBr(self._positioned(), destination))

    def branch_if(self, condition: Value, if_true: Block, if_false: Block) -> Instruction:
        operands = self._condition(condition), self._target(if_true), self._target(if_false)
        return self._instruction(llvm.BuildCondBr(self._positioned(), *operands))

    def ret(self, value: Operand | None = None) -> Instruction:
        if value is None:
            return self._instruction(llvm.BuildRetVoid(self._positioned()))
        returned = self._value(value, self.block.function.value_type.result)
        return self._instruction(llvm.BuildRet(self._positioned(), returned._pointer))

    def unreachable(self) -> Instruction:
        return self._instruction(llvm.BuildUnreachable(self._positioned()))

    def if_then(self, condition: Value) -> "Builder":
        """Split the block here. The result builds code that runs only if the condition holds, before the rest."""
        self._condition(condition)
        head, function = self.block, self.block.function
        conditional, tail = function.append_block(), function.append_block()
        llvm.MoveBasicBlockAfter(conditional._pointer, head._pointer)
        llvm.MoveBasicBlockAfter(tail._pointer, conditional._pointer)
        self.branch_if(condition, conditional, tail)
        move_rest(head, self._before._pointer if self._before else None, tail)
        self._block = tail
        inside = Builder(conditional, None)
        inside.location = self.location or (self._before.location if self._before else None)
        inside._before = inside.branch(tail)
        return inside

    @classmethod
    def _from(cls, block: Block, first: Pointer | None, skipped: Sequence[str]) -> "Builder":
        following = (wrapped(block._session, at, Instruction) for at in chain(first, llvm.GetNextInstruction))
        return cls(block, next((instruction for instruction in following if instruction.opcode not in skipped), None))

    def _positioned(self) -> Pointer:
        session, block = self._session, self.block
        session.changing(block.function)
        if self._before:
            llvm.PositionBuilderBefore(session.builder, self._before._pointer)
        else:
            llvm.PositionBuilderAtEnd(session.builder, block._pointer)
        location = location_pointer(session, self.location)
        location = location or (llvm.InstructionGetDebugLoc(self._before._pointer) if self._before else None)
        if not location and (scope := llvm.GetSubprogram(block.function._pointer)):
            # The verifier wants a location on every call that could be inlined.
            location = llvm.DIBuilderCreateDebugLocation(session.parsed.context, 0, 0, scope, None)
        llvm.SetCurrentDebugLocation2(session.builder, location)
        return session.builder

    def _check_constraints(self, constraints: bytes, result: Type, arguments: int) -> None:
        """Have LLVM's parser compare constraints with operands, since code generation crashes if they differ."""
        fields = llvm.CountStructElementTypes(result._pointer) if result.kind == "struct" else None
        shape = "void" if result.kind == "void" else "i8" if fields is None else f"{{{', '.join(['i8'] * fields)}}}"
        quoted = "".join(f"\\{byte:02X}" for byte in constraints)
        call = f'call {shape} asm "", "{quoted}"({", ".join(["i8 0"] * arguments)})'
        self._session.parse_declaration(f"define void @f() {{ {call} ret void }}", "the constraints", bool)

    def _arithmetic(self, opcode: str, left: Operand, right: Operand) -> Value:
        first, second = self._pair(left, right)
        return self.binary(f"f{opcode}" if _scalar_kind(first.type) == "float" else opcode, first, second)

    def _instruction(self, pointer: Pointer) -> Instruction:
        return wrapped(self._session, pointer, Instruction)

    def _value(self, operand: Operand, wanted: Type | None = None) -> Value:
        return usable_in(self.block.function, as_value(self._session, operand, wanted))

    def _pair(self, left: Operand, right: Operand) -> tuple[Value, Value]:
        wanted = self._value(left if isinstance(left, Value) else right).type
        return self._value(left, wanted), self._value(right, wanted)

    def _address(self, address: Value) -> Pointer:
        if self._value(address).type.kind != "pointer":
            raise IRError(f"an address must be a pointer, not {address!r}")
        return address._pointer

    def _condition(self, condition: Value) -> Pointer:
        return self._value(condition, as_type(self._session, "i1"))._pointer

    def _target(self, block: Block) -> Pointer:
        return self._session.pointer_of(usable_in(self.block.function, block), Block)


def _scalar_kind(of_type: Type) -> str:
    return of_type.element.kind if of_type.kind == "vector" else of_type.kind


def _is_valid_cast(opcode: str, source: Type, target: Type) -> bool:
    """Whether the opcode can convert between these types. LLVM does not check before it folds a cast of a constant."""
    if opcode == "bitcast":
        kinds = {source.kind, target.kind}
        return kinds == {"integer", "float"} and _width(source) == _width(target)
    takes, gives, growth = _CASTS.get(opcode, ("", "", None))
    if (source.kind, target.kind) != (takes, gives):
        return False
    return growth is None or (_width(target) - _width(source)) * growth > 0


def _width(of_type: Type) -> int:
    return int(llvm.SizeOfTypeInBits(llvm.GetModuleDataLayout(of_type._session.parsed.pointer), of_type._pointer))


def _copy_parameter_attributes(function: Pointer, call: Pointer, count: int) -> None:
    """Give the call its callee's parameter attributes, since `signext` and `byval` decide how arguments pass."""
    for index in range(count + 1):
        for attribute in bindings.function_attributes(function, index):
            llvm.AddCallSiteAttribute(call, index, attribute)
