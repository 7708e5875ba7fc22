"""Generates code, and shows it to the passes that work on machine code."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from parpm.driver.jobs import Conclude
from parpm.driver.work.context import JobContext
from parpm.llvm.machine_code import MachineFunction, architecture_of, frames_measured
from parpm.llvm.module import open_module
from parpm.llvm.symbols import defined_functions
from parpm.options import DebugOptions
from parpm.passes.runner import Runner
from parpm.plan.steps import PassGroup, machine_group
from parpm.shards.boundary.naming import linker_name
from parpm.shards.elf import MAGIC, Section, read_object
from parpm.support.errors import ParpmError, readable


def generate_code(runner: Runner, groups: Sequence[PassGroup], generate: Callable[[], bytes]) -> bytes:
    if not (group := machine_group(groups)) or not runner.plugins:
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
    runner.plugins.run_group(runner, group)
    return code


def finalise_machine_passes(runner: Runner, groups: Sequence[PassGroup]) -> None:
    if (group := machine_group(groups)) and runner.plugins:
        runner.plugins.run_group(runner, replace(group, runner="finalise"))


def conclude(job: Conclude, context: JobContext) -> None:
    with open_module(b"", job.target, context.diagnostics, keep_names=False) as nothing:
        runner = context.runner(nothing, False, DebugOptions())
        runner.plugin_state, runner.journal = job.plugin_state, None
        finalise_machine_passes(runner, [job.group])
