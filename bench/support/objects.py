"""Read sizes and symbols from ELF objects, and compare the symbols of two."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from bench.support.commands import llvm_tool, run


class Symbol(NamedTuple):
    name: str
    type: str
    binding: str
    visibility: str


def text_size(path: Path) -> int:
    """Return the bytes in `.text` and every `.text.*` section."""
    rows = (line.split() for line in run([llvm_tool("llvm-size"), "-A", path]).splitlines())
    return sum(int(row[-2]) for row in rows if len(row) >= 3 and row[0].startswith(".text"))


def exported_symbols(path: Path) -> set[Symbol]:
    """Return the symbols that the object defines and that other objects can link to."""
    symbols = set()
    for line in run([llvm_tool("llvm-readelf"), "--syms", "--wide", path]).splitlines():
        match line.split(maxsplit=7):
            case [number, _, _, kind, binding, visibility, section, name] if number[:-1].isdigit():
                if binding != "LOCAL" and section != "UND":
                    symbols.add(Symbol(name, kind, binding, visibility))
    return symbols


def dynamic_symbols(path: Path) -> set[str]:
    """Each with its kind, and without its address."""
    return {line[17:] for line in run([llvm_tool("llvm-nm"), "--dynamic", path]).splitlines()}


def symbol_differences(candidate: Path, reference: Path, bitcode: Path) -> list[str]:
    """Say how the candidate's symbols differ from those of the reference, both compiled from `bitcode`."""
    actual, expected = exported_symbols(candidate), exported_symbols(reference)
    missing = {symbol for symbol in expected - actual if symbol.binding == "GLOBAL"}
    extra = {symbol for symbol in actual - expected if symbol.binding == "GLOBAL"}
    # Which inline functions survive depends on inlining, so a weak symbol need only be public in the source.
    weak = actual - expected - extra
    known = {symbol.name for symbol in expected}
    changed = {symbol for symbol in weak if symbol.name in known}
    public = public_names(bitcode) if weak - changed else set()
    # Code generation adds DW.ref.* beside any landing pad that survives.
    leaked = {
        symbol for symbol in weak - changed if symbol.name not in public and not symbol.name.startswith("DW.ref.")
    }
    findings = {
        "strong symbols missing": missing,
        "strong symbols that the reference lacks": extra,
        "symbols whose type, binding or visibility changed": changed,
        "weak symbols that are not public in the source": leaked,
    }
    return [f"{finding}: {abridged(map(' '.join, symbols))}" for finding, symbols in findings.items() if symbols]


def abridged(names: Iterable[str], most: int = 5) -> str:
    ordered = sorted(names)
    return ", ".join(ordered[:most]) + (f" and {len(ordered) - most} more" if len(ordered) > most else "")


def public_names(bitcode: Path) -> set[str]:
    return set(run([llvm_tool("llvm-nm"), "--extern-only", "--defined-only", "-j", bitcode]).splitlines())
