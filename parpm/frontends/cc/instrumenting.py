"""The sanitizers and profiles that are passes. clang prints those passes, but not what it tells them."""

import os
from dataclasses import dataclass, field

from parpm.frontends.cc import known_flags as known
from parpm.frontends.refusals import OPTION, TOOLCHAIN, Refusal
from parpm.plan.standard import NAME_PROFILE
from parpm.plan.syntax import Element, parse, rewrite, show

_SANITIZERS = ("address", "thread")
_SWITCHES = (
    "-fsanitize-address-use-after-scope",
    "-fsanitize-address-globals-dead-stripping",
    "-fprofile-update=atomic",
)
_PROFILES = ("-fprofile-instrument", "-fprofile-instrument-use")
_PATHS = ("-fprofile-instrument-path", "-fprofile-instrument-use-path")
_DEFAULT_IR_PROFILE = "default_%m.profraw"


@dataclass
class Instrumenting:
    flags: list[str] = field(default_factory=list)
    """The job's flags that bear on instrumentation."""

    def take(self, flag: str) -> bool:
        """Whether the flag is one of those."""
        name, _, value = flag.partition("=")
        if name == "-fsanitize" and (others := set(value.split(",")) - known.FRONT_END_SANITIZERS - {*_SANITIZERS}):
            raise Refusal(OPTION, f"-fsanitize={min(others)} is a pass that only clang adds")
        if name in ("-fsanitize", *_PATHS) or flag in _SWITCHES or (name in _PROFILES and value in ("clang", "llvm")):
            self.flags.append(flag)
        return flag in self.flags

    @property
    def adds_passes(self) -> bool:
        sanitizes = not {*_SANITIZERS}.isdisjoint(self._values("-fsanitize"))
        return sanitizes or bool(self._values("-fprofile-instrument")) or self._uses == "llvm"

    @property
    def uses_profile(self) -> bool:
        return bool(self._uses)

    def llvm_args(self, job: list[str]) -> list[str]:
        arguments, counts_ir = [], self._values("-fprofile-instrument") == ["llvm"]
        if self._path("-fprofile-instrument-use-path") and not self._uses:
            raise Refusal(TOOLCHAIN, "this clang does not say which kind its profile is")
        if "address" in self._values("-fsanitize"):
            if "-fno-sanitize-address-use-odr-indicator" in job:
                raise Refusal(OPTION, "-fno-sanitize-address-use-odr-indicator is not known to be honoured")
            recovers = any(word.startswith("-fsanitize-recover=") and "address" in _listed(word) for word in job)
            if recovers:
                arguments.append("-asan-recover")
            if _SWITCHES[1] not in job:
                arguments.append("-asan-globals-live-support=false")
        if _SWITCHES[2] in job:
            arguments.append("-instrprof-atomic-counter-update-all")
        if counts_ir:
            arguments.append("-do-counter-promotion")
        if counts_ir or self._uses == "llvm":
            arguments.append("-inline-deferral")
        if self._uses == "llvm":
            arguments.append(f"-pgo-test-profile-file={self._path('-fprofile-instrument-use-path')}")
        if self._uses and any(word.startswith("-W") and word.endswith(("misexpect", "everything")) for word in job):
            arguments.append("-pgo-warn-misexpect")
        return arguments

    def completed(self, pipeline: str) -> str:
        """The pipeline with a pass that names the file to which the program writes its counters."""
        is_ir = self._values("-fprofile-instrument") == ["llvm"]
        if not (path := self._path("-fprofile-instrument-path") or (_DEFAULT_IR_PROFILE if is_ir else "")):
            return pipeline
        naming = Element(f"{NAME_PROFILE}<{os.fsencode(path).hex()}>")
        return show(rewrite(parse(pipeline), lambda each: [each, naming] if each.name == "instrprof" else [each]))

    @property
    def _uses(self) -> str:
        return self._path("-fprofile-instrument-use")

    def _path(self, name: str) -> str:
        return next((flag.partition("=")[2] for flag in reversed(self.flags) if flag.startswith(f"{name}=")), "")

    def _values(self, name: str) -> list[str]:
        return [value for flag in self.flags if flag.startswith(f"{name}=") for value in _listed(flag)]


def _listed(flag: str) -> list[str]:
    return flag.partition("=")[2].split(",")
