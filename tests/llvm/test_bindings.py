"""The signatures and numbers that parpm gives LLVM's C API are those in its headers. clang is the judge."""

from parpm.llvm import capi, module, symbols
from parpm.llvm.ir import bindings, builder, details, hierarchy, opening, session
from parpm.llvm.toolchains.choice import find_toolchain

HEADERS = (
    "Analysis",
    "BitReader",
    "BitWriter",
    "Comdat",
    "DebugInfo",
    "Disassembler",
    "ErrorHandling",
    "IRReader",
    "Linker",
    "LLJIT",
    "Transforms/PassBuilder",
)
MATCHING = """
template <class T> constexpr bool is(char letter) {
  if constexpr (__is_void(T)) return letter == 0;
  else if constexpr (__is_same(T, const char *)) return letter == 's' || letter == 'p';
  else if constexpr (__is_pointer(T)) return letter == 'p';
  else if constexpr (__is_enum(T)) return letter == 'i' && sizeof(T) == sizeof(int);
  else return (letter == 'i' && __is_same(T, int)) || (letter == 'u' && __is_same(T, unsigned))
      || (letter == 'z' && __is_same(T, size_t)) || (letter == 'd' && __is_same(T, double))
      || (letter == 'q' && __is_unsigned(T) && sizeof(T) == 8) || (letter == 'l' && __is_same(T, long long));
}
template <class R, class... A> constexpr bool has(R (*)(A...), const char *signature) {
  return (is<A>(*signature++) && ...) && *signature == ':' && is<R>(signature[1]);
}
"""


def refuted(work, claims):
    """What clang says about the claims, each a C++ expression, that are false."""
    includes = "".join(f"#include <llvm-c/{header}.h>\n" for header in ("Core", *HEADERS))
    source = work.write("claims.cpp", includes + MATCHING + "".join(f"static_assert({each});\n" for each in claims))
    flags = ("-std=c++20", "-fsyntax-only", "-ferror-limit=0", "-Werror=deprecated-declarations")
    return work.tool("clang++", *flags, f"-I{find_toolchain().prefix}/include", source, check=False).stderr


def test_every_signature_is_the_headers(work):
    claims = [f'has(LLVM{name}, "{signature}")' for name, signature in capi.C_FUNCTIONS.items()]
    assert refuted(work, claims) == ""
    assert "static assertion failed" in refuted(work, ['has(LLVMGetOperand, "pi:p")'])


def test_every_number_is_the_headers(work):
    opcodes = """Ret Br Switch IndirectBr Invoke Unreachable CallBr FNeg Add FAdd Sub FSub Mul FMul UDiv SDiv FDiv URem
        SRem FRem Shl LShr AShr And Or Xor Alloca Load Store GetElementPtr Trunc ZExt SExt FPToUI FPToSI UIToFP SIToFP
        FPTrunc FPExt PtrToInt PtrToAddr IntToPtr BitCast AddrSpaceCast ICmp FCmp PHI Call Select VAArg ExtractElement
        InsertElement ShuffleVector ExtractValue InsertValue Freeze Fence AtomicCmpXchg AtomicRMW Resume LandingPad
        CleanupRet CatchRet CatchPad CleanupPad CatchSwitch"""
    spelling = {name.lower(): name for name in opcodes.split()} | {"va_arg": "VAArg", "cmpxchg": "AtomicCmpXchg"}
    linkages = "External AvailableExternally LinkOnceAny LinkOnceODR WeakAny WeakODR Appending Internal Private"
    linkages += " ExternalWeak Common"
    types = "Half Float Double X86_FP80 FP128 PPC_FP128 BFloat Void Label Integer Function Struct Array Pointer Vector"
    types += " Metadata Token ScalableVector"
    kinds = "Argument BasicBlock Function GlobalAlias GlobalIFunc GlobalVariable MetadataAsValue InlineAsm"
    kinds += " Instruction"
    orderings = "Unordered Monotonic Acquire Release AcquireRelease SequentiallyConsistent"
    orderings = " ".join(f"AtomicOrdering{name}" for name in orderings.split())
    operations = "Xchg Add Sub And Nand Or Xor Max Min UMax UMin FAdd FSub FMax FMin UIncWrap UDecWrap USubCond USubSat"
    operations += " FMaximum FMinimum"
    models = "GeneralDynamic LocalDynamic InitialExec LocalExec"
    fast = "AllowReassoc NoNaNs NoInfs NoSignedZeros AllowReciprocal AllowContract ApproxFunc"

    def in_order(names, suffix, numbers):
        return {name + suffix: number for name, number in zip(names.split(), numbers, strict=True)}

    numbers = {
        **{spelling[name]: number for number, name in bindings.OPCODES.items() if name != "-"},
        **{f"Int{name.upper()}": number for number, name in bindings.INTEGER_PREDICATES.items()},
        **{
            f"RealPredicate{name.title()}" if name in ("true", "false") else f"Real{name.upper()}": number
            for number, name in bindings.FLOAT_PREDICATES.items()
        },
        **in_order(linkages, "Linkage", bindings.LINKAGES.values()),
        **in_order(types, "TypeKind", bindings.TYPE_KINDS),
        **in_order(kinds, "ValueKind", opening._BY_KIND),
        **in_order("DSError DSWarning DSNote", "", module._SEVERITIES),
        "ConstantDataArrayValueKind": bindings.DATA_ARRAY_KIND,
        "ConstantIntValueKind": bindings.INTEGER_KIND,
        "ConstantFPValueKind": bindings.FLOAT_KIND,
        **in_order(orderings, "", (n for n, name in bindings.ORDERINGS.items() if name != "-")),
        **in_order(" ".join(f"AtomicRMWBinOp{name}" for name in operations.split()), "", bindings.ATOMIC_OPERATIONS),
        **in_order("Default Hidden Protected", "Visibility", range(len(bindings.VISIBILITIES))),
        **in_order(models, "TLSModel", range(1, len(bindings.THREAD_LOCAL_MODELS))),
        **in_order("Any ExactMatch Largest NoDeduplicate SameSize", "ComdatSelectionKind", range(5)),
        **in_order(" ".join(f"FastMath{name}" for name in fast.split()), "", (1 << bit for bit in range(7))),
        **in_order("GEPFlagInBounds GEPFlagNUSW GEPFlagNUW", "", (1, 2, 4)),
        "DbgRecordLabel": details._LABEL_RECORD,
        "DbgRecordValue": details._VALUE_RECORD,
        "AtomicRMWBinOpAdd": builder._ATOMIC_ADD,
        "AtomicOrderingMonotonic": builder._MONOTONIC,
        "GlobalUnnamedAddr": hierarchy._GLOBAL_UNNAMED_ADDRESS,
        "ReturnStatusAction": session._RETURN_STATUS,
        "ObjectFile": module._OBJECT_FILE,
        "AssemblyFile": module._ASSEMBLY_FILE,
        "InternalLinkage": symbols._INTERNAL,
        "PrivateLinkage": symbols._PRIVATE,
        "AttributeFunctionIndex": capi.FUNCTION_INDEX,
    }
    assert refuted(work, (f"unsigned(LLVM{name}) == {number}" for name, number in numbers.items())) == ""
