"""Prints the functions with the largest stack frames, from their machine code.

parpm compile big.bc --plugin stack_usage.py
parpm compile big.bc --plugin stack_usage.py --passes 'default<O2>,stack-usage<top=5;limit=4096>'
"""

from collections.abc import Sequence
from dataclasses import dataclass

from parpm.plugin import Context, FunctionResult, MachineFunction, MachinePass, Point

STACK_POINTERS = ("(%rsp", "[sp")
CALLS = ("callq", "bl", "blr")


@dataclass(frozen=True)
class StackUsage(MachinePass):
    """With a `limit` in bytes, a larger frame fails the compile."""

    at = Point.MACHINE_CODE

    top: int = 20
    limit: int | None = None

    def run(self, function: MachineFunction, context: Context) -> None:
        if self.limit is not None and function.frame_size > self.limit:
            context.error(f"{function.name} needs {function.frame_size} bytes of stack")
        code = function.instructions
        accesses = sum(any(pointer in each.operands for pointer in STACK_POINTERS) for each in code)
        context.report([function.frame_size, len(code), accesses, sum(each.mnemonic in CALLS for each in code)])

    def finalise(self, results: Sequence[FunctionResult], context: Context) -> None:
        context.print(*(f"{title:>12}" for title in ("frame", "instructions", "on the stack", "calls")), " function")
        for name, figures in sorted(results, key=lambda result: -result.value[0])[: self.top]:
            context.print(*(f"{figure:12}" for figure in figures), f" {name}")
