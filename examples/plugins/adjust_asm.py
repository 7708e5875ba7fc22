"""Rewrites all inline assembly, including what other plugins insert.

parpm compile big.bc --plugin adjust_asm.py --plugin insert_asm.py
"""

from dataclasses import dataclass

from parpm.plugin import CONTROL_FLOW, Call, Capability, Context, Function, FunctionPass, InlineAsm, Point


@dataclass(frozen=True)
class AdjustAsm(FunctionPass):
    """Put a line in front of every piece of inline assembly."""

    at = Point.OPTIMISER_LAST
    after = (Capability("inserts-inline-assembly"),)
    because = "assembly that is inserted later would not be adjusted"
    preserves = CONTROL_FLOW
    optional = False

    prefix: str = "nop /* adjusted */"

    def run(self, function: Function, context: Context) -> None:
        for instruction in function.instructions:
            if isinstance(instruction, Call) and isinstance(assembly := instruction.callee, InlineAsm):
                instruction.callee = assembly.with_text(f"{self.prefix}\n\t{assembly.text}")
