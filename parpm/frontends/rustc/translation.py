"""What rustc is told so that it stops short of LLVM's work, and the options that do that work as it would have."""

from parpm.frontends.rustc.invocation import Invocation
from parpm.options import Options
from parpm.plan.standard import DROP_DEBUG_INFO

# From rustc's `configure_llvm` and `LLVMRustCreateTargetMachine`.
_AS_RUSTC = (
    *("-function-sections", "-data-sections", "-trap-unreachable", "-no-trap-after-noreturn", "-addrsig=false"),
    *("-x86-relax-relocations=false", "-emit-call-site-info=false", "-generate-arange-section"),
)
# Rust has many tiny functions, which every shard that calls them must import. A large module can afford fewer shards.
_LARGE_SHARD, _LARGE_BITCODE = 20_000, 12 << 20


def front_end_flags(invocation: Invocation) -> list[str]:
    # In the merged module, the last marks the functions that no pass has seen: those of this crate.
    return ["-Clinker-plugin-lto", "-Cno-prepopulate-passes", *(["-Cno-redzone"] if invocation.is_fat else [])]


def back_end_options(invocation: Invocation, size: int, *, exact: bool) -> Options:
    codegen, level = invocation.codegen, invocation.level
    passes = [f"{'rust' if not invocation.is_fat else 'rust-exact-lto' if exact else 'rust-lto'}<O{level}>"]
    if not invocation.archive and codegen.get("strip") in ("debuginfo", "symbols"):
        # The standard library brings its own, which the linker would drop.
        passes.insert(0, DROP_DEBUG_INFO)
    flags = [*_AS_RUSTC, *(["-vectorize-slp=false"] if level == "2" else [])]
    flags += [f"-mcpu={codegen['target-cpu']}"] if codegen.get("target-cpu", "native") != "native" else []
    return Options(
        level="2" if level == "2" else "3",
        relocation_model="static" if codegen.get("relocation-model") == "static" else "pic",
        shard_size=_LARGE_SHARD if size > _LARGE_BITCODE else None,
        passes=",".join(passes),
        llvm_args=tuple(flags),
    )
