"""What rustc is told so that it stops short of LLVM's work, and the options that do that work as it would have."""

import re
from pathlib import Path

from parpm.frontends.refusals import TOOLCHAIN, Refusal
from parpm.frontends.rustc.invocation import Invocation
from parpm.llvm.flags import NO_UNROLLING
from parpm.options import Options
from parpm.plan.standard import DROP_DEBUG_INFO
from parpm.support.children import run_child
from parpm.support.errors import readable

# From rustc's `configure_llvm` and `LLVMRustCreateTargetMachine`.
_AS_RUSTC = (
    *("-function-sections", "-data-sections", "-trap-unreachable", "-no-trap-after-noreturn", "-addrsig=false"),
    *("-x86-relax-relocations=false", "-emit-call-site-info=false", "-generate-arange-section"),
)
_FOR_SIZE = ("-vectorize-slp=false", "-vectorize-loops=false", *NO_UNROLLING)
_FOR_LEVEL = {"2": ("-vectorize-slp=false",), "3": (), "s": _FOR_SIZE, "z": _FOR_SIZE}
# Rust has many tiny functions, which every shard that calls them must import. A large module can afford fewer shards.
_LARGE_SHARD, _LARGE_BITCODE = 20_000, 12 << 20
_PROBE = b"#![no_std] #[no_mangle] pub fn probe() {}"
_PROBE_FLAGS = ("--crate-type=lib", "--emit=llvm-ir=-", "-Cno-prepopulate-passes")


def front_end_flags(invocation: Invocation) -> list[str]:
    # In the merged module, the last marks the functions that no pass has seen: those of this crate.
    return ["-Clinker-plugin-lto", "-Cno-prepopulate-passes", *(["-Cno-redzone"] if invocation.is_fat else [])]


def processor_flags(rustc: str, invocation: Invocation, folder: Path) -> list[str]:
    """LLVM's flags for the processor of functions that name none, such as the standard library's.

    Only rustc knows LLVM's words for its own flags, so it compiles a probe.
    """
    if not invocation.processor_flags:
        return []
    probe = run_child([rustc, "-", *_PROBE_FLAGS, f"--out-dir={folder}", *invocation.processor_flags], _PROBE)
    attributes = dict(re.findall(r'"target-(cpu|features)"="([^"]*)"', readable(probe.stdout)))
    if probe.returncode or "cpu" not in attributes:
        raise Refusal(TOOLCHAIN, "rustc does not say which instructions its flags allow")
    return [f"-{flag}={attributes[key]}" for flag, key in (("mcpu", "cpu"), ("mattr", "features")) if key in attributes]


def back_end_options(invocation: Invocation, processor: list[str], size: int) -> Options:
    codegen, level = invocation.codegen, invocation.level
    passes = [f"{'rust-lto' if invocation.is_fat else 'rust'}<O{level}>"]
    if not invocation.archive and codegen.get("strip") in ("debuginfo", "symbols"):
        # The standard library brings its own, which the linker would drop.
        passes.insert(0, DROP_DEBUG_INFO)
    flags = [*_AS_RUSTC, *_FOR_LEVEL[level], *processor]
    return Options(
        level="3" if level == "3" else "2",
        relocation_model="static" if codegen.get("relocation-model") == "static" else "pic",
        shard_size=_LARGE_SHARD if size > _LARGE_BITCODE else None,
        passes=",".join(passes),
        llvm_args=tuple(flags),
    )
