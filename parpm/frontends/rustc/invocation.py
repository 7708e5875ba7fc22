"""Reads a rustc command, and picks out, without starting any program, those that parpm can speed up and honour."""

import os

from parpm.frontends.plain import Unsupported
from parpm.frontends.response_files import expand_lines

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
_MOST_ENTRIES = 5000


class Invocation:
    """Raises `Unsupported` for a command that plain rustc should run."""

    def __init__(self, arguments: list[str], min_size: int) -> None:
        self._flags: dict[str, list[str]] = {}
        self.codegen: dict[str, str] = {}
        """The last value of each -C option."""
        self._unknown: list[str] = []
        if (words := expand_lines(arguments)) is None:
            raise Unsupported("a response file cannot be read ahead of the compiler")
        self._words = words
        self._read(words)
        self.level = self.codegen.get("opt-level", "0")
        self.is_fat = self.codegen.get("lto") in (*_YES, "fat")
        kinds = ["bin"] if "--test" in self._flags else self._values("--crate-type")
        self.kind = kinds[0] if len(kinds) == 1 else " and ".join(kinds) or "crate of unstated type"
        self._check_serial(min_size)
        self._check_honoured()

    @property
    def archive(self) -> str | None:
        """The output, unless it is linked."""
        if self.kind not in _ARCHIVES:
            return None
        return os.path.join(self._last("--out-dir"), f"lib{self.stem}.{_ARCHIVES[self.kind]}")

    @property
    def stem(self) -> str:
        return self._last("--crate-name") + self.codegen.get("extra-filename", "")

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

    def _check_serial(self, min_size: int) -> None:
        if "--print" in self._flags or "link" not in (self._values("--emit") or ["link"]) or "input" not in self._flags:
            raise Unsupported("the command generates no code")
        if self.level not in ("2", "3"):
            raise Unsupported(f"parpm does not speed up opt-level {self.level}")
        if self.kind not in ("bin", "cdylib", *_ARCHIVES):
            raise Unsupported(f"it builds a {self.kind}")
        if self.is_fat and _ARCHIVES.get(self.kind) != "rlib":
            return
        if "linker-plugin-lto" in self.codegen or (self.archive and self.codegen.get("embed-bitcode") not in _NO):
            raise Unsupported("its bitcode is kept for LTO")
        if self.codegen.get("codegen-units") != "1" or self.codegen.get("lto", "off") not in _NO:
            raise Unsupported("rustc runs it on several cores")
        if not _has_source(os.path.dirname(self._last("input")) or ".", min_size):
            raise Unsupported("the source is small")

    def _check_honoured(self) -> None:
        self._unknown += [
            f"--emit={each}" for each in self._values("--emit") if each not in ("link", "metadata", "dep-info")
        ]
        self._unknown += self._flags["input"][1:]
        if self.archive and ("-o" in self._flags or not self._last("--crate-name")):
            self._unknown.append("an archive whose name is not cargo's")
        if self._unknown:
            raise Unsupported(f"{self._unknown[0]} is not known to be honoured")
        if (target := self._last("--target") or f"{os.uname().machine}-unknown-linux-gnu") not in _TARGETS:
            raise Unsupported(f"the target is {target}")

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


def _has_source(folder: str, size: int) -> bool:
    """Whether the Rust files below the folder amount to this many bytes. A wrong guess costs time and nothing else."""
    seen = 0
    for parent, folders, names in os.walk(folder):
        paths = [os.path.join(parent, name) for name in names if name.endswith(".rs")]
        size -= sum(os.path.getsize(path) for path in paths if os.path.exists(path))
        seen += len(folders) + len(names)
        if size <= 0 or seen > _MOST_ENTRIES:
            break
    return size <= 0
