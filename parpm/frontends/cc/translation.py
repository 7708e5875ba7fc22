"""Translates a `clang -cc1` job into a front-end run and the options that finish its work, or refuses it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, get_args

from parpm.frontends.cc import known_flags as known
from parpm.frontends.cc.instrumenting import Instrumenting
from parpm.frontends.cc.remarks import Remarks
from parpm.frontends.refusals import OPTION, TARGET, THIN_LTO, TOOLCHAIN, Refusal
from parpm.llvm.flags import NO_UNROLLING, name_of
from parpm.llvm.lasting_flags import TUNING
from parpm.options import CodeModel, Options

_LEVELS = {"-O0": "0", "-O1": "1", "-Og": "1", "-O2": "2", "-O3": "3", "-Ofast": "3", "-Os": "s", "-Oz": "z"}
_LANGUAGES = ("c", "c++", "cpp-output", "c++-cpp-output")
_ARCHITECTURES = ("x86_64", "aarch64", "i386", "i686")
_LOOP_FLAGS = ("-vectorize-loops", "-vectorize-slp", "-funroll-loops", "-fno-unroll-loops")
_UNROLLING = ("unroll-", "force-vector-interleave")
_FULL_DEBUG_INFO = ("constructor", "limited", "standalone", "unused-types")


@dataclass
class Translation:
    front_end: list[str]
    """The job without its action and its output."""
    source: str = ""
    output: str = ""
    triple: str = ""
    level: str = "0"
    relocation_model: str = "pic"
    code_model: str | None = None
    debug_compression: str | None = None
    llvm_args: list[str] = field(default_factory=list)
    loop_flags: set[str] = field(default_factory=set)
    pipeline_flags: list[str] = field(default_factory=list)
    """The flags that clang looks at when it builds its pipeline."""
    instrumenting: Instrumenting = field(default_factory=Instrumenting)
    remarks: Remarks = field(default_factory=Remarks)
    splits_dwarf: bool = False

    @property
    def can_read_ir(self) -> bool:
        """Whether clang makes the same object from the front end's bitcode as from the source."""
        return known.LOST_WITH_IR_INPUT.isdisjoint(self.front_end) and not self.instrumenting.adds_passes

    def command_for_ir(self, bitcode: str, *flags: str) -> list[str]:
        """The clang job that compiles the bitcode to the object, without checking that bitcode again."""
        job = self.command(self.output, "-emit-obj", "-mllvm", "-disable-auto-upgrade-debug-info", *flags)
        return [*job[:-2], "ir", bitcode]

    def command(self, output: str, *action: str) -> list[str]:
        return [*self.front_end[:2], *action, "-o", output, *self.front_end[2:]]

    def options(self, clangs_pipeline: str | None = None, *, own_pipeline: bool = False) -> Options:
        if self.instrumenting.adds_passes and not self.remarks.are_wanted:
            if not clangs_pipeline:
                raise Refusal(
                    TOOLCHAIN, "a sanitizer's or a profile's passes need this clang's own library, and no native plugin"
                )
            clangs_pipeline = self.instrumenting.completed(clangs_pipeline)
        loop_args = [*_unrolling_options(self.level, self.loop_flags)]
        if loop_args and (forced := [flag for flag in self.llvm_args if name_of(flag).startswith(_UNROLLING)]):
            raise Refusal(OPTION, f"{forced[0]} would unroll loops that clang leaves alone")
        loop_args += [] if clangs_pipeline else _vectoriser_options(self.level, self.loop_flags)
        # These levels turn loop passes off by default, which must not disable those in a pipeline of the user's.
        loop_args = [] if own_pipeline and self.level in ("1", "z") else loop_args
        fields: dict[str, Any] = {name: getattr(self, name) for name in ("level", "relocation_model", "code_model")}
        return Options(**fields, compiler_pipeline=clangs_pipeline, llvm_args=(*loop_args, *self.llvm_args))


