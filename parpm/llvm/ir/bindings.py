"""The LLVM functions and numberings behind the IR objects."""

import ctypes
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any, cast

from parpm.llvm.capi import Functions, Pointer, library

_BY_SIGNATURE = {
    "p:p": """CreateBuilderInContext GetBasicBlockParent
        GetBasicBlockTerminator GetCalledFunctionType GetCalledValue GetElementType
        GetFirstBasicBlock GetFirstFunction GetFirstGlobal GetFirstGlobalAlias GetFirstInstruction GetFirstUse
        GetInitializer GetInlineAsmFunctionType GetInstructionParent GetModuleDataLayout GetNextBasicBlock
        GetNextFunction GetNextGlobal GetNextGlobalAlias GetNextInstruction GetNextUse GetParamParent
        GetReturnType GetSubprogram GetTypeAttributeValue GetUser GlobalGetValueType
        InstructionGetDebugLoc IsATerminatorInst PrintTypeToString PrintValueToString TypeOf
        VoidTypeInContext ConstNull BuildRetVoid BuildUnreachable""",
    "p:i": """ByteOrder ContextShouldDiscardValueNames GetFCmpPredicate GetICmpPredicate GetInlineAsmCanUnwind
        GetInlineAsmDialect GetInlineAsmHasSideEffects GetInlineAsmNeedsAlignedStack GetInstructionOpcode GetLinkage
        GetNumOperands GetTypeKind GetValueKind GetVolatile IsDeclaration IsFunctionVarArg IsGlobalConstant
        IsEnumAttribute IsStringAttribute IsTypeAttribute TypeIsSized IsConstantString""",
    "p:u": """CountIncoming CountStructElementTypes CountParams CountParamTypes GetDebugLocLine
        GetEnumAttributeKind GetFunctionCallConv
        GetIntTypeWidth GetNumArgOperands GetNumSuccessors GetVectorSize""",
    "p:q": "ConstIntGetZExtValue GetArrayLength2 GetEnumAttributeValue",
    "p:l": "ConstIntGetSExtValue",
    "p:s": "GetDataLayoutStr GetTarget",
    "p:": "DeleteFunction DeleteGlobal DisposeBuilder DisposeModule InstructionEraseFromParent",
    "pp:": """GetParamTypes MoveBasicBlockAfter PositionBuilderAtEnd PositionBuilderBefore
        ReplaceAllUsesWith SetCurrentDebugLocation2 SetInitializer""",
    "pp:p": """BuildBr BuildRet GetAsString GetDebugLocFilename GetInlineAsmAsmString GetInlineAsmConstraintString
        GetStringAttributeKind GetStringAttributeValue GetValueName2 GetSourceFileName""",
    "pp:q": "ABISizeOfType SizeOfTypeInBits",
    "pp:d": "ConstRealGetDouble",
    "pi:": "ContextSetDiscardValueNames SetGlobalConstant SetLinkage SetUnnamedAddress SetVolatile",
    "pi:i": "VerifyFunction",
    "pu:": "SetAlignment SetInstructionCallConv",
    "pu:p": "GetAggregateElement GetIncomingBlock GetOperand GetOperandUse GetParam GetSuccessor",
    "pu:u": "GetAttributeCountAtIndex GetCallSiteAttributeCount",
    "pup:": "AddAttributeAtIndex AddCallSiteAttribute GetAttributesAtIndex GetCallSiteAttributes SetOperand",
    "puu:": "RemoveCallSiteEnumAttribute RemoveEnumAttributeAtIndex",
    "pusu:": "RemoveCallSiteStringAttribute RemoveStringAttributeAtIndex",
    "pps:p": "AddGlobal AppendBasicBlockInContext BuildAlloca BuildPhi",
    "ppp:p": "BuildStore",
    "pppp:p": "BuildCondBr",
    "ppps:p": "BuildLoad2",
    "pipps:p": "BuildBinOp BuildCast BuildFCmp BuildICmp",
    "pppps:p": "BuildSelect",
    "ppppus:p": "BuildCall2 BuildGEP2",
    "psp:p": "AddFunction",
    "pppu:": "AddIncoming",
    "pippii:p": "BuildAtomicRMW",
    "ppq:p": "ConstArray2",
    "pup:p": "ConstIntOfArbitraryPrecision",
    "pd:p": "ConstReal",
    "pszi:p": "ConstStringInContext2",
    "ppui:p": "ConstStructInContext FunctionType",
    "psusu:p": "CreateStringAttribute",
    "puupp:p": "DIBuilderCreateDebugLocation",
    "pszsziiii:p": "GetInlineAsm",
}
api = Functions({name: signature for signature, names in _BY_SIGNATURE.items() for name in names.split()})


