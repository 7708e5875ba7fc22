"""`-Rpass` and optimisation records.

What an inliner says depends on the whole module, so clang runs every IR pass itself and words their remarks. parpm
generates the code, and adds that part's records.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from parpm.frontends.refusals import OPTION, Refusal

_SHOWN = {
    "-Rpass": "-pass-remarks",
    "-Rpass-missed": "-pass-remarks-missed",
    "-Rpass-analysis": "-pass-remarks-analysis",
}
# The code generator's passes that remark on nearly every file. Only clang can word those, so it would compile twice.
_TALKATIVE = {
    "-Rpass-missed": ("regalloc",),
    "-Rpass-analysis": ("prologepilog", "asm-printer", "stack-frame-layout", "size-info"),
}


@dataclass
class Remarks:
    llvm_args: list[str] = field(default_factory=list)
    file: str = ""
    recorded_passes: str = ".*"

    @property
    def are_wanted(self) -> bool:
        return bool(self.llvm_args or self.file)

    def take(self, flag: str, rest: Iterator[str]) -> list[str] | None:
        """Take a flag about remarks, and return its value if that is a word of its own. Other flags give None."""
        name, sign, pattern = flag.partition("=")
        if name in _SHOWN:
            pattern = pattern if sign else ".*"
            if any(_may_match(pattern, each) for each in _TALKATIVE.get(name, ())):
                raise Refusal(OPTION, f"{flag} asks for the code generator's remarks")
            self.llvm_args.append(f"{_SHOWN[name]}={pattern}")
            return []
        if flag not in ("-opt-record-file", "-opt-record-format", "-opt-record-passes"):
            return None
        value = next(rest, "")
        if flag == "-opt-record-file":
            self.file = value
        elif flag == "-opt-record-passes":
            self.recorded_passes = value or ".*"
        elif value != "yaml":
            raise Refusal(OPTION, f"parpm writes optimisation records as YAML, not as {value}")
        return [value]


def _may_match(pattern: str, name: str) -> bool:
    try:
        return "[:" in pattern or bool(re.search(pattern, name))
    except re.error:
        return True
