"""Translates lld's arguments into the options that it would give its own code generator, or refuses them.

What lld hands its optimiser is in `createConfig`, in lld/ELF/LTO.cpp. Any option of those families must be known here.
All others concern only lld, which gets them unchanged.
"""

import struct
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from parpm.frontends.refusals import OPTION, TARGET, Refusal
from parpm.llvm.flags import name_of
from parpm.llvm.lasting_flags import RESETTABLE
from parpm.options import Options

_FAMILIES = (
    *("lto", "no-lto", "plugin-opt", "thinlto", "opt-remarks", "save-temps", "load-pass-plugin", "disable-verify"),
    *("time-trace", "reproduce", "error-handling-script"),
)
# The partition is parpm's, and ThinLTO's settings mean nothing without its objects.
_WITHOUT_EFFECT = (
    *("lto-partitions", "thinlto-jobs", "thinlto-cache-dir", "thinlto-cache-policy", "disable-verify"),
    *("plugin-opt=lto-partitions", "plugin-opt=jobs", "plugin-opt=disable-verify", "plugin-opt=new-pass-manager"),
)
_PROFILE, _PROFILE_MAGIC, _CONTEXT_SENSITIVE = "cs-profile-path=", b"\xfflprofi\x81", 1 << 57
_RELOCATABLE = ("r", "relocatable")
_SHARED = ("shared", "Bshareable")
_PIE = {"pie": True, "pic-executable": True, "no-pie": False}
_REPORTS = ("Map", "dependency-file", "why-extract")
_EMULATIONS = ("elf_x86_64", "aarch64linux", "aarch64elf")
_TAKE_NEXT_WORD = ("m", "o", "output", "mllvm", "plugin-opt", "Map", "dependency-file", "why-extract", "rsp-quoting")
# lld sets these itself, whatever the command says, or parpm takes them from the module.
_NOT_FOR_FLAGS = ("function-sections", "data-sections", "addrsig")
_ALWAYS = ("-function-sections", "-data-sections")


@dataclass
class Translation:
    output: str = "a.out"
    reports: dict[str, str] = field(default_factory=dict)
    """The files besides the output in which lld names its inputs, by option."""
    level: str = "2"
    code_generation_level: str | None = None
    is_shared: bool = False
    is_pie: bool = False
    wants_stats: bool = False
    remaps_inputs: bool = False
    llvm_args: list[str] = field(default_factory=list)

    @property
    def is_pic(self) -> bool:
        return self.is_shared or self.is_pie

    def options(self) -> Options:
        level: Any = self.code_generation_level or max(self.level, "2")
        return Options(
            level=level,
            passes=f"lto<O{self.level}>",
            relocation_model="pic" if self.is_pic else "static",
            llvm_args=("-mcpu=", "-emit-call-site-info=false", *self.llvm_args, *_ALWAYS),
        )


def translate(words: list[str]) -> Translation:
    result = Translation()
    # lld gives LLVM the flags of one kind after another, wherever they stand.
    processors, for_plugin, for_llvm = [], [], []
    for name, value in _options(words):
        if name == "mllvm":
            for_llvm.append(value)
        elif name == "plugin-opt" and value.startswith("-"):
            for_plugin.append(value)
        elif name == "plugin-opt" and value.startswith("mcpu="):
            processors.append(f"-{value}")
        elif name == "rsp-quoting" and value != "posix":
            raise Refusal(OPTION, "parpm reads response files only as on Unix")
        elif name == "plugin-opt" and value.startswith("O"):
            result.level = _level(value[1:])
        elif name == "plugin-opt" and value.startswith(_PROFILE):
            _check_profile(value.removeprefix(_PROFILE))
        elif name.startswith("lto-O"):
            result.level = _level(name.removeprefix("lto-O"))
        elif name.startswith("lto-CGO"):
            result.code_generation_level = _level(name.removeprefix("lto-CGO"))
        elif name in ("o", "output"):
            result.output = value
        elif name in _REPORTS or (name == "print-gc-sections" and value):
            result.reports[name] = value
        elif name == "m" and value not in _EMULATIONS:
            raise Refusal(TARGET, f"the target is {value}")
        elif name in _RELOCATABLE:
            raise Refusal(OPTION, "-r makes an object, not a program")
        elif name.startswith(_FAMILIES) and not _is_without_effect(name, value):
            raise Refusal(OPTION, f"--{name}{value and '='}{value} is not known to be honoured")
        result.is_shared |= name in _SHARED
        result.is_pie = _PIE.get(name, result.is_pie)
        result.wants_stats |= name == "stats"
        result.remaps_inputs |= name.startswith("remap-inputs")
    for flag in (*processors[-1:], *for_plugin, *for_llvm):
        _take_llvm_flag(flag, result)
    return result


def _options(words: list[str]) -> Iterator[tuple[str, str]]:
    """Each option's name and value. lld takes one dash or two, except that `-oNAME` names the output."""
    rest = iter(words)
    for word in rest:
        if word.startswith("-o") and word != "-o" and not word.startswith("-opt-remarks"):
            yield "o", word[2:]
        elif word.startswith("-"):
            name, joined, value = word.lstrip("-").partition("=")
            yield name, next(rest, "") if name in _TAKE_NEXT_WORD and not joined else value


def _take_llvm_flag(flag: str, result: Translation) -> None:
    if name_of(flag) not in RESETTABLE or name_of(flag) == "relocation-model":
        raise Refusal(OPTION, f"LLVM's option {flag} is not known to be honoured")
    if name_of(flag) not in _NOT_FOR_FLAGS:
        result.llvm_args.append(flag)


def _check_profile(path: str) -> None:
    """clang names every profile to the link, which reads only a context-sensitive one."""
    with suppress(OSError, struct.error), open(path, "rb") as file:
        magic, version = struct.unpack("<8sQ", file.read(16))
        if magic == _PROFILE_MAGIC and not version & _CONTEXT_SENSITIVE:
            return
    raise Refusal(OPTION, f"{path} may be a context-sensitive profile")


def _is_without_effect(name: str, value: str) -> bool:
    return name in _WITHOUT_EFFECT or f"{name}={value.partition('=')[0]}" in _WITHOUT_EFFECT


def _level(digit: str) -> str:
    if digit not in ("0", "1", "2", "3"):
        raise Refusal(OPTION, f"lld has no level {digit!r}")
    return digit
