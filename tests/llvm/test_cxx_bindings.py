"""What parpm assumes of LLVM's C++ functions and classes is what its headers say.

One file calls each function through the headers, and declares it again with the binding's types. clang lowers both to
IR, which shows how each argument and result is passed. It is compiled once, since the headers take seconds.
"""

import ctypes
import re

import pytest

from parpm.llvm import capi, large_data, pass_builder
from parpm.llvm.ir import analyses, editing
from parpm.llvm.module import Module
from parpm.llvm.process_state import llvm_flags
from parpm.llvm.signatures import CXX_FUNCTIONS
from parpm.llvm.toolchains.choice import find_toolchain
from parpm.support.errors import ParpmError
from tests.workbench import Workbench

HEADERS = """Analysis/AliasAnalysis Analysis/BlockFrequencyInfo Analysis/LoopInfo Analysis/PostDominators
    Analysis/ScalarEvolution CodeGen/CommandFlags IR/DebugProgramInstruction IR/LLVMRemarkStreamer Passes/PassBuilder
    ProfileData/InstrProf Remarks/RemarkStreamer Target/TargetMachine Transforms/Utils/Cloning
    Transforms/Utils/ModuleUtils"""
NAMESPACES = ("llvm", "llvm::cl", "llvm::codegen")
SCALARS = {
    **{ctypes.c_void_p: "void *", ctypes.c_char_p: "char *", ctypes.c_int: "int", ctypes.c_uint: "unsigned"},
    **{ctypes.c_uint64: "uint64_t", ctypes.c_uint8: "uint8_t", ctypes.c_bool: "bool", None: "void"},
}
STRUCTURES = (capi.Expected, capi.Opaque, capi.StringRef)
# Each is wrong in one way: an argument too few, a narrow argument, a narrow result, a result that is not in memory.
PLANTED = {"AppendToUsed": "pp:", "NameProfileFile": "psu:", "BlockFrequency": "pp:u", "Materialise": "p:p"}
# The memory in which parpm has LLVM build each object.
ROOM = {
    **dict.fromkeys(
        (
            *("PassBuilder", "PassInstrumentationCallbacks", "ModulePassManager", "std::optional<PGOOptions>"),
            *("LoopAnalysisManager", "FunctionAnalysisManager", "CGSCCAnalysisManager", "ModuleAnalysisManager"),
            "raw_fd_ostream",
        ),
        pass_builder._ROOM,
    ),
    **dict.fromkeys(("PipelineTuningOptions", "MemoryLocation"), ctypes.sizeof(capi.Opaque)),
    "ValueToValueMapTy": editing._VALUE_MAP_SIZE,
}
NUMBERS = {
    "CodeModel::Medium": large_data._MODELS["medium"],
    "CodeModel::Large": large_data._MODELS["large"],
    "ScalarEvolution::Exact": analyses._EXACT,
    "ScalarEvolution::HINT_RANGE_SIGNED": analyses._SIGNED,
    "LocationSize::BeforeOrAfterPointer": analyses._ANY_SIZE,
    **{f"AliasResult::{name.title()}Alias": number for number, name in enumerate(analyses._OVERLAPS)},
}


def items(text):
    """Split at the commas outside brackets."""
    found, depth = [""], 0
    for character in text:
        depth += (character in "<({[") - (character in ">)}]")
        if character == "," and not depth:
            found.append("")
        else:
            found[-1] += character
    return [item.strip() for item in found if item]


def call_of(demangled):
    name, parameters = re.fullmatch(r"([^(]*)\((.*)\)(?: const)?", demangled).groups()
    owner, _, member = name.rpartition("::")
    arguments = ", ".join(f"any<{each}>()" for each in items(parameters))
    if owner in NAMESPACES:
        return f"{name}({arguments})"
    if owner.endswith(f"::{member}"):
        return f"::new (any<void *>()) {owner}({arguments})"
    return f"any<{owner} &>().{name}({arguments})"


def cxx_type(ctype):
    if ctype in SCALARS:
        return SCALARS[ctype]
    if ctype in STRUCTURES:
        return f"Bound{ctype.__name__}"
    return f"std::array<{cxx_type(ctype._type_)}, {ctype._length_}>"


