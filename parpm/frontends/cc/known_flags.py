"""The flags of `clang -cc1` whose effect parpm keeps. Any other sends the file to the plain compiler.

A flag belongs under FRONT_END only if its whole effect is in the bitcode or in what the front end prints and writes.
What clang hands its back end by other means is in `initTargetOptions` and `RunOptimizationPipeline`, in
clang/lib/CodeGen/BackendUtil.cpp.
"""


def _words(text: str) -> tuple[str, ...]:
    return tuple(text.split())


_HOUSEKEEPING = """
    -disable-free -clear-ast-before-backend -disable-llvm-verifier -discard-value-names -fno-verbose-asm
    -fdwarf2-cfi-asm -mnoexecstack --mrelax-relocations
"""
_PREPROCESSOR = """
    -sys-header-deps -MP -MG -MV -nostdsysteminc -nobuiltininc -nostdinc++ -undef -pthread -fdeprecated-macro
    -ftrigraphs -fno-trigraphs -fdigraphs -fno-digraphs -fdollars-in-identifiers -fno-dollars-in-identifiers
    -fno-pch-timestamp -fpch-instantiate-templates -fno-validate-pch -module-file-deps -H -show-includes
"""
_DIAGNOSTICS = """
    -w -pedantic -pedantic-errors -fcolor-diagnostics -fno-color-diagnostics -fansi-escape-codes
    -fno-caret-diagnostics -fno-show-column -fno-show-source-location -fno-diagnostics-show-option
    -fno-diagnostics-fixit-info -fdiagnostics-absolute-paths -fdiagnostics-show-template-tree -fno-elide-type
    -fdiagnostics-parseable-fixits -fdiagnostics-print-source-range-info -fdiagnostics-show-note-include-stack
    -fno-diagnostics-show-line-numbers -fno-spell-checking
"""
_LANGUAGE = """
    -fcxx-exceptions -fexceptions -fno-rtti -fno-threadsafe-statics -fno-use-cxa-atexit -fsized-deallocation
    -fno-sized-deallocation -faligned-allocation -fno-aligned-allocation -fchar8_t -fno-char8_t -fcoroutines
    -fno-access-control -fno-elide-constructors -fno-operator-names -fcheck-new -fno-assume-sane-operator-new
    -fskip-odr-check-in-gmf -fno-implicit-modules -fmodules-reduced-bmi -fno-cxx-modules -fcxx-modules
    -fgnu-keywords -fno-gnu-keywords -fgnu89-inline -fms-extensions -fdeclspec -fblocks -fconst-strings
    -fwritable-strings -fno-signed-char -fshort-enums -fsigned-wchar -fno-signed-wchar -fcommon -ffreestanding
    -fno-builtin -fopenmp -fopenmp-simd -fwrapv -fwrapv-pointer -ftrapv -fstrict-enums -fno-strict-return
    -ffinite-loops -fno-finite-loops -fnew-infallible -fexperimental-library
    -fno-strict-float-cast-overflow -fassume-nothrow-exception-dtor
"""
_OPTIMISER = """
    -relaxed-aliasing -no-struct-path-tbaa -no-pointer-tbaa -fno-delete-null-pointer-checks -fno-inline
    -fno-inline-functions -finline-functions -finline-hint-functions -fmerge-all-constants -mconstructor-aliases
    -fno-jump-tables -mdisable-tail-calls -fno-optimize-sibling-calls -fkeep-static-consts -fmath-errno -ffast-math
    -ffinite-math-only -fapprox-func -funsafe-math-optimizations -menable-unsafe-fp-math -fno-signed-zeros
    -mreassociate -freciprocal-math -frounding-math -fno-rounding-math -fcx-limited-range -fcx-fortran-rules
"""
_SYMBOLS = """
    -pic-is-pie -fno-plt -fhalf-no-semantic-interposition -fsemantic-interposition -fvisibility-inlines-hidden
    -fdirect-access-external-data -fno-direct-access-external-data -static-define -fno-ident -Qn
"""
_HARDENING = """
    -fstack-clash-protection -mbranch-target-enforce -mguarded-control-stack -mbranch-protection-pauth-lr
    -mspeculative-load-hardening -mindirect-branch-cs-prefix -mstackrealign -disable-red-zone -no-implicit-float
    -pg -mfentry -finstrument-functions -finstrument-functions-after-inlining
    -fno-sanitize-memory-param-retval -fno-sanitize-address-use-odr-indicator -fsanitize-minimal-runtime
    -fcoverage-mapping -fcoverage-mcdc
"""
_DEBUG_INFO = """
    -gkey-instructions -gno-column-info -debug-info-macro -gpubnames -ggnu-pubnames -fno-eliminate-unused-debug-types
    -fdebug-ranges-base-address -gno-inline-line-tables -gtemplate-alias -debug-forward-template-params
"""
FRONT_END = frozenset(
    _words(_HOUSEKEEPING + _PREPROCESSOR + _DIAGNOSTICS + _LANGUAGE + _OPTIMISER + _SYMBOLS + _HARDENING + _DEBUG_INFO)
)

