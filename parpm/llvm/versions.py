"""All that differs between the versions of LLVM that parpm works with. The rest of the code is written for 22."""

from collections.abc import Mapping
from typing import NamedTuple


class Version(NamedTuple):
    symbols: Mapping[str, str] = {}
    """The symbols of those functions in `signatures.py` that this version exports under another name."""
    parser_frees_buffer: bool = False
    has_name_table: bool = True
    """Library functions' names are one block of text, and not an array of strings."""
    levels: Mapping[str, str] = {}
    """The levels that have no pipeline of their own, and whose they take."""
    absent_flags: tuple[str, ...] = ()
    """The flags that parpm passes and this version lacks. It generates the same code without them."""
    cases_are_operands: bool = False
    """A switch has each case's value before its block."""
    reads_debug_records: bool = True
    opcodes: Mapping[int, str] = {}
    """New numbers of the C API, by the names that Python passes know."""
    value_kinds: Mapping[int, int] = {}
    """The C API's numbers that have moved, and what they are in 22."""


VERSIONS = {
    21: Version(
        symbols={
            "ParseIRInContext2": "LLVMParseIRInContext",
            # It lacks one of the last arguments, which are all null.
            "ParseFlags": "_ZN4llvm2cl23ParseCommandLineOptionsEiPKPKcNS_9StringRefEPNS_11raw_ostreamES2_b",
            "MakePassBuilder": "_ZN4llvm11PassBuilderC1EPNS_13TargetMachineENS_21PipelineTuningOptionsE"
            "St8optionalINS_10PGOOptionsEEPNS_28PassInstrumentationCallbacksE",
        },
        parser_frees_buffer=True,
        has_name_table=False,
        cases_are_operands=True,
        reads_debug_records=False,
        absent_flags=("preserve-ll-uselistorder",),
    ),
    22: Version(),
    23: Version(
        levels={"Os": "O2", "Oz": "O2"},
        absent_flags=("enable-no-infs-fp-math", "enable-no-nans-fp-math"),
        opcodes={70: "br", 71: "br"},
        # A byte constant has taken 19, and passes for an expression.
        value_kinds={19: 10, **{kind: kind - 1 for kind in range(20, 30)}},
    ),
}
USUAL_MAJOR = 22
"""The version for input that needs no particular one."""
OLDEST, NEWEST = min(VERSIONS), max(VERSIONS)
