"""Generates code, and shows it to the passes that work on machine code."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from parpm.driver.jobs import Conclude
from parpm.driver.work.workshop import Workshop
from parpm.llvm.machine_code import MachineFunction, architecture_of, frames_measured
from parpm.llvm.module import open_module
from parpm.llvm.symbols import defined_functions
from parpm.options import Aids
from parpm.passes.runner import Runner
from parpm.plan.steps import Segment, machine_segment
from parpm.shards.boundary.naming import linker_name
from parpm.shards.elf import MAGIC, Section, read_object
from parpm.support.errors import ParpmError, readable


def generate_code(runner: Runner, segments: Sequence[Segment], generate: Callable[[], bytes]) -> bytes:
    if not (segment := machine_segment(segments)) or not runner.plugins:
        return generate()
    module, triple = runner.module, runner.module.target["triple"]
    architecture_of(triple)
    # A reproducer holds IR, so these passes get none.
    runner.journal = None
    with frames_measured(module) as frames:
        code = generate()
    if not code.startswith(MAGIC):
        raise ParpmError(f"machine passes need 64-bit ELF, not {triple}")
    symbols = {symbol.name: symbol for symbol in read_object(code).symbols}
    for function in defined_functions(module):
        symbol = symbols.get(linker_name(function.name, private=False))
        if symbol and isinstance(symbol.place, Section):
            body = bytes(symbol.place.pieces[0][symbol.value : symbol.value + symbol.size])
            name = runner.user_names.get(function.name, function.name).decode(errors="surrogateescape")
            runner.machine_code.append(MachineFunction(name, frames.get(readable(function.name), 0), body, triple))
    runner.plugins.run_segment(runner, segment)
    return code


def finalise_machine_passes(runner: Runner, segments: Sequence[Segment]) -> None:
    if (segment := machine_segment(segments)) and runner.plugins:
        runner.plugins.run_segment(runner, replace(segment, runner="finalise"))


def conclude(job: Conclude, shop: Workshop) -> None:
    with open_module(b"", job.target, shop.diagnostics, keep_names=False) as nothing:
        runner = shop.runner(nothing, False, Aids())
        runner.carried, runner.journal = job.carried, None
        finalise_machine_passes(runner, [job.segment])
