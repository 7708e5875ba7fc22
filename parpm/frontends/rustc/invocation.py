"""Reads a rustc command, and refuses one that has no serial step or that parpm cannot honour."""

import os

from parpm.frontends.refusals import ALREADY_PARALLEL, AT_LINK, NO_WORK, NOT_OPTIMISED, OPTION, TARGET, Refusal
from parpm.frontends.response_files import expand_lines

BEHIND_WRAPPER = "PARPM_BEHIND_WRAPPER"
"""Set in a call that the user's own wrapper has made. It names a file that shows that parpm has taken the crate."""

_WITH_VALUE = """
    --crate-name --crate-type --edition --emit --out-dir --target --cfg --check-cfg --extern --error-format --json
    --color --diagnostic-width --cap-lints --remap-path-prefix --remap-path-scope --sysroot --codegen --allow --warn
    --deny --forbid --force-warn -C -L -l -A -W -D -F -o
"""
_SWITCHES = ("--test", "-g", "-O", "-v", "--verbose")
# Their whole effect is in the IR, in the crate's metadata or in the linker's command.
_LEFT_TO_RUSTC = """
    code-model collapse-macro-debuginfo debug-assertions debuginfo default-linker-libraries dwarf-version extra-filename
    force-frame-pointers force-unwind-tables link-arg link-args link-self-contained linker-features metadata
    overflow-checks panic prefer-dynamic relro-level rpath symbol-mangling-version
"""
_READ_HERE = "codegen-units embed-bitcode linker lto opt-level relocation-model split-debuginfo strip target-cpu"
_KNOWN_CODEGEN = {*_LEFT_TO_RUSTC.split(), *_READ_HERE.split(), "target-feature"}
_ALLOWED_VALUES = {"split-debuginfo": ("off",), "relocation-model": ("pic", "pie", "static")}
_TARGETS = [f"{machine}-unknown-linux-{libc}" for machine in ("x86_64", "aarch64") for libc in ("gnu", "musl")]
_YES, _NO = ("", "y", "yes", "on", "true"), ("n", "no", "off", "false")
_ARCHIVES = {"lib": "rlib", "rlib": "rlib", "staticlib": "a"}


class Invocation:
    def __init__(self, arguments: list[str]) -> None:
        self._flags: dict[str, list[str]] = {}
        self.codegen: dict[str, str] = {}
        """The last value of each -C option."""
        self._unknown: list[str] = []
        self._words = expand_lines(arguments)
        self._read(self._words)
        self.level = self.codegen.get("opt-level", "0")
        self.is_fat = self.codegen.get("lto") in (*_YES, "fat")
        self.has_debug_info = "-g" in self._flags or self.codegen.get("debuginfo", "0") not in ("0", "none")
        kinds = ["bin"] if "--test" in self._flags else self._values("--crate-type")
        self.kind = kinds[0] if len(kinds) == 1 else " and ".join(kinds) or "crate of unstated type"
        self._check_serial()

    @property
    def archive(self) -> str | None:
        """The output, unless it is linked."""
        if self.kind not in _ARCHIVES:
            return None
        return os.path.join(self._last("--out-dir"), f"lib{self.stem}.{_ARCHIVES[self.kind]}")

    @property
    def stem(self) -> str:
        return self._last("--crate-name") + self.codegen.get("extra-filename", "")

    @property
    def root(self) -> str:
        """The crate's first source file."""
        return self._last("input")

    @property
    def merges_crates(self) -> bool:
        return self.is_fat and _ARCHIVES.get(self.kind) != "rlib"

    @property
    def processor_flags(self) -> list[str]:
        """The flags that choose the instructions for the whole program.

        There are none if the target's defaults hold.
        """
        given = (value for name in ("-C", "--codegen") for value in self._flags.get(name, ()))
        chosen = [
            f"-C{value}" for value in given if value.replace("_", "-").startswith(("target-cpu", "target-feature"))
        ]
        return chosen and [
            *chosen,
            *(f"--{name}={value}" for name in ("target", "sysroot") if (value := self._last(f"--{name}"))),
        ]

    def arguments_for(self, folder: str) -> list[str]:
        """The same command, with another folder for what it writes."""
        pairs = zip(["", *self._words], self._words, strict=False)
        kept = [word for before, word in pairs if before != "--out-dir" and not word.startswith("--out-dir")]
        return [*kept, "--out-dir", folder]

    def _read(self, words: list[str]) -> None:
        rest, with_value = iter(words), _WITH_VALUE.split()
        for word in rest:
            name, joined, value = word.partition("=") if word.startswith("--") else (word[:2], word[2:], word[2:])
            if word in _SWITCHES or not word.startswith("-"):
                name, value = (word, "") if word in _SWITCHES else ("input", word)
            elif name not in with_value:
                self._unknown.append(word)
            elif not joined:
                value = next(rest, "")
            self._flags.setdefault(name, []).append(value)
            if name in ("-C", "--codegen", "-O"):
                key, _, setting = (value or "opt-level=3").partition("=")
                self.codegen[key := key.replace("_", "-")] = setting
                if not _is_honoured(key, setting):
                    self._unknown.append(f"-C {value}")

    def _check_serial(self) -> None:
        if "--print" in self._flags or "link" not in (self._values("--emit") or ["link"]) or "input" not in self._flags:
            raise Refusal(NO_WORK, "the command generates no code")
        if self.level == "0":
            raise Refusal(NOT_OPTIMISED, "opt-level 0 leaves little to run in parallel")
        if self.kind not in ("bin", "cdylib", *_ARCHIVES):
            raise Refusal(NO_WORK, f"it builds a {self.kind}")
        if self.merges_crates:
            return
        if "linker-plugin-lto" in self.codegen or (self.archive and self.codegen.get("embed-bitcode") not in _NO):
            raise Refusal(AT_LINK, "its bitcode is kept for LTO")
        if self.codegen.get("codegen-units") != "1" or self.codegen.get("lto", "off") not in _NO:
            raise Refusal(ALREADY_PARALLEL, "rustc runs it on several cores")

    def check_honoured(self) -> None:
        if self.level not in ("2", "3", "s", "z"):
            raise Refusal(OPTION, f"parpm does not speed up opt-level {self.level}")
        self._unknown += [
            f"--emit={each}" for each in self._values("--emit") if each not in ("link", "metadata", "dep-info")
        ]
        self._unknown += self._flags["input"][1:]
        if self.archive and ("-o" in self._flags or not self._last("--crate-name")):
            self._unknown.append("an archive whose name is not cargo's")
        if self._unknown:
            raise Refusal(OPTION, f"{self._unknown[0]} is not known to be honoured")
        if (target := self._last("--target") or f"{os.uname().machine}-unknown-linux-gnu") not in _TARGETS:
            raise Refusal(TARGET, f"the target is {target}")

    def _values(self, flag: str) -> list[str]:
        return [part for value in self._flags.get(flag, ()) for part in value.split(",")]

    def _last(self, flag: str) -> str:
        return self._flags.get(flag, [""])[-1]


def _is_honoured(key: str, value: str) -> bool:
    if key == "target-feature":
        # One that is taken away must also leave the standard library's functions, which do not list theirs.
        return all(feature.startswith("+") or feature in ("", "-crt-static") for feature in value.split(","))
    if key.startswith("link-arg") and "-plugin" in value:
        return False
    return key in _KNOWN_CODEGEN and value in _ALLOWED_VALUES.get(key, (value,))
