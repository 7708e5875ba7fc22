"""Everything that IR can say about a symbol or a module, and what splitting does with it.

These tables are allow-lists. What they lack keeps its users together if it has any, and the module whole if not.
"""

from enum import Enum, auto
from typing import NamedTuple


class Rule(Enum):
    COPIED = auto()
    """It goes wherever the text that has it goes, stand-ins included."""
    DROPPED = auto()
    """The definition keeps it, and a declaration that stands in for it does not."""
    TOGETHER = auto()
    """What has it shares a shard with what it refers to."""
    SECTION = auto()
    """Its value names a section, whose contents go to the home shard."""
    SYMBOLS = auto()
    """It is copied. Its value names symbols as text, so every shard declares those and their owners keep them."""
    HOME = auto()
    """It goes to the home shard alone."""
    WHOLE = auto()
    """A module that has it is not split."""


class Entry(NamedTuple):
    rule: Rule
    reason: str


class Table(dict[bytes, Entry]):
    """A name that ends in `*` stands for all that start so. Names are apart by spaces, or by commas if any."""

    def __init__(self, *rows: tuple[Rule, str, str]) -> None:
        for rule, reason, names in rows:
            for name in filter(str.strip, names.split("," if "," in names else None)):
                self[name.strip().encode()] = Entry(rule, reason)
        self._prefixes = sorted((name[:-1] for name in self if name.endswith(b"*")), key=len, reverse=True)

    def entry(self, name: bytes) -> Entry | None:
        return self.get(name) or next((self[stem + b"*"] for stem in self._prefixes if name.startswith(stem)), None)

    def rule(self, name: bytes) -> Rule | None:
        entry = self.entry(name)
        return entry.rule if entry else None


class Linkage(NamedTuple):
    binding: str
    """The symbol's binding in the object: local, weak, global, or none if nothing is emitted under the name."""
    discardable: bool
    """Its owner may delete it once nothing uses it."""
    replaceable: bool
    """The linker may choose a definition that behaves differently."""


LINKAGES = {
    b"": Linkage("global", discardable=False, replaceable=False),
    b"private": Linkage("local", discardable=True, replaceable=False),
    b"internal": Linkage("local", discardable=True, replaceable=False),
    b"available_externally": Linkage("none", discardable=True, replaceable=False),
    b"linkonce": Linkage("weak", discardable=True, replaceable=True),
    b"linkonce_odr": Linkage("weak", discardable=True, replaceable=False),
    b"weak": Linkage("weak", discardable=False, replaceable=True),
    b"weak_odr": Linkage("weak", discardable=False, replaceable=False),
    b"common": Linkage("global", discardable=False, replaceable=True),
    b"appending": Linkage("none", discardable=False, replaceable=False),
}

# fmt: off
ATTRIBUTES = Table(
    (Rule.DROPPED, "it means nothing on a definition, and on a declaration it promises no calls back into the module",
        "nocallback"),
    (Rule.COPIED, "it is a fact about a parameter or a result, which caller and callee must agree on",
        """align allocalign allocptr byref byval captures dead_on_return dead_on_unwind dereferenceable
        dereferenceable_or_null elementtype immarg inalloca initializes inreg nest noalias noext nofpclass nonnull
        noundef preallocated range readnone readonly returned signext sret swiftasync swifterror swiftself writable
        writeonly zeroext"""),
    (Rule.COPIED, "it is as true of a call from another shard as of one from the owner",
        """allockind allocsize builtin cold convergent hot memory mustprogress nobuiltin nocreateundeforpoison
        nodivergencesource noduplicate nofree nomerge nonlazybind norecurse noreturn nosync nounwind returns_twice
        speculatable strictfp willreturn alloc-family dontcall-error dontcall-warn no-prototype thunk llvm.assume
        no_callee_saved_registers no_caller_saved_registers aarch64_* _ZGV*"""),
    (Rule.COPIED, "it steers the inliner, which sees it on every copy",
        """alwaysinline coro_elide_safe coro_only_destroy_when_complete inlinehint noinline presplitcoroutine
        call-inline-cost call-threshold-bonus function-inline-* inline-max-stacksize no-inline-line-tables"""),
    (Rule.COPIED, "it says how one function's own code is optimised and generated",
        """alignstack disable_sanitizer_instrumentation fn_ret_thunk_extern hybrid_patchable jumptable minsize naked
        nocf_check noimplicitfloat noprofile noredzone nosanitize_bounds nosanitize_coverage null_pointer_is_valid
        optdebug optforfuzzing optnone optsize safestack sanitize_address sanitize_alloc_token sanitize_hwaddress
        sanitize_memory sanitize_memtag sanitize_numerical_stability sanitize_realtime sanitize_realtime_blocking
        sanitize_thread sanitize_thread_no_checking_at_run_time sanitize_type shadowcallstack skipprofile
        speculative_load_hardening ssp sspreq sspstrong uwtable vscale_range
        aarch64-jump-table-hardening allow_direct_access_in_hot_patch_function approx-func-fp-math backchain
        branch-protection-pauth-lr branch-target-enforcement cfi-canonical-jump-table
        correctly-rounded-divide-sqrt-fp-math denormal-fp-math denormal-fp-math-f32 disable-tail-calls fentry-call
        fmv-features frame-pointer function-instrument guard_nocf guarded-control-stack indirect-tls-seg-refs
        denormal_fpenv noipa hwasan-abi parpm-held parpm-optimised
        less-precise-fpmad loader-replaceable marked_for_windows_hot_patching memprof min-legal-vector-width
        mnop-mcount mrecord-mcount no-builtin-* no-builtins no-infs-fp-math no-jump-tables no-nans-fp-math
        no-realign-stack no-signed-zeros-fp-math no-stack-arg-probe no-trapping-math nooutline patchable-function
        patchable-function-entry patchable-function-entry-section patchable-function-prefix prefer-vector-width
        profile-sample-accurate ptrauth-* reciprocal-estimates sample-profile-suffix-elision-policy
        sign-return-address sign-return-address-key split-stack stack-probe-size stack-protector-buffer-size
        stackrealign target-cpu target-features tune-cpu uniform-work-group-size unsafe-fp-math use-sample-profile
        use-soft-float warn-stack-size xray-* zero-call-used-regs"""),
    (Rule.COPIED, "only a plugin's passes read it", "plugin.*"),
    (Rule.SYMBOLS, "a pass or code generation adds a call to the function that it names",
        """alloc-variant-zeroed instrument-function-entry instrument-function-entry-inlined instrument-function-exit
        instrument-function-exit-inlined modular-format probe-stack trap-func-name vector-function-abi-variant"""),
    (Rule.SECTION, "it is `#pragma clang section`",
        "bss-section data-section implicit-section-name relro-section rodata-section"),
)

