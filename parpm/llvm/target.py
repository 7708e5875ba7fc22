"""Works out a module's target from the module itself and the user's overrides."""

from parpm.llvm.capi import llvm, take_message
from parpm.llvm.flags import Target
from parpm.llvm.module import Module
from parpm.llvm.symbols import defined_functions
from parpm.options import Options
from parpm.support.errors import readable

_CODEGEN_LEVELS = {"0": 0, "1": 1, "2": 2, "3": 3, "s": 2, "z": 2}
_CODE_MODELS = dict(enumerate(("tiny", "small", "kernel", "medium", "large")))
# Each function names its own CPU, so the machine's only serves those that name none.
_BASELINE_CPUS = {"x86_64": "x86-64", "aarch64": "generic"}
_NOT_ELF = ("darwin", "macos", "ios", "tvos", "watchos", "xros", "driverkit", "windows", "uefi", "macho", "coff")
_WITHOUT_ADDRSIG = ("android", "netbsd", "ps4", "wasm", "aix", "zos", "spirv")
_NARROW_POINTERS = ("x32", "ilp32")


def choose_target(module: Module, options: Options) -> Target:
    named = options.triple.encode() if options.triple else llvm.GetTarget(module.pointer)
    triple = readable(take_message(llvm.NormalizeTargetTriple(named) if named else llvm.GetDefaultTargetTriple()))
    flags = [f"-relocation-model={options.relocation_model or _relocation_model(module)}"]
    flags += _processor_flags(module, triple, options)
    stated_model = module.integer_flag(b"Code Model")
    if code_model := options.code_model or _CODE_MODELS.get(-1 if stated_model is None else stated_model):
        flags.append(f"-code-model={code_model}")
    if threshold := module.integer_flag(b"Large Data Threshold"):
        flags.append(f"-large-data-threshold={threshold}")
    if not any(part.startswith((*_NOT_ELF, *_WITHOUT_ADDRSIG)) for part in triple.split("-")):
        # Where clang writes it, so that a linker's --icf=safe knows whose addresses matter.
        flags.append("-addrsig")
    if module.has_debug_info and options.level != "0":
        flags.append("-emit-call-site-info")
    return {"triple": triple, "codegen_level": _CODEGEN_LEVELS[options.level], "flags": flags}


def retarget(module: Module, target: Target, options: Options) -> None:
    """Make the module agree with the target. The target's flags must be in force."""
    module.aim_at(target)
    layout = llvm.CreateTargetDataLayout(module.machine)
    llvm.SetTarget(module.pointer, target["triple"].encode())
    llvm.SetModuleDataLayout(module.pointer, layout)
    llvm.DisposeTargetData(layout)
    if not (options.cpu or options.features):
        return
    for function in defined_functions(module):
        if options.cpu:
            function.set_setting(b"target-cpu", _cpu(options.cpu).encode())
            function.set_setting(b"tune-cpu", _cpu(options.cpu).encode())
        if options.features:
            features = (function.setting(b"target-features"), options.features.encode())
            function.set_setting(b"target-features", b",".join(filter(None, features)))


def can_link_shards(triple: str) -> bool:
    architecture, *rest = triple.split("-")
    is_elf64 = not any(part.startswith(_NOT_ELF) or part.endswith(_NARROW_POINTERS) for part in rest)
    return architecture in _BASELINE_CPUS and is_elf64


def _relocation_model(module: Module) -> str:
    # A front end that signs its work also states the PIC level. Other IR gets code that links anywhere.
    silent = not module.has_metadata(b"llvm.ident") and module.integer_flag(b"wchar_size") is None
    return "pic" if silent or module.integer_flag(b"PIC Level") else "static"


def _processor_flags(module: Module, triple: str, options: Options) -> list[str]:
    cpu, features = _BASELINE_CPUS.get(triple.partition("-")[0], ""), ""
    if not cpu and (function := next(defined_functions(module), None)):
        # On other architectures the machine's features select the ABI that the object declares.
        cpu, features = readable(function.setting(b"target-cpu")), readable(function.setting(b"target-features"))
    cpu, features = _cpu(options.cpu or cpu), ",".join(filter(None, (features, options.features)))
    return [f"-{flag}={value}" for flag, value in (("mcpu", cpu), ("mattr", features)) if value]


def _cpu(name: str) -> str:
    return readable(take_message(llvm.GetHostCPUName())) if name == "native" else name