# Followed by their value as the next word.
FRONT_END_WITH_VALUE = frozenset(
    _words("""
    -D -U -I -include -include-pch -imacros -isystem -iquote -idirafter -isysroot -iprefix -iwithprefix
    -iwithprefixbefore -internal-isystem -internal-externc-isystem -c-isystem -cxx-isystem -objc-isystem
    -objcxx-isystem -resource-dir -ivfsoverlay -dependency-file -MT -header-include-file -main-file-name -dumpdir
    -ferror-limit -ftemplate-depth -fconstexpr-depth -fconstexpr-steps -fbracket-depth -fmacro-backtrace-limit
    -ftemplate-backtrace-limit -fdiagnostics-format -fdiagnostics-show-category -ftabstop -fexec-charset
    -finput-charset -pic-level -tune-cpu -stack-protector -stack-protector-buffer-size -fvisibility
    -function-alignment -dwarf-debug-flags -record-command-line
    """)
)

# With their value joined on.
FRONT_END_PREFIXES = _words("""
    -W -D -U -I -std= --sysroot= -fgnuc-version= -fmessage-length= -ftemplate-depth= -fconstexpr-depth=
    -fconstexpr-steps= -fbracket-depth= -fmacro-backtrace-limit= -ftemplate-backtrace-limit=
    -fconstexpr-backtrace-limit= -fshow-overloads= -fdebug-compilation-dir= -fcoverage-compilation-dir=
    -fdebug-prefix-map= -fmacro-prefix-map= -fcoverage-prefix-map= -dwarf-version= -gsimple-template-names=
    -fextend-variable-liveness= -fmodule-file= -fprebuilt-module-path= -fopenmp-version= -fno-builtin-
    -fvisibility= -ftls-model= -fwchar-type= -fpack-struct= -fstrict-flex-arrays= -flax-vector-conversions=
    -fclang-abi-compat= -fmax-type-align= -fnew-alignment= -mframe-pointer= -funwind-tables= -complex-range=
    -fexcess-precision= -ffloat16-excess-precision= -fbfloat16-excess-precision= -ffp-exception-behavior=
    -fdenormal-fp-math= -fdenormal-fp-math-f32= -mprefer-vector-width= -mstack-alignment= -fcf-protection=
    -ftrivial-auto-var-init= -fzero-call-used-regs= -mfunction-return= -msign-return-address=
    -msign-return-address-key= -mstack-protector-guard= -mstack-protector-guard-reg= -mstack-protector-guard-offset=
    -fwarn-stack-size= -inline-asm= -fsanitize-recover= -fsanitize-trap= -fsanitize-merge= -fsanitize-ignorelist=
    -fsanitize-system-ignorelist= -fprofile-list=
""")

# The checks that the front end writes itself. `instrumenting.py` has those that are passes.
FRONT_END_SANITIZERS = frozenset(
    _words("""
    alignment array-bounds bool builtin enum float-cast-overflow float-divide-by-zero function
    implicit-bitfield-conversion implicit-integer-sign-change implicit-signed-integer-truncation
    implicit-unsigned-integer-truncation integer-divide-by-zero nonnull-attribute null nullability-arg
    nullability-assign nullability-return object-size pointer-overflow return returns-nonnull-attribute shift-base
    shift-exponent signed-integer-overflow unreachable unsigned-integer-overflow unsigned-shift-base vla-bound vptr
    """)
)

# What llc calls the same setting.
BACK_END = {
    "-ffunction-sections": "-function-sections",
    "-fdata-sections": "-data-sections",
    "-fno-unique-section-names": "-unique-section-names=false",
    "-fno-zero-initialized-in-bss": "-nozero-initialized-in-bss",
    "-fno-use-init-array": "-use-ctors",
    "-femulated-tls": "-emulated-tls",
    "-enable-tlsdesc": "-enable-tlsdesc",
    "-mrelax-relocations=no": "-x86-relax-relocations=false",
    "-mrelax-all": "-mc-relax-all",
    "-menable-no-infs": "-enable-no-infs-fp-math",
    "-menable-no-nans": "-enable-no-nans-fp-math",
    "-ffp-contract=fast": "-fp-contract=fast",
    # For these three the front end marks each operation that may be fused.
    "-ffp-contract=fast-honor-pragmas": "-fp-contract=on",
    "-ffp-contract=on": "-fp-contract=on",
    "-ffp-contract=off": "-fp-contract=on",
    "-debugger-tuning=gdb": "-debugger-tune=gdb",
    "-gstrict-dwarf": "-strict-dwarf",
    "-faddrsig": "-addrsig",
    "-fforce-dwarf-frame": "-force-dwarf-frame-section",
}
BACK_END_WITH_VALUE = {"-target-cpu": "-mcpu=", "-target-feature": "-mattr=", "-target-abi": "-target-abi="}
BACK_END_PREFIXES = {"-falign-loops=": "-align-loops=", "-mlarge-data-threshold=": "-large-data-threshold="}

# clang's code generator sees these only if it has read the source itself.
LOST_WITH_IR_INPUT = frozenset(
    _words("-ffp-contract=fast -menable-no-infs -menable-no-nans -ffast-math -funsafe-math-optimizations -fapprox-func")
)

# clang 14 passes this with every command; it only softens an error about scalable vectors.
RETIRED_LLVM_OPTIONS = frozenset({"-treat-scalable-fixed-error-as-warning"})

# The driver acts on these itself, so they leave no trace in the job that it lists.
DRIVER_ONLY_PREFIXES = ("-MJ", "-gen-cdb-fragment-path", "-fproc-stat-report", "-gen-reproducer", "-time", "-###")
DRIVER_ONLY_VARIABLES = ("CC_PRINT_OPTIONS", "CC_PRINT_PROC_STAT")
