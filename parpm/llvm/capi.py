"""Loads libLLVM and declares the functions that parpm calls. A call releases the GIL."""

import ctypes
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

from parpm.errors import ParpmError
from parpm.llvm.toolchain import find_toolchain

Pointer = int


class Expected(ctypes.Structure):
    """llvm::Expected<pointer>. The padding makes ctypes return it through memory, as C++ does."""

    _fields_ = (("value", ctypes.c_void_p), ("failed", ctypes.c_uint8), ("padding", ctypes.c_uint8 * 32))


# A signature is "arguments:result", one letter a type.
_TYPES: dict[str, Any] = {
    "p": ctypes.c_void_p,
    "s": ctypes.c_char_p,
    "i": ctypes.c_int,
    "u": ctypes.c_uint,
    "z": ctypes.c_size_t,
    "q": ctypes.c_uint64,
    "l": ctypes.c_int64,
    "d": ctypes.c_double,
    "b": ctypes.c_bool,
    "E": Expected,
    "": None,
}

# What the C API lacks. The names hold no standard-library types, so every build of one LLVM exports them.
_CXX_SYMBOLS = {
    "RegisterCodeGenFlags": "_ZN4llvm7codegen20RegisterCodeGenFlagsC1Ev",
    "CreateTargetMachineFromFlags": "_ZN4llvm7codegen28createTargetMachineForTripleENS_9StringRefENS_15CodeGenOptLevelE",  # noqa: E501
    "ResetFlags": "_ZN4llvm2cl25ResetAllOptionOccurrencesEv",
    "ParseFlags": "_ZN4llvm2cl23ParseCommandLineOptionsEiPKPKcNS_9StringRefEPNS_11raw_ostreamEPNS_3vfs10FileSystemES2_b",  # noqa: E501
    "NullStream": "_ZN4llvm5nullsEv",
    "LargeDataThresholdFlag": "_ZN4llvm7codegen21getLargeDataThresholdEv",
    "DeleteBody": "_ZN4llvm8Function14deleteBodyImplEb",
    "CountInstructions": "_ZNK4llvm6Module19getInstructionCountEv",
}
_LIBRARY_FUNCTION_NAMES = "_ZN4llvm21TargetLibraryInfoImpl21StandardNamesStrTableE"


@cache
def library() -> ctypes.CDLL:
    path = find_toolchain().library
    try:
        return ctypes.CDLL(str(path))
    except OSError as error:
        raise ParpmError(f"cannot load {path}: {error}") from error


class Functions:
    """LLVM functions by their names less the `LLVM` prefix, each bound on first use."""

    def __init__(self, signatures: Mapping[str, str]) -> None:
        self._signatures = signatures

    def __getattr__(self, name: str) -> Callable[..., Any]:
        arguments, result = self._signatures[name].split(":")
        function = library()[_CXX_SYMBOLS.get(name, f"LLVM{name}")]
        function.argtypes = [_TYPES[letter] for letter in arguments]
        function.restype = _TYPES[result]
        setattr(self, name, function)
        return function


