"""Marks the start of every function with inline assembly.

parpm compile big.bc --plugin insert_asm.py
"""

from dataclasses import dataclass

from parpm.plugin import CONTROL_FLOW, Builder, Capability, Context, Function, FunctionPass, Point


@dataclass(frozen=True)
class InsertAsm(FunctionPass):
    """Insert inline assembly at the start of each function."""

    at = Point.OPTIMISER_LAST
    provides = (Capability("inserts-inline-assembly"),)
    preserves = CONTROL_FLOW

    text: str = "nop"

    def gate(self, function: Function) -> bool:
        # A naked function's body is the author's assembly and nothing else.
        return "naked" not in function.attributes

    def run(self, function: Function, context: Context) -> None:
        Builder.at_start(function.entry).inline_asm(self.text)
