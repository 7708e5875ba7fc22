"""Check an object's debug information against the reference compiler's."""

import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from bench.commands import llvm_tool, run, system_tool
from bench.corpus import DebugProbe
from bench.objects import abridged
from parpm.benchmark.measure import Command, CommandFailed

# llvm-dwarfdump indents an entry by two spaces for each level below its compile unit.
IMPORTED = re.compile(r"DW_AT_import\s+\((0x[0-9a-f]+)")
ENTRY = re.compile(
    r"^(?P<at>0x[0-9a-f]+): (?P<indent> *)DW_TAG_(?P<tag>\w+).*\n(?P<attributes>(?: +.*\n)*)", re.MULTILINE
)
NAME = re.compile(r'DW_AT_name\s+\("(.*)"\)')
LINE = re.compile(r"DW_AT_decl_line\s+\((\d+)\)")
FIXED_ADDRESS = re.compile(r"DW_AT_location\s+\(DW_OP_addrx? \w+\)")
FRAME = re.compile(r"^#\d+ +(?:0x\w+ in )?(?P<function>\S+) \(.*?\)(?: at (?P<place>\S+:\d+))?$", re.MULTILINE)


@dataclass
class Descriptions:
    """How often an object describes each static or global variable, by name and line."""

    in_object: Counter[str] = field(default_factory=Counter)  # external variables, and statics in functions
    in_units: list[Counter[str]] = field(default_factory=list)  # statics outside functions, for each compile unit
    file_scope: set[str] = field(default_factory=set)

    def counts(self) -> Counter[str]:
        """A split file repeats its statics in every unit, so that gdb finds them from every function."""
        most: Counter[str] = Counter()
        for unit in self.in_units:
            most |= unit
        return self.in_object + most


def dwarf_errors(object_file: Path) -> list[str]:
    try:
        run([llvm_tool("llvm-dwarfdump"), "--verify", object_file])
    except CommandFailed as failure:
        return [str(failure)]
    return []


def description_differences(candidate: Path, reference: Path) -> list[str]:
    """Name the globals that the candidate describes more often than the reference, or not at all."""
    actual, expected = _described_globals(candidate), _described_globals(reference)
    counts, allowed = actual.counts(), expected.counts()
    # With several source files in the reference, a static belongs to only some of the units.
    statics = expected.file_scope & set(expected.in_units[0]) if len(expected.in_units) == 1 else set()
    findings = {
        "described more than once": [name for name, count in counts.items() if count > max(1, allowed[name])],
        "not described": [name for name in expected.file_scope if name not in counts],
        "missing from a compile unit": [
            name for name in statics if name in counts and not all(name in unit for unit in actual.in_units)
        ],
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


def _described_globals(path: Path) -> Descriptions:
    found = Descriptions()
    parents: list[str] = []
    dump = run([llvm_tool("llvm-dwarfdump"), "--debug-info", path])
    # An alias or a using-declaration has file scope too, and needs its variable in the same unit.
    imported = set(IMPORTED.findall(dump))
    for entry in ENTRY.finditer(dump):
        tag, attributes, depth = entry["tag"], entry["attributes"], len(entry["indent"]) // 2
        parents[depth:] = [tag]
        if tag == "compile_unit":
            found.in_units.append(Counter())
        if tag != "variable" or "DW_AT_declaration" in attributes:
            continue
        name, line = NAME.search(attributes), LINE.search(attributes)
        if name and line and (depth == 1 or FIXED_ADDRESS.search(attributes)):
            variable = f"{name[1]}:{line[1]}"
            if depth == 1:
                found.file_scope.add(variable)
            once = ("DW_AT_external" in attributes and entry["at"] not in imported) or "subprogram" in parents
            (found.in_object if once else found.in_units[-1])[variable] += 1
    return found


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