llvm = Functions(
    {
        "AddAttributeAtIndex": "pup:",
        "AddTargetDependentFunctionAttr": "pss:",
        "AppendBasicBlockInContext": "pps:p",
        "AppendModuleInlineAsm": "psz:",
        "BuildAlloca": "pps:p",
        "BuildUnreachable": "p:p",
        "ConstIntGetZExtValue": "p:q",
        "ConsumeError": "p:",
        "ContextCreate": ":p",
        "ContextDispose": "p:",
        "ContextSetDiagnosticHandler": "ppp:",
        "ContextSetDiscardValueNames": "pi:",
        "CountInstructions": "p:u",
        "CreateBuilderInContext": "p:p",
        "CreateEnumAttribute": "puq:p",
        "CreateMemoryBufferWithMemoryRange": "szsi:p",
        "CreatePassBuilderOptions": ":p",
        "CreateTargetDataLayout": "p:p",
        "CreateTargetMachineFromFlags": "szi:E",
        "DebugMetadataVersion": ":u",
        "DeleteBody": "pb:",
        "DisposeBuilder": "p:",
        "DisposeErrorMessage": "p:",
        "DisposeMemoryBuffer": "p:",
        "DisposeMessage": "p:",
        "DisposePassBuilderOptions": "p:",
        "DisposeTargetData": "p:",
        "DisposeTargetMachine": "p:",
        "GetBufferSize": "p:z",
        "GetBufferStart": "p:p",
        "GetDefaultTargetTriple": ":p",
        "GetDiagInfoDescription": "p:p",
        "GetDiagInfoSeverity": "p:i",
        "GetEntryBasicBlock": "p:p",
        "GetEnumAttributeAtIndex": "puu:p",
        "GetEnumAttributeKindForName": "sz:u",
        "GetErrorMessage": "p:p",
        "GetFirstFunction": "p:p",
        "GetFirstGlobal": "p:p",
        "GetFirstGlobalAlias": "p:p",
        "GetFirstGlobalIFunc": "p:p",
        "GetFirstInstruction": "p:p",
        "GetHostCPUName": ":p",
        "GetInitializer": "p:p",
        "GetLinkage": "p:i",
        "GetModuleDebugMetadataVersion": "p:u",
        "GetModuleFlag": "psz:p",
        "GetNamedFunctionWithLength": "psz:p",
        "GetNamedGlobalAlias": "psz:p",
        "GetNamedGlobalIFunc": "psz:p",
        "GetNamedGlobalWithLength": "psz:p",
        "GetNamedMetadata": "psz:p",
        "GetNextFunction": "p:p",
        "GetNextGlobal": "p:p",
        "GetNextGlobalAlias": "p:p",
        "GetNextGlobalIFunc": "p:p",
        "GetOperand": "pu:p",
        "GetStringAttributeAtIndex": "pusu:p",
        "GetStringAttributeValue": "pp:p",
        "GetSubprogram": "p:p",
        "GetTarget": "p:s",
        "GetTargetFromTriple": "spp:i",
        "GetValueName2": "pp:p",
        "GetVersion": "ppp:",
        "InstallFatalErrorHandler": "p:",
        "Int8TypeInContext": "p:p",
        "IsAFunction": "p:p",
        "IsAGlobalValue": "p:p",
        "IsAGlobalVariable": "p:p",
        "IsDeclaration": "p:i",
        "LargeDataThresholdFlag": ":q",
        "LinkModules2": "pp:i",
        "MetadataAsValue": "pp:p",
        "NormalizeTargetTriple": "s:p",
        "NullStream": ":p",
        "ParseFlags": "ipszpppb:b",
        "ParseIRInContext2": "pppp:i",
        "PositionBuilderAtEnd": "pp:",
        "PositionBuilderBefore": "pp:",
        "PrintModuleToFile": "psp:i",
        "PrintValueToString": "p:p",
        "RegisterCodeGenFlags": "p:",
        "RemoveEnumAttributeAtIndex": "puu:",
        "RemoveStringAttributeAtIndex": "pusu:",
        "ResetFlags": ":",
        "RunPasses": "pspp:p",
        "SetLinkage": "pi:",
        "SetModuleDataLayout": "pp:",
        "SetSubprogram": "pp:",
        "SetTarget": "ps:",
        "SetValueName2": "psz:",
        "StripModuleDebugInfo": "p:i",
        "TargetMachineEmitToMemoryBuffer": "ppipp:i",
        "VerifyModule": "pip:i",
        "WriteBitcodeToMemoryBuffer": "p:p",
    }
)

FUNCTION_INDEX = 0xFFFFFFFF


def take_message(message: Pointer | None) -> bytes:
    """Copy and free a string that LLVM allocated for the caller."""
    if not message:
        return b""
    try:
        return ctypes.string_at(message)
    finally:
        llvm.DisposeMessage(message)


def take_error(error: Pointer) -> bytes:
    """Consume an LLVMErrorRef."""
    message = llvm.GetErrorMessage(error)
    try:
        return ctypes.string_at(message)
    finally:
        llvm.DisposeErrorMessage(message)


def take_buffer(buffer: Pointer) -> bytes:
    """Copy and free a memory buffer."""
    try:
        return bytes((ctypes.c_char * llvm.GetBufferSize(buffer)).from_address(llvm.GetBufferStart(buffer)))
    finally:
        llvm.DisposeMemoryBuffer(buffer)


def version() -> str:
    parts = [ctypes.c_uint() for _ in range(3)]
    llvm.GetVersion(*map(ctypes.byref, parts))
    return ".".join(str(part.value) for part in parts)


@cache
def library_function_names() -> frozenset[bytes]:
    """The names to which LLVM's optimiser gives the C library's meaning."""
    start, size = (ctypes.c_size_t * 2).in_dll(library(), _LIBRARY_FUNCTION_NAMES)
    return frozenset(ctypes.string_at(start, size).split(b"\0")) - {b""}
