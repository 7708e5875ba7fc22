"""What a seed decides about a differential test, besides the program: the target, the flags and the shard size."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace

from bench.differential.generator.draft import Setting
from bench.support.linking import LINKERS

# Csmith's programs cost the most and have the fewest constructs that matter at a shard's boundary.
GENERATORS = {"csmith": 1, "c": 11, "c++": 4}

PLACEMENTS = {
    "pic": ("-fPIC",),
    "pie": ("-fPIE",),
    "no-pic": ("-fno-pic",),
    "shared": ("-fPIC",),
    "shared-local": ("-fPIC", "-fno-semantic-interposition"),
    "shared-interposable": ("-fPIC", "-fsemantic-interposition"),
}

X32 = ("--target=x86_64-linux-gnux32",)
# llvm-dwarfdump cannot read x32's relocations. With split stacks, LLVM may give the first function of any object
# a line without a file, so clang's own objects fail its check.
WITHOUT_DEBUG_INFO = (X32, ("-fsplit-stack",))
# These cannot be linked or run with the usual tools, so only their objects are compared.
FOREIGN_TARGETS = (
    ("--target=aarch64-linux-gnu", "-mbranch-protection=standard"),
    ("--target=aarch64-linux-android34", "-march=armv8.5-a+memtag", "-fsanitize=memtag-globals"),
    X32,
    ("-fsplit-stack",),
)


@dataclass(frozen=True)
class Flag:
    chance: float
    llvm_arg: str | None = None  # None if the bitcode carries the flag's whole effect
    portable: bool = False  # also suits the foreign targets


CODE_GENERATION = {
    "-ffunction-sections": Flag(0.3, "-function-sections", portable=True),
    "-fdata-sections": Flag(0.25, "-data-sections", portable=True),
    "-fno-unique-section-names": Flag(0.15, "-unique-section-names=false", portable=True),
    "-fno-zero-initialized-in-bss": Flag(0.04, "-nozero-initialized-in-bss", portable=True),
    "-femulated-tls": Flag(0.12, "-emulated-tls"),
    "-fcommon": Flag(0.1),
    "-fcf-protection=full": Flag(0.12),
    "-fsanitize=kcfi": Flag(0.07),
    "-mcmodel=medium": Flag(0.07),
    "-fpatchable-function-entry=3,1": Flag(0.07),
    "-mretpoline": Flag(0.06),
    "-fstack-protector-all": Flag(0.06, portable=True),
    "-fstack-protector-strong": Flag(0.06, portable=True),
    "-fno-plt": Flag(0.06),
    "-fno-asynchronous-unwind-tables": Flag(0.05, portable=True),
}
DEBUG_FLAGS = (("-g",), ("-g",), ("-gdwarf-4",), ("-g", "-fdebug-macro"))


@dataclass(frozen=True)
class Case:
    seed: int
    generator: str
    level: str
    placement: str
    linker: str
    shard_size: int
    tiny: bool = False
    exact: bool = False
    debug: tuple[str, ...] = ()
    target: tuple[str, ...] = ()  # one of FOREIGN_TARGETS, or nothing for this machine
    code_generation: tuple[str, ...] = ()
    link_flags: tuple[str, ...] = ()
    lto: bool = False
    parts: int = 1

    @property
    def cpp(self) -> bool:
        return self.generator == "c++"

    @property
    def shared(self) -> bool:
        return self.placement.startswith("shared")

    @property
    def flags(self) -> list[str]:
        return [*PLACEMENTS[self.placement], *self.debug, *self.target, *self.code_generation]

    @property
    def parpm_flags(self) -> list[str]:
        llvm_args = (CODE_GENERATION[flag].llvm_arg for flag in self.code_generation)
        return [
            f"-O{self.level}",
            f"--shard-size={self.shard_size}",
            f"--parts={self.parts}",
            *(["--exact"] if self.exact else []),
            *(f"--llvm-arg={argument}" for argument in llvm_args if argument),
        ]

    @property
    def setting(self) -> Setting:
        flags = frozenset((f"-O{self.level}", *self.flags, *self.link_flags))
        return Setting(cpp=self.cpp, shared=self.shared, runs=not self.target, tiny=self.tiny, flags=flags)


def choose_case(seed: int, generators: Sequence[str] = tuple(GENERATORS)) -> Case:
    # The generator is drawn apart, so that narrowing the list replays a seed with the same options.
    weights = [GENERATORS[name] for name in generators]
    (generator,) = random.Random(f"generator {seed}").choices(generators, weights)
    draw = random.Random(f"options {seed}")
    target = draw.choice(FOREIGN_TARGETS) if draw.random() < 0.08 else ()
    if generator == "csmith":
        target = ()  # its programs include this machine's headers
    flags = [name for name, flag in CODE_GENERATION.items() if draw.random() < flag.chance]
    linker = draw.choice(LINKERS)
    # Without the second flag, lld drops a section that only __start_ and __stop_ refer to.
    link_flags = ["--gc-sections", "-znostart-stop-gc"] if draw.random() < 0.35 else []
    link_flags += ["--icf=safe"] if draw.random() < 0.4 and linker == "lld" else []
    # In the middle range a shard holds a few small functions, so copied bodies meet their owners' changes.
    low, high = draw.choices(((1, 1), (2, 7), (8, 30), (31, 200)), (20, 15, 50, 15))[0]
    shard_size = draw.randint(low, high)
    debug = draw.choice(DEBUG_FLAGS) if draw.random() < 0.25 else ()
    return Case(
        seed,
        generator,
        level=draw.choice("0122223333sz"),
        placement=draw.choice(list(PLACEMENTS)),
        linker=linker,
        shard_size=shard_size,
        tiny=draw.random() < 0.5 and shard_size <= 30,  # a larger shard would hold the whole program
        exact=draw.random() < 0.06,
        debug=() if target in WITHOUT_DEBUG_INFO else debug,
        target=target,
        code_generation=tuple(name for name in flags if not target or CODE_GENERATION[name].portable),
        link_flags=tuple(link_flags),
        parts=draw.choice((1, 2, 3, 5)),
    )


def as_link(case: Case) -> Case:
    """The case as a full-LTO link for this machine."""
    return replace(case, lto=True, linker="lld", target=())
