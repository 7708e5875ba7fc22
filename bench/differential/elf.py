"""Read ELF objects through llvm-readobj, which shares no code with parpm's join."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench.support.commands import llvm_tool, run

VISIBILITIES = ("default", "internal", "hidden", "protected")
FIRST_SPECIAL_INDEX = 0xFF00


@dataclass(frozen=True)
class Group:
    signature: str
    flags: int


@dataclass(frozen=True)
class Section:
    index: int
    name: str
    type: str
    flags: frozenset[str]
    entry_size: int
    alignment: int
    size: int
    link: int
    info: int
    contents: bytes
    group: Group | None


@dataclass(frozen=True)
class Symbol:
    name: str
    type: str
    binding: str
    visibility: str
    value: int
    size: int
    place: str  # "Defined" in a section, or else "Undefined", "Absolute" or "Common"
    section: Section | None

    @property
    def local(self) -> bool:
        return self.binding == "Local"

    @property
    def defined(self) -> bool:
        return self.place != "Undefined"


@dataclass(frozen=True)
class Object:
    sections: list[Section]
    symbols: list[Symbol]
    groups: list[Group]


def read_objects(*paths: Path) -> list[Object]:
    """One launch reads them all, since starting the tool costs more than the reading."""
    options = ["--elf-output-style=JSON", "--sections", "--symbols", "--section-groups"]
    documents = json.loads(run([llvm_tool("llvm-readobj"), *options, *paths]), object_pairs_hook=_fields)
    return [_object(document, path.read_bytes()) for document, path in zip(documents, paths, strict=True)]


def _fields(pairs: list[tuple[str, Any]]) -> Any:
    # llvm-readobj lists the groups as one key, repeated.
    return [value for _, value in pairs] if pairs and pairs[0][0] == "Group" else dict(pairs)


def _object(document: dict[str, Any], data: bytes) -> Object:
    groups: list[Group] = []
    group_of: dict[int, Group] = {}
    for entry in document["Groups"] or ():
        groups.append(Group(entry["Signature"], entry["Type"]["Value"]))
        group_of |= {member["Index"]: groups[-1] for member in entry["GroupSections"]}
    sections = [_section(item["Section"], data, group_of) for item in document["Sections"]]
    return Object(sections, [_symbol(item["Symbol"], sections) for item in document["Symbols"][1:]], groups)


def _section(entry: dict[str, Any], data: bytes, group_of: dict[int, Group]) -> Section:
    # With tagged globals, clang's own objects retain variables that are not in llvm.used, at random.
    # No comparison with them can then judge that flag. It still counts in every object without tags.
    unreliable = {"GNU_RETAIN"} if b".memtag.globals.static" in data else set()
    kind = entry["Type"]["Name"].removeprefix("SHT_")
    return Section(
        index=entry["Index"],
        name=entry["Name"]["Name"],
        type=kind,
        flags=frozenset(flag["Name"].removeprefix("SHF_") for flag in entry["Flags"]["Flags"]) - unreliable,
        entry_size=entry["EntrySize"],
        alignment=entry["AddressAlignment"],
        size=entry["Size"],
        link=entry["Link"],
        info=entry["Info"],
        contents=b"" if kind == "NOBITS" else data[entry["Offset"] : entry["Offset"] + entry["Size"]],
        group=group_of.get(entry["Index"]),
    )


def _symbol(entry: dict[str, Any], sections: list[Section]) -> Symbol:
    index = entry["Section"]["Value"]
    section = sections[index] if 0 < index < FIRST_SPECIAL_INDEX else None
    return Symbol(
        name=entry["Name"]["Name"],
        type=entry["Type"]["Name"],
        binding=entry["Binding"]["Name"],
        visibility=VISIBILITIES[entry["Other"]["Value"] & 3],
        value=entry["Value"],
        size=entry["Size"],
        place="Defined" if section else entry["Section"]["Name"],
        section=section,
    )