# What follows a symbol's type or value, apart from attributes and metadata.
PROPERTIES = Table(
    (Rule.COPIED, "it decides how code addresses the symbol", "align code_model sanitize_memtag"),
    (Rule.DROPPED, "only the definition is instrumented", "no_sanitize_* sanitize_address_dyninit"),
    (Rule.SECTION, "it is copied too, since a section can make a symbol large", "section"),
    (Rule.TOGETHER, "the group, or the data before the code, is emitted once and whole", "comdat prefix prologue"),
    (Rule.WHOLE, "it makes a table that covers the whole module", "gc partition"),
)

METADATA = Table(
    (Rule.COPIED, "it is a fact about one instruction, or about a scope within one function",
        """tbaa dbg llvm.loop noalias alias.scope noundef range nonnull align prof DIAssignID tbaa.struct srcloc
        alloc_token annotation callee_type callees callsite captures coro.outside.frame dereferenceable
        dereferenceable_or_null fpmath heapallocsite invariant.group invariant.load irr_loop llvm.access.group
        llvm.mem.parallel_loop_access llvm.preserve.access.index make.implicit memprof mmra noalias.addrspace nofree
        call_target inline_history mem.cache_hint
        nontemporal nosanitize unpredictable clang.imprecise_release clang.arc.no_objc_arc_exceptions"""),
    (Rule.DROPPED, "it shapes how the definition is emitted, or only lets callers be optimised further",
        """absolute_symbol callback exclude func_sanitize kcfi_type pcsections section_prefix type vcall_visibility
        PGOFuncName PGOName guid unsafe-stack-size"""),
    (Rule.COPIED, "only a plugin's passes read it", "plugin.*"),
    (Rule.TOGETHER, "it ties one symbol's section to another's", "associated implicit.ref"),
)

NAMED_METADATA = Table(
    (Rule.COPIED, "passes and code generation read it", "llvm.module.flags llvm.errno.tbaa llvm.dbg.cu"),
    (Rule.HOME, "only a module pass reads it", "llvm.gcov llvm.asan.globals llvm.tysan.globals"),
    (Rule.COPIED, "inline assembly reads the register that it names", "llvm.named.register.*"),
    (Rule.HOME, "it is written to the object once",
        "llvm.ident llvm.commandline llvm.dependent-libraries llvm.linker.options"),
)

MODULE_FLAGS = Table(
    (Rule.COPIED, "it sets how each function is optimised and generated",
        """Code Model, Large Data Threshold, PIC Level, PIE Level, SemanticInterposition, RtLibUseGOT,
        direct-access-external-data, wchar_size, min_enum_size, uwtable, frame-pointer, override-stack-alignment,
        MaxTLSAlign, SkipRaxSetup, function_return_thunk_extern, indirect_branch_cs_prefix, stack-protector-guard*,
        probe-stack, stack-probe-size, no-stack-arg-probe, kcfi, kcfi-*, cfi-normalize-integers, target-abi, openmp,
        ProfileSummary, CSProfileSummary, EnableValueProfiling,
        StrictVTablePointers, StrictVTablePointersRequirement, alloc-token-*,
        nosanitize_*, NumRegisterParameters, Unique Source File Identifier"""),
    (Rule.COPIED, "each shard writes the same note for it, and the join keeps one",
        """cf-protection-*, branch-target-enforcement, branch-protection-pauth-lr, guarded-control-stack,
        sign-return-address*, aarch64-elf-pauthabi-*, ptrauth-*, tag-stack-memory-buildattr"""),
    (Rule.COPIED, "it sets the form of debug information",
        "Debug Info Version, Dwarf Version, DWARF64, debug-info-assignment-tracking"),
    (Rule.COPIED, "only link-time optimisation reads it", "ThinLTO EnableSplitLTOUnit UnifiedLTO LTOPostLink"),
    (Rule.HOME, "it is a table of calls that is written to the object once", "CG Profile,"),
    (Rule.WHOLE, "deleting a virtual function needs every call in sight", "Virtual Function Elim,"),
)