def declared(name, signature):
    arguments, result = signature.split(":")
    types = [cxx_type(capi._TYPES[letter]) for letter in arguments]
    return f'extern "C" {cxx_type(capi._TYPES[result])} {name}({", ".join(types)}); auto *keep_{name} = {name};'


@pytest.fixture(scope="module")
def lowered(tmp_path_factory):
    work = Workbench(tmp_path_factory.mktemp("headers"))
    demangled = work.tool("llvm-cxxfilt", *(symbol for _, symbol in CXX_FUNCTIONS.values())).stdout.splitlines()
    lines = [f"#include <llvm/{header}.h>" for header in HEADERS.split()]
    lines += ["using namespace llvm;", "template <class T> T any();"]
    for structure in STRUCTURES:
        members = "".join(f"{cxx_type(ctype)} {member};" for member, ctype in structure._fields_)
        lines.append(f"struct {cxx_type(structure)} {{ {members} }};")
    for (name, (signature, _)), call in zip(CXX_FUNCTIONS.items(), map(call_of, demangled), strict=True):
        lines += [f"void call_{name}() {{ (void){call}; }}", declared(f"bound_{name}", signature)]
        if (result := capi._TYPES[signature.partition(":")[2]]) in STRUCTURES:
            lines.append(f"static_assert(sizeof({call}) <= {ctypes.sizeof(result)});")
    lines += [declared(f"planted_{name}", signature) for name, signature in PLANTED.items()]
    lines += [f"static_assert(sizeof({name}) <= {size});" for name, size in ROOM.items()]
    lines += [f"static_assert(uint64_t({name}) == {number}ull);" for name, number in NUMBERS.items()]
    lines.append("size_t threshold_offset = offsetof(TargetMachine, LargeDataThreshold);")
    flags = ("-std=c++17", "-w", "-fno-access-control", "-fno-exceptions", "-S", "-emit-llvm", "-o", "-")
    source = work.write("calls.cpp", "\n".join(lines))
    done = work.tool("clang++", *flags, f"-I{find_toolchain().prefix}/include", source, check=False)
    assert done.stderr == ""
    return done.stdout


def passing(ir, symbol):
    """How a function's result and arguments travel. An address and a 64-bit number travel alike."""
    found = re.search(rf"(?m)^(?:declare|define) (.*)@{symbol}\((.*)", ir)
    assert found, f"the headers have no {symbol}"
    parameters = items(re.match(r"(?:[^()]|\([^()]*\))*", found[2])[0])
    scalars = [
        " ".join(re.findall(r"\b(sret|byval)\(", each) or re.findall(r"\b(?:void|ptr|i\d+|float|double)\b", bare))
        for each in (found[1], *parameters)
        for bare in [re.sub(r"\([^()]*\)", "", each)]
    ]
    return [each.replace("ptr", "i64") for each in scalars]


def test_every_function_is_called_as_its_header_declares_it(lowered):
    bound = {name: passing(lowered, f"bound_{name}") for name in CXX_FUNCTIONS}
    assert bound == {name: passing(lowered, symbol) for name, (_, symbol) in CXX_FUNCTIONS.items()}


@pytest.mark.parametrize("name", PLANTED)
def test_a_wrong_signature_is_noticed(lowered, name):
    assert passing(lowered, f"planted_{name}") != passing(lowered, CXX_FUNCTIONS[name][1])


@pytest.mark.parametrize("model", large_data._MODELS)
def test_the_large_data_threshold_is_found_where_the_header_has_it_or_not_at_all(lowered, model, monkeypatch):
    offset, flags = int(re.search(r"@threshold_offset = .* i64 (\d+)", lowered)[1]), [f"-code-model={model}"]
    with llvm_flags(flags):
        module = Module(b"", [], keep_names=False)
        module.aim_at({"triple": "x86_64-unknown-linux-gnu", "codegen_level": 2, "flags": flags})
        assert large_data.threshold_offset(module.machine, large_data._MODELS[model]) == offset
        # The place still looks right, but LLVM does not act on it.
        monkeypatch.setattr(capi.llvm, "IsLargeGlobal", lambda machine, variable: True)
        with pytest.raises(ParpmError, match="unknown layout"):
            large_data.threshold_offset(module.machine, large_data._MODELS[model])