def _numbered(names: str, first: int = 0) -> dict[int, str]:
    return dict(enumerate(names.split(), first))


OPCODES = _numbered(
    """- ret br switch indirectbr invoke - unreachable add fadd sub fsub mul fmul udiv sdiv fdiv urem srem frem
    shl lshr ashr and or xor alloca load store getelementptr trunc zext sext fptoui fptosi uitofp sitofp fptrunc
    fpext ptrtoint inttoptr bitcast icmp fcmp phi call select - - va_arg extractelement insertelement
    shufflevector extractvalue insertvalue fence cmpxchg atomicrmw resume landingpad addrspacecast cleanupret
    catchret catchpad cleanuppad catchswitch fneg callbr freeze ptrtoaddr"""
)
OPCODE_NUMBERS = {name: number for number, name in OPCODES.items()}
TYPE_KINDS = {
    **dict.fromkeys((1, 2, 3, 4, 5, 6, 18), "float"),
    **{0: "void", 7: "label", 8: "integer", 9: "function", 10: "struct", 11: "array", 12: "pointer"},
    **{13: "vector", 14: "metadata", 16: "token", 17: "vector"},
}
LINKAGES = {
    **{"external": 0, "available_externally": 1, "linkonce": 2, "linkonce_odr": 3, "weak": 5, "weak_odr": 6},
    **{"appending": 7, "internal": 8, "private": 9, "extern_weak": 12, "common": 14},
}
INTEGER_PREDICATES = _numbered("eq ne ugt uge ult ule sgt sge slt sle", 32)
FLOAT_PREDICATES = _numbered("false oeq ogt oge olt ole one ord uno ueq ugt uge ult ule une true")


class _StringRef(ctypes.Structure):
    _fields_ = (("data", ctypes.c_void_p), ("size", ctypes.c_size_t))


@cache
def _cxx(symbol: str, result: Any, arguments: int) -> Callable[..., Any]:
    """A function that the C API lacks, and whose arguments each fit a register."""
    function = library()[symbol]
    function.restype, function.argtypes = result, [ctypes.c_void_p] * arguments
    return function


@cache
def attribute_name(kind: int) -> str:
    name = _cxx("_ZN4llvm9Attribute19getNameFromAttrKindENS0_8AttrKindE", _StringRef, 1)(kind)
    return ctypes.string_at(name.data, name.size).decode()


def count_instructions(function: Pointer) -> int:
    return int(_cxx("_ZNK4llvm8Function19getInstructionCountEv", ctypes.c_uint, 1)(function))


def renumber_blocks(function: Pointer) -> None:
    _cxx("_ZN4llvm8Function14renumberBlocksEv", None, 1)(function)


def drop_dead_constant_users(constant: Pointer) -> None:
    _cxx("_ZNK4llvm8Constant23removeDeadConstantUsersEv", None, 1)(constant)


def move_after(instruction: Pointer, place: Pointer) -> None:
    """With the debug records that precede it, which the C API would leave behind."""
    _cxx("_ZN4llvm11Instruction19moveAfterPreservingEPS0_", None, 2)(instruction, place)


def redirect_successor_phis(block: Pointer, former_predecessor: Pointer) -> None:
    symbol = "_ZN4llvm10BasicBlock28replaceSuccessorsPhiUsesWithEPS0_S1_"
    _cxx(symbol, None, 3)(block, former_predecessor, block)


def function_attributes(function: Pointer, index: int) -> list[Pointer]:
    found = pointer_array([0] * api.GetAttributeCountAtIndex(function, index))
    api.GetAttributesAtIndex(function, index, found)
    return list(found)


def chain(first: Pointer | None, following: Callable[[Pointer], Pointer | None]) -> Iterator[Pointer]:
    while first:
        yield first
        first = following(first)


def pointer_array(pointers: Sequence[Pointer]) -> Sequence[Pointer]:
    return cast(Sequence[Pointer], (ctypes.c_void_p * len(pointers))(*pointers))


def sized_string(getter: Callable[..., Pointer | None], subject: Pointer) -> bytes:
    """Call a getter that returns a string and writes its length, as `unsigned` or `size_t`."""
    size = ctypes.c_size_t()
    data = getter(subject, ctypes.byref(size))
    return ctypes.string_at(data, size.value) if data else b""


def user_text(raw: bytes) -> str:
    return raw.decode(errors="surrogateescape")


def raw_text(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