# The names after `llvm.`, each with all its overloads and members.
INTRINSICS = Table(
    (Rule.COPIED, "it becomes code within its function, or a call to a library by name",
        """abs acos addressofreturnaddress adjust alloc allow annotation arithmetic asan asin assume atan atan2
        bitreverse bswap call callbr canonicalize ceil clear_cache clmul codeview convert copysign coro cos cosh ctlz
        ctpop cttz dbg debugtrap donothing eh exp exp10 exp2 expect fabs fake floor fma fmuladd fptosi fptoui fptrunc
        frameaddress frexp fshl fshr get hwasan invariant is launder ldexp lifetime llrint llround load log log10 log2
        loop lrint lround masked matrix maximum maximumnum maxnum memcpy memmove memset minimum minimumnum minnum modf
        nearbyint objc objectsize pcmarker pow powi prefetch preserve protected ptr ptrauth ptrmask read_register
        read_volatile_register readcyclecounter readsteadycounter reloc reset returnaddress rint round roundeven sadd
        scmp sdiv seh set sideeffect sin sincos sincospi sinh smax smin smul sponentry sqrt ssa sshl ssub stackaddress
        stackguard stackprotector stackrestore stacksave start stepvector strip swift tan tanh test thread threadlocal
        trap trunc uadd ubsantrap ucmp udiv umax umin umul ushl usub va_copy va_end va_start var vector vp vscale
        write_register xray experimental.constrained experimental.convergence experimental.cttz experimental.get
        experimental.memset experimental.noalias experimental.vector experimental.vp experimental.widenable"""),
    (Rule.COPIED, "it is one of a processor's instructions",
        "aarch64 amdgcn arm bpf dx hexagon loongarch mips nvvm ppc r600 riscv s390 spv ve wasm x86 xcore"),
    (Rule.WHOLE, "it adds to a table that covers the whole module",
        """experimental.deoptimize experimental.gc experimental.guard experimental.patchpoint experimental.stackmap
        gcread gcroot gcwrite instrprof pseudoprobe"""),
    (Rule.WHOLE, "it is resolved against the types of the whole module", "icall public type"),
    (Rule.WHOLE, "it reaches into another function's frame", "localaddress localescape localrecover"),
    (Rule.WHOLE, "it makes the whole object's stack executable", "init"),
)

# The variables whose names start with `llvm.`.
SPECIAL_VARIABLES = Table(
    (Rule.COPIED, "each shard lists its own members", "llvm.used llvm.compiler.used"),
    (Rule.HOME, "it is emitted once, in order, or not at all",
        "llvm.global_ctors llvm.global_dtors llvm.global.annotations llvm.embedded.* llvm.cmdline"),
)

# The contents of every other named section go to the home shard, in their order.
SECTIONS = Table(
    (Rule.COPIED, "it only tells the linker which code is seldom run",
        ".text.startup .text.exit .text.hot .text.unlikely"),
    (Rule.COPIED, "it is never emitted", "llvm.metadata"),
)

# As LLVM's assembler prints them, after macros, conditions and included files.
DIRECTIVES = Table(
    (Rule.COPIED, "its effect ends with the statement, and inline assembly that has only such is like any instruction",
        """.byte .short .hword .word .long .int .quad .xword .dword .octa .2byte .4byte .8byte .inst .ascii .asciz
        .string .float .double .zero .skip .space .fill .nops .uleb128 .sleb128 .align .balign .p2align .p2alignw
        .p2alignl .rept .endr .if .ifc .ifnc .else .elseif .endif .error .intel_syntax .att_syntax .code16 .code32
        .code64 .arch .arch_extension .cpu .tlsdesccall .cfi_*"""),
    (Rule.HOME, "it defines or changes a symbol or a section, which the home shard then holds",
        """.section .text .data .bss .rodata .tdata .tbss .subsection .org .globl .weak .local .hidden .protected
        .internal .type .size .set .comm .lcomm .symver .memtag .variant_pcs .reloc .ident .file .loc .cg_profile
        .addrsig .addrsig_sym"""),
    (Rule.WHOLE, "it changes how the whole file's frames are described", ".cfi_sections"),
    (Rule.WHOLE, "its target's binding depends on every reference in the file", ".weakref"),
)
# fmt: on


def intrinsic(name: bytes) -> Entry | None:
    family = name.split(b".")[1:3]
    return INTRINSICS.get(b".".join(family)) or INTRINSICS.get(family[0])
