"""Check an object's debug information against the reference compiler's."""

import re
from collections import Counter
from pathlib import Path

from bench.commands import llvm_tool, run, system_tool
from bench.corpus import DebugProbe
from bench.objects import abridged
from parpm.benchmark.measure import Command, CommandFailed

# llvm-dwarfdump indents an entry by two spaces for each level below its compile unit.
VARIABLE = re.compile(r"^0x[0-9a-f]+: (?P<indent> +)DW_TAG_variable\n(?P<attributes>(?: +.*\n)+)", re.MULTILINE)
NAME = re.compile(r'DW_AT_name\s+\("(.*)"\)')
LINE = re.compile(r"DW_AT_decl_line\s+\((\d+)\)")
FIXED_ADDRESS = re.compile(r"DW_AT_location\s+\(DW_OP_addrx? \w+\)")
FRAME = re.compile(r"^#\d+ +(?:0x\w+ in )?(?P<function>\S+) \(.*?\)(?: at (?P<place>\S+:\d+))?$", re.MULTILINE)


def dwarf_errors(object_file: Path) -> list[str]:
    try:
        run([llvm_tool("llvm-dwarfdump"), "--verify", object_file])
    except CommandFailed as failure:
        return [str(failure)]
    return []


def description_differences(candidate: Path, reference: Path) -> list[str]:
    """Name the globals that the candidate describes more often than the reference, or not at all."""
    actual, _ = _described_globals(candidate)
    expected, required = _described_globals(reference)
    findings = {
        "described more than once": [name for name, count in actual.items() if count > max(1, expected[name])],
        "not described": [name for name in required if name not in actual],
    }
    return [f"globals {finding}: {abridged(names)}" for finding, names in findings.items() if names]


def debugger_differences(probe: DebugProbe, candidate: Command, reference: Command) -> list[str]:
    """Stop both programs in gdb, and compare the lines of the callers and the values of variables."""
    places, values = _debugger_view(probe, candidate)
    expected_places, expected_values = _debugger_view(probe, reference)
    problems = [f"gdb shows no frame with a line for {name}" for name in probe.frames if not places.get(name)]
    # The line where a breakpoint lands depends on scheduling; the line of a call does not.
    for name in probe.frames[1:]:
        if places.get(name) and places[name] != expected_places.get(name):
            problems.append(f"gdb puts {name} at {places[name]}, not {expected_places.get(name)}")
    for index, (frame, expression) in enumerate(probe.expressions):
        value, expected = values.get(index), expected_values.get(index)
        if value is None or value != expected:
            problems.append(f"gdb prints {expression} in {frame} as {value}; with the reference, as {expected}")
    return problems


def _described_globals(path: Path) -> tuple[Counter[str], set[str]]:
    """Count the descriptions of each static or global variable, and name those at file scope."""
    counts: Counter[str] = Counter()
    file_scope = set()
    for entry in VARIABLE.finditer(run([llvm_tool("llvm-dwarfdump"), "--debug-info", path])):
        attributes = entry["attributes"]
        name, line = NAME.search(attributes), LINE.search(attributes)
        if name and line and "DW_AT_declaration" not in attributes:
            variable = f"{name[1]}:{line[1]}"
            at_file_scope = len(entry["indent"]) == 2
            if at_file_scope:
                file_scope.add(variable)
            if at_file_scope or FIXED_ADDRESS.search(attributes):
                counts[variable] += 1
    return counts, file_scope


def _debugger_view(probe: DebugProbe, program: Command) -> tuple[dict[str, str | None], dict[int, str]]:
    script = ["set width 0", f"break {probe.frames[0]}", "run", "backtrace", r"echo end of backtrace\n"]
    for index, (frame, expression) in enumerate(probe.expressions):
        script += [f"frame function {frame}", rf"echo \nvalue {index}:", f"output {expression}", r"echo \n"]
    options = [word for line in script for word in ("-ex", line)]
    output = run([system_tool("gdb"), "-nx", "-batch", *options, "--args", *program], timeout=120)
    frames = list(FRAME.finditer(output.partition("end of backtrace")[0]))
    places = {frame["function"]: frame["place"] for frame in reversed(frames)}  # the innermost call wins
    values = {int(index): value for index, value in re.findall(r"^value (\d+):([^<\n].*)$", output, re.MULTILINE)}
    return places, values
