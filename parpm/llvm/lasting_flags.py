"""Which of LLVM's flags may outlast the job that sets them.

LLVM's reset restores an option's own value. It does not undo a callback, storage elsewhere or a value that was read
once. So a flag lasts unless it is listed here, and `tests/cache/test_lasting_flags.py` tries each one that is.
"""

from collections.abc import Iterable

from parpm.llvm.flags import name_of

_PARPM = """
    disable-auto-upgrade-debug-info relocation-model code-model mcpu mattr emit-call-site-info addrsig
    large-data-threshold inlinedefault-threshold locally-hot-callsite-threshold preserve-ll-uselistorder icp-lto
    inline-cold-callsite-threshold
"""
_LAUNCHER = """
    function-sections data-sections unique-section-names nozero-initialized-in-bss use-ctors emulated-tls
    enable-tlsdesc x86-relax-relocations mc-relax-all enable-no-infs-fp-math enable-no-nans-fp-math fp-contract
    debugger-tune strict-dwarf force-dwarf-frame-section target-abi align-loops vectorize-loops vectorize-slp
    trap-unreachable no-trap-after-noreturn inline-deferral do-counter-promotion instrprof-atomic-counter-update-all
    asan-recover asan-globals-live-support pgo-warn-misexpect
    interleave-loops unroll-threshold-default unroll-threshold-aggressive unroll-allow-partial unroll-peel-max-count
"""
# The launcher honours these after -mllvm. Others add passes, count across the module or print at exit.
_TUNING = """
    inline-threshold inlinehint-threshold inlinecold-threshold force-vector-width force-vector-interleave
    slp-threshold unroll-threshold unroll-count unroll-max-count unroll-runtime align-all-functions
    align-all-nofallthru-blocks x86-branches-within-32B-boundaries x86-align-branch x86-align-branch-boundary
    x86-pad-max-prefix-size x86-asm-syntax x86-cmov-converter generate-arange-section
"""
TUNING = frozenset(_TUNING.split())
RESETTABLE = TUNING.union(_PARPM.split(), _LAUNCHER.split())
"""These flags are undone by a reset, and name no file."""

# These count through all of a worker's jobs, even if they are set again.
_COUNTING = frozenset({"opt-bisect", "opt-bisect-limit", "debug-counter"})


def lasting(flags: Iterable[str]) -> tuple[str, ...]:
    return tuple(flag for flag in flags if name_of(flag) not in RESETTABLE)


def counting(flags: Iterable[str]) -> list[str]:
    return [flag for flag in flags if name_of(flag) in _COUNTING]
