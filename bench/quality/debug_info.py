"""Check an object's debug information against the reference compiler's."""

import json
import re
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from bench.corpus.program import DebugProbe
from bench.support.commands import llvm_tool, run, system_tool
from bench.support.objects import abridged
from parpm.speedup.measure import Command, CommandFailed

# llvm-dwarfdump indents an entry by two spaces for each level below its compile unit.
ENTRY = re.compile(r"^0x[0-9a-f]+: (?P<indent> *)DW_TAG_(?P<tag>\w+).*\n(?P<attributes>(?: +.*\n)*)", re.MULTILINE)
ATTRIBUTE = re.compile(r"DW_AT_(\w+)\t\((.*(?:\n(?! *DW_AT_) +.*)*)\)\n")
OFFSET = re.compile(r"^(?:indexed \(0x\w+\) \w+ = )?0x[0-9a-f]{8,16}:? ?\s*|\(0x[0-9a-f]{8}(?: -> 0x[0-9a-f]{8})?\) ")
FRAME = re.compile(r"^#\d+ +(?:0x\w+ in )?(?P<function>\S+) \(.*?\)(?: at (?P<place>\S+:\d+))?$", re.MULTILINE)


class Entry(NamedTuple):
    tag: str
    attributes: dict[str, str]
    """As llvm-dwarfdump shows them, without the offsets of entries and lists."""
    parent: "Entry | None"

    @property
    def path(self) -> str:
        """With the names of its unit and of the scopes around it."""
        known = self.attributes
        name = (known.get("name") or known.get("specification") or known.get("abstract_origin") or "").strip('"')
        return "/".join(filter(None, [self.parent and self.parent.path, name]))


def entries(path: Path) -> Iterator[Entry]:
    parents: list[Entry] = []
    for found in ENTRY.finditer(run([llvm_tool("llvm-dwarfdump"), "--debug-info", path])):
        depth = len(found["indent"]) // 2
        attributes = {name: OFFSET.sub("", value) for name, value in ATTRIBUTE.findall(found["attributes"])}
        parents[depth:] = [Entry(found["tag"], attributes, parents[depth - 1] if depth else None)]
        yield parents[-1]


def dwarf_errors(object_file: Path) -> list[str]:
    try:
        run([llvm_tool("llvm-dwarfdump"), "--verify", object_file])
    except CommandFailed as failure:
        return [str(failure)]
    return []


def new_dwarf_errors(candidate: Path, reference: Path) -> list[str]:
    """A kind of error that the serial compiler makes too is LLVM's own. How often it occurs depends on inlining."""
    if not (errors := dwarf_errors(candidate)):
        return []
    kinds = _kinds_of_error(candidate)
    return [] if kinds and kinds <= _kinds_of_error(reference) else errors


def _kinds_of_error(path: Path) -> set[str]:
    """Empty too if the verifier gives up on the file."""
    with tempfile.NamedTemporaryFile() as summary:
        with suppress(CommandFailed):
            run([llvm_tool("llvm-dwarfdump"), "--verify", f"--verify-json={summary.name}", path])
        return set(json.loads(Path(summary.name).read_bytes() or b"{}").get("error-categories", ()))


def description_differences(candidate: Path, reference: Path) -> list[str]:
    """What is declared does not depend on the optimiser, unless only code that it has removed needs it."""
    (units, actual), (expected_units, expected) = _declarations(candidate), _declarations(reference)
    if units != expected_units:
        return [f"the compile units are {abridged(units)}, not {abridged(expected_units)}"]
    both = actual.keys() & expected.keys()
    findings = {
        "described more than once": [
            key for key, said in actual.items() if said.most_common(1)[0][1] > max([1, *expected.get(key, {}).values()])
        ],
        "not described": [key for key in expected.keys() - both if key.startswith("global ")],
        "described differently": [key for key in both if actual[key].keys().isdisjoint(expected[key])],
    }
    return [f"{finding}: {abridged(names)}" for finding, names in findings.items() if names]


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


def _declarations(path: Path) -> tuple[list[str], dict[str, Counter[tuple[str | None, ...]]]]:
    """The units, and for each variable, type and member, how often it is given each file, line and type."""
    units, found = [], defaultdict[str, Counter[tuple[str | None, ...]]](Counter)
    for entry in entries(path):
        known, parent = entry.attributes, entry.parent
        if parent is None:
            units.append(entry.path)
        elif "name" in known and "decl_line" in known and entry.tag not in ("subprogram", "formal_parameter", "label"):
            is_global = entry.tag == "variable" and parent.tag in ("compile_unit", "namespace")
            # A macro may declare a local many times on one line, in blocks that the optimiser removes.
            if entry.tag != "variable" or is_global or "DW_OP_addr" in known.get("location", ""):
                place = tuple(known.get(name) for name in ("decl_file", "decl_line", "type", "data_member_location"))
                found[f"{'global' if is_global else entry.tag} {entry.path}"][place] += 1
    return sorted(units), found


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