def translate(job: list[str]) -> Translation:
    if job[1:2] != ["-cc1"] or "-emit-obj" not in job:
        if "-flto=thin" in job:
            raise Refusal(THIN_LTO, "-flto=thin leaves optimisation to the linker")
        raise Refusal(OPTION, "clang does not write an object itself")
    if len(job) < 6 or job[-3] != "-x" or job[-2] not in _LANGUAGES:
        raise Refusal(OPTION, "the input is not C or C++")
    result = Translation(job[:2], source=job[-1], llvm_args=[] if "-faddrsig" in job else ["-addrsig=false"])
    rest = iter(job[2:-3])
    for flag in rest:
        if flag == "-o":
            result.output = _value(flag, rest)
        elif flag != "-emit-obj":
            result.front_end += [flag, *_take(flag, rest, result, job)]
    result.front_end += job[-3:]

    architecture, _, system = result.triple.partition("-")
    if architecture not in _ARCHITECTURES or "linux" not in system:
        raise Refusal(TARGET, f"the target is {result.triple}")
    if not result.output:
        raise Refusal(OPTION, "the job names no output")
    if result.remarks.file and result.instrumenting.uses_profile:
        raise Refusal(OPTION, "optimisation records with a profile give each remark's hotness")
    if result.splits_dwarf and (result.remarks.are_wanted or not known.LOST_WITH_IR_INPUT.isdisjoint(job)):
        raise Refusal(OPTION, "with these flags, only clang's front end can split DWARF")
    result.llvm_args += result.instrumenting.llvm_args(job)
    result.pipeline_flags += ["-triple", result.triple, *result.instrumenting.flags]
    return result


def _take(flag: str, rest: Iterator[str], result: Translation, job: list[str]) -> list[str]:
    """Record one flag's effect on the back end. Returns its value, if that is a word of its own."""
    if flag in known.FRONT_END_WITH_VALUE:
        return [_value(flag, rest)]
    if (values := result.remarks.take(flag, rest)) is not None:
        return values
    if flag in ("-split-dwarf-file", "-split-dwarf-output"):
        result.splits_dwarf = True
        return [_value(flag, rest)]
    if flag in ("-triple", "-mrelocation-model", "-mllvm", *known.BACK_END_WITH_VALUE):
        value = _value(flag, rest)
        _take_pair(flag, value, result)
        return [value]

    name, _, value = flag.partition("=")
    result.pipeline_flags += [flag] if flag in _LEVELS or flag in _LOOP_FLAGS else []
    if flag in _LEVELS:
        result.level = _LEVELS[flag]
    elif flag in _LOOP_FLAGS:
        result.loop_flags.add(flag)
    elif flag in known.BACK_END:
        result.llvm_args.append(known.BACK_END[flag])
    elif f"{name}=" in known.BACK_END_PREFIXES:
        result.llvm_args.append(known.BACK_END_PREFIXES[f"{name}="] + value)
    elif name == "-mcmodel" and value in get_args(CodeModel):
        result.code_model = value
    elif name == "--compress-debug-sections" and value in ("zlib", "zstd", "none"):
        result.debug_compression = None if value == "none" else value
    elif name == "-debug-info-kind":
        result.llvm_args += [] if value in _FULL_DEBUG_INFO else ["-emit-call-site-info=false"]
    elif not (result.instrumenting.take(flag) or flag in known.FRONT_END or flag.startswith(known.FRONT_END_PREFIXES)):
        raise Refusal(OPTION, f"{flag} is not known to be honoured")
    return []


def _take_pair(flag: str, value: str, result: Translation) -> None:
    if flag == "-triple":
        result.triple = value
    elif flag in known.BACK_END_WITH_VALUE:
        result.llvm_args.append(known.BACK_END_WITH_VALUE[flag] + value)
    elif flag == "-mrelocation-model" and value in ("pic", "static"):
        result.relocation_model = value
    elif flag == "-mllvm" and value.startswith("-") and name_of(value) in TUNING:
        result.llvm_args.append(value)
    elif flag != "-mllvm" or value not in known.RETIRED_LLVM_OPTIONS:
        raise Refusal(OPTION, f"{flag} {value} is not known to be honoured")


def _unrolling_options(level: str, flags: set[str]) -> tuple[str, ...]:
    """The front end marks the loops that it sees. These flags catch the others, such as a `goto` loop."""
    is_off = "-fno-unroll-loops" in flags or (level == "1" and "-funroll-loops" not in flags)
    return NO_UNROLLING if is_off and level != "0" else ()


def _vectoriser_options(level: str, flags: set[str]) -> list[str]:
    """Where clang's own pipeline cannot be used: the flags that turn off what LLVM's has on. None turns a pass on."""
    if level == "0":
        return []
    options = []
    if "-vectorize-loops" not in flags:
        options.append("-vectorize-loops=false")
    elif level in ("1", "z"):
        raise Refusal(OPTION, f"-fvectorize adds to the pipeline of -O{level}")
    if "-vectorize-slp" not in flags:
        options.append("-vectorize-slp=false")
    elif level == "1":
        raise Refusal(OPTION, "-fslp-vectorize adds to the pipeline of -O1")
    return options


def _value(flag: str, rest: Iterator[str]) -> str:
    value = next(rest, None)
    if value is None:
        raise Refusal(OPTION, f"{flag} has no value")
    return value
