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


def spelt(names, **others):
    """The C API's names by IR's spelling, which is the lower case unless `others` has it."""
    return {name.lower(): name for name in names.split()} | others


def named(pattern, spelling, numbered):
    """Pairs of a name in the C API and the number that parpm takes for it. parpm must know every name."""
    pairs = [(spelling[name], number) for number, name in numbered if name != "-"]
    assert {name for name, _ in pairs} == set(spelling.values())
    return [(pattern.format(name), number) for name, number in pairs]


def bits(flags):
    return ((1 << bit, flag) for bit, flag in enumerate(flags))


def test_every_number_is_the_headers(work):
    opcodes = """Ret Br Switch IndirectBr Invoke Unreachable CallBr FNeg Add FAdd Sub FSub Mul FMul UDiv SDiv FDiv URem
        SRem FRem Shl LShr AShr And Or Xor Alloca Load Store GetElementPtr Trunc ZExt SExt FPToUI FPToSI UIToFP SIToFP
        FPTrunc FPExt PtrToInt PtrToAddr IntToPtr BitCast AddrSpaceCast ICmp FCmp PHI Call Select ExtractElement
        InsertElement ShuffleVector ExtractValue InsertValue Freeze Fence AtomicRMW Resume LandingPad
        CleanupRet CatchRet CatchPad CleanupPad CatchSwitch"""
    linkages = spelt("External Appending Internal Private Common", available_externally="AvailableExternally")
    linkages |= spelt("", linkonce="LinkOnceAny", linkonce_odr="LinkOnceODR", weak="WeakAny", weak_odr="WeakODR")
    linkages["extern_weak"] = "ExternalWeak"
    orderings = spelt("Unordered Monotonic Acquire Release", acq_rel="AcquireRelease", seq_cst="SequentiallyConsistent")
    operations = spelt("Xchg Add Sub And Nand Or Xor Max Min UMax UMin FAdd FSub FMax FMin FMaximum FMinimum")
    operations |= spelt("", uinc_wrap="UIncWrap", udec_wrap="UDecWrap", usub_cond="USubCond", usub_sat="USubSat")
    models = {
        name.lower(): f"{name}TLSModel" for name in ("GeneralDynamic", "LocalDynamic", "InitialExec", "LocalExec")
    }
    comdats = spelt("Any ExactMatch Largest NoDeduplicate SameSize")
    fast = {"reassoc": "AllowReassoc", "nnan": "NoNaNs", "ninf": "NoInfs", "nsz": "NoSignedZeros"}
    fast |= {"arcp": "AllowReciprocal", "contract": "AllowContract", "afn": "ApproxFunc"}
    integer = spelt("EQ NE UGT UGE ULT ULE SGT SGE SLT SLE")
    real = spelt("OEQ OGT OGE OLT OLE ONE ORD UNO UEQ UGT UGE ULT ULE UNE")
    real |= {"true": "PredicateTrue", "false": "PredicateFalse"}

    numbers = [
        *named("{}", spelt(opcodes, va_arg="VAArg", cmpxchg="AtomicCmpXchg"), bindings.OPCODES.items()),
        *named("Int{}", integer, bindings.INTEGER_PREDICATES.items()),
        *named("Real{}", real, bindings.FLOAT_PREDICATES.items()),
        *named("{}Linkage", linkages, bindings.LINKAGE_NAMES.items()),
        *named("DS{}", spelt("Error Warning Note"), module._SEVERITIES.items()),
        *named("AtomicOrdering{}", orderings, bindings.ORDERINGS.items()),
        *named("AtomicRMWBinOp{}", operations, bindings.ATOMIC_OPERATIONS.items()),
        *named("{}Visibility", spelt("Default Hidden Protected"), enumerate(bindings.VISIBILITIES)),
        *named("{}", models | {None: "NotThreadLocal"}, enumerate(bindings.THREAD_LOCAL_MODELS)),
        *named("{}ComdatSelectionKind", comdats, enumerate(bindings.COMDAT_KINDS)),
        *named("FastMath{}", fast, bits(bindings.FAST_MATH_FLAGS)),
        *named("GEPFlag{}", spelt("InBounds NUSW NUW"), bits(bindings.ADDRESS_FLAGS)),
        ("ConstantDataArrayValueKind", bindings.DATA_ARRAY_KIND),
        ("ConstantIntValueKind", bindings.INTEGER_KIND),
        ("ConstantFPValueKind", bindings.FLOAT_KIND),
        ("DbgRecordLabel", details._LABEL_RECORD),
        ("DbgRecordValue", details._VALUE_RECORD),
        ("AtomicRMWBinOpAdd", builder._ATOMIC_ADD),
        ("AtomicOrderingMonotonic", builder._MONOTONIC),
        ("GlobalUnnamedAddr", hierarchy._GLOBAL_UNNAMED_ADDRESS),
        ("ReturnStatusAction", session._RETURN_STATUS),
        ("ReturnStatusAction", module._RETURN_STATUS),
        ("ObjectFile", module._OBJECT_FILE),
        ("AssemblyFile", module._ASSEMBLY_FILE),
        ("ExternalLinkage", symbols._EXTERNAL),
        ("AvailableExternallyLinkage", symbols._AVAILABLE_EXTERNALLY),
        ("LinkOnceAnyLinkage", symbols._LINK_ONCE),
        ("LinkOnceODRLinkage", symbols._LINK_ONCE_ODR),
        ("InternalLinkage", symbols._INTERNAL),
        ("PrivateLinkage", symbols._PRIVATE),
        ("AttributeFunctionIndex", capi.FUNCTION_INDEX),
    ]
    assert refuted(work, (f"unsigned(LLVM{name}) == {number}" for name, number in numbers)) == ""


def test_every_kind_of_type_and_value_is_the_headers(work):
    types = spelt("Void Label Integer Function Struct Array Pointer Metadata Token")
    types |= {"float": "Half Float Double X86_FP80 FP128 PPC_FP128 BFloat", "vector": "Vector ScalableVector"}
    values = spelt("Argument Function InlineAsm Instruction", block="BasicBlock", variable="GlobalVariable")
    values |= {"global": "GlobalAlias GlobalIFunc", "value": "MetadataAsValue"}
    classes = {number: wrapper.__name__.lower() for number, wrapper in opening._BY_KIND.items()}
    claims = []
    for suffix, headers, own in (("TypeKind", types, bindings.TYPE_KINDS), ("ValueKind", values, classes)):
        assert set(own.values()) == set(headers)
        for kind, names in headers.items():
            mask = " | ".join(f"1ull << LLVM{name}{suffix}" for name in names.split())
            claims.append(f"({mask}) == {sum(1 << number for number in own if own[number] == kind)}")
    assert refuted(work, claims) == ""
