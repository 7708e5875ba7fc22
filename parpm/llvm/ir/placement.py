"""Where a function or a variable goes in the object, and who can see it."""

import ctypes

from parpm.llvm.capi import llvm
from parpm.llvm.ir.bindings import COMDAT_KINDS, LINKAGES, THREAD_LOCAL_MODELS, VISIBILITIES, checked_name
from parpm.llvm.ir.metadata import Annotated
from parpm.llvm.ir.session import IRError
from parpm.support.ir_strings import user_text

_LARGEST_ALIGNMENT = 1 << 30


def checked_alignment(alignment: int) -> int:
    if not isinstance(alignment, int) or not 0 < alignment <= _LARGEST_ALIGNMENT or alignment & alignment - 1:
        raise IRError(f"an alignment is a power of two, not {alignment!r}")
    return alignment


def number_among(choices: tuple[str | None, ...], choice: str | None) -> int:
    if choice not in choices:
        raise IRError(f"{choice!r} is not one of {', '.join(map(repr, choices))}")
    return choices.index(choice)


def linkage_number(linkage: str) -> int:
    if linkage not in LINKAGES:
        raise IRError(f"{linkage!r} is no linkage: choose from {', '.join(LINKAGES)}")
    return LINKAGES[linkage]


class Placed(Annotated):
    __slots__ = ()

    @property
    def section(self) -> str | None:
        return user_text(llvm.GetSection(self._pointer) or b"") or None

    @section.setter
    def section(self, section: str | None) -> None:
        name = checked_name(section or "", "a section's name")
        llvm.SetSection(self._changing("section"), name)

    @property
    def alignment(self) -> int | None:
        return int(llvm.GetAlignment(self._pointer)) or None

    @alignment.setter
    def alignment(self, alignment: int | None) -> None:
        llvm.SetAlignment(self._changing("alignment"), 0 if alignment is None else checked_alignment(alignment))

    @property
    def visibility(self) -> str:
        return VISIBILITIES[int(llvm.GetVisibility(self._pointer))]

    @visibility.setter
    def visibility(self, visibility: str) -> None:
        number = number_among(VISIBILITIES, visibility)
        if number and llvm.GetLinkage(self._pointer) in (LINKAGES["internal"], LINKAGES["private"]):
            raise IRError(f"{self!r} is local to its module, so it has no visibility")
        llvm.SetVisibility(self._changing("visibility"), number)

    @property
    def comdat(self) -> str | None:
        """The name of the symbol's comdat."""
        name = llvm.ComdatName(group) if (group := llvm.GetComdat(self._pointer)) else None
        return user_text(ctypes.string_at(name.data, name.size)) if name else None

    @comdat.setter
    def comdat(self, name: str | None) -> None:
        raw, session = checked_name(name or "", "a comdat's name"), self._session
        session.changing(None, f"the comdat of {self!r}")
        llvm.SetComdat(self._pointer, llvm.GetOrInsertComdat(session.parsed.pointer, raw) if raw else None)

    @property
    def comdat_kind(self) -> str | None:
        """How the linker chooses among groups of that name. ELF has `"any"` and `"nodeduplicate"`."""
        group = llvm.GetComdat(self._pointer)
        return COMDAT_KINDS[int(llvm.GetComdatSelectionKind(group))] if group else None

    @comdat_kind.setter
    def comdat_kind(self, kind: str) -> None:
        number = number_among(COMDAT_KINDS, kind)
        if not (group := llvm.GetComdat(self._pointer)):
            raise IRError(f"{self!r} is in no comdat")
        self._session.changing(None, f"the comdat of {self!r}")
        llvm.SetComdatSelectionKind(group, number)


class Stored(Placed):
    __slots__ = ()

    @property
    def thread_local(self) -> str | None:
        """The variable's thread-local model, or None. Assigning True sets the general one."""
        return THREAD_LOCAL_MODELS[int(llvm.GetThreadLocalMode(self._pointer))]

    @thread_local.setter
    def thread_local(self, model: str | bool | None) -> None:
        number = int(model) if isinstance(model, bool) else number_among(THREAD_LOCAL_MODELS, model)
        llvm.SetThreadLocalMode(self._changing("storage"), number)
