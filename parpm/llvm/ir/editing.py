"""Moves, copies, splits and erases code, and keeps phis and debug records in step."""

import ctypes
from collections.abc import Sequence
from itertools import pairwise

from parpm.llvm.capi import Pointer, llvm
from parpm.llvm.ir.bindings import chain, opcode_of, successors_of
from parpm.llvm.ir.details import Detailed
from parpm.llvm.ir.session import IRError
from parpm.llvm.ir.values import Local, Value

MUST_COME_FIRST = ("phi", "landingpad", "catchpad", "cleanuppad", "catchswitch")
_VALUE_MAP_SIZE = 256
# LLVM exports no destructor for a map of values, and tells it of each deletion until the context is gone.
_value_maps: list[object] = []


def move(instruction: Detailed, anchor: Detailed, *, after: bool) -> None:
    session, function = instruction._session, instruction.function
    if anchor.function is not function or anchor is instruction:
        raise IRError(f"{instruction!r} can move only to beside another instruction of its function")
    if instruction.is_terminator or instruction.opcode in MUST_COME_FIRST or (after and anchor.is_terminator):
        raise IRError(f"{instruction!r} cannot move to {'after' if after else 'before'} {anchor!r}")
    session.changing(function)
    # LLVM moves an instruction only to after another.
    llvm.PositionBuilderBefore(session.builder, anchor._pointer)
    place = anchor._pointer if after else llvm.BuildUnreachable(session.builder)
    llvm.MoveAfter(instruction._pointer, place)
    if not after:
        llvm.InstructionEraseFromParent(place)


def move_rest(head: Local, first: Pointer | None, tail: Local) -> None:
    """Move `first` and all after it into the empty block `tail`, from which the successors are then reached."""
    session = head._session
    llvm.PositionBuilderAtEnd(session.builder, tail._pointer)
    placeholder = llvm.BuildUnreachable(session.builder)
    for place, moved in pairwise([placeholder, *chain(first, llvm.GetNextInstruction)]):
        llvm.MoveAfterWithDebugRecords(moved, place)
    llvm.InstructionEraseFromParent(placeholder)
    if llvm.GetBasicBlockTerminator(tail._pointer):
        llvm.ReplaceSuccessorsPhiUses(tail._pointer, head._pointer, tail._pointer)


def split_before(instruction: Detailed, head: Local, tail: Local) -> None:
    """Move the instruction and all after it from `head` into the empty block `tail`, and branch there."""
    builder = instruction._session.builder
    llvm.MoveBasicBlockAfter(tail._pointer, head._pointer)
    move_rest(head, instruction._pointer, tail)
    llvm.PositionBuilderAtEnd(builder, head._pointer)
    llvm.SetCurrentDebugLocation2(builder, llvm.InstructionGetDebugLoc(instruction._pointer))
    llvm.BuildBr(builder, tail._pointer)


def remove_incoming(phi: Pointer, block: Pointer) -> None:
    for index in reversed(range(llvm.CountIncoming(phi))):
        if llvm.GetIncomingBlock(phi, index) == block:
            llvm.RemoveIncoming(phi, index, False)


def erase_block(block: Local, inside: Sequence[Detailed]) -> None:
    session, function = block._session, block.function
    pointers = list(chain(llvm.GetFirstBasicBlock(function._pointer), llvm.GetNextBasicBlock))
    if len(pointers) == 1:
        raise IRError(f"cannot erase the only block of @{function.name}")
    # Phis name blocks without using them.
    phis = [each for other in pointers for each in _phis(other)]
    for value in (block, *inside):
        for use in chain(llvm.GetFirstUse(value._pointer), llvm.GetNextUse):
            if not _goes_with(block._pointer, llvm.GetUser(use), use):
                raise IRError(f"cannot erase {block!r}: something outside it still uses {value!r}")
    session.changing(function)
    for phi in phis:
        remove_incoming(phi, block._pointer)
    pointer = block._pointer
    session.forget([pointer, *(each._pointer for each in inside)])
    llvm.DeleteBasicBlock(pointer)


def copy_block(block: Local, inside: Sequence[Detailed], copy: Local) -> None:
    """Fill the empty block `copy` with copies of the instructions `inside` the block."""
    session = block._session
    llvm.MoveBasicBlockAfter(copy._pointer, block._pointer)
    llvm.PositionBuilderAtEnd(session.builder, copy._pointer)
    copies = {each._pointer: insert_copy(each) for each in inside}
    # What a phi gets from an earlier round still comes from the original.
    for new in copies.values():
        for index in range(llvm.GetNumOperands(new) if opcode_of(new) != "phi" else 0):
            if (operand := llvm.GetOperand(new, index)) in copies:
                llvm.SetOperand(new, index, copies[operand])
    for phi in [phi for successor in successors_of(copy._pointer) for phi in _phis(successor)]:
        sources = [llvm.GetIncomingBlock(phi, index) for index in range(llvm.CountIncoming(phi))]
        if block._pointer in sources:
            value = llvm.GetOperand(phi, sources.index(block._pointer))
            pair = (ctypes.c_void_p(pointer) for pointer in (copies.get(value, value), copy._pointer))
            llvm.AddIncoming(phi, *map(ctypes.byref, pair), 1)


def insert_copy(instruction: Detailed) -> Pointer:
    """Insert a copy of the instruction at the place of the session's builder."""
    builder, copy = instruction._session.builder, llvm.InstructionClone(instruction._pointer)
    llvm.SetCurrentDebugLocation2(builder, None)
    llvm.InsertIntoBuilder(builder, copy)
    return int(copy)


def copy_function(function: Value) -> Pointer:
    session = function._session
    session.need_valid(function, "clone")
    session.changing(None, "the set of functions")
    _value_maps.append(ctypes.create_string_buffer(_VALUE_MAP_SIZE))
    return int(llvm.CloneFunction(function._pointer, _value_maps[-1], None))


def _phis(block: Pointer) -> list[Pointer]:
    return [each for each in chain(llvm.GetFirstInstruction(block), llvm.GetNextInstruction) if llvm.IsAPHINode(each)]


def _goes_with(block: Pointer, user: Pointer, use: Pointer) -> bool:
    if not llvm.IsAInstruction(user):
        return False
    indices = range(llvm.CountIncoming(user) if llvm.IsAPHINode(user) else 0)
    by_its_edge = any(llvm.GetOperandUse(user, i) == use and llvm.GetIncomingBlock(user, i) == block for i in indices)
    return by_its_edge or llvm.GetInstructionParent(user) == block
