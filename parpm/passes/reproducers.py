"""The file that lets a failed pass group run again on its own.

A failed job runs a second time with a journal, so a compile that succeeds pays nothing for this.
"""

import base64
import hashlib
import json
import os
import shlex
import tempfile
from pathlib import Path
from typing import NamedTuple

import msgspec

from parpm.llvm.flags import Target
from parpm.llvm.toolchains.in_use import toolchain_in_use
from parpm.options import Options
from parpm.passes.plugin_state import PluginState
from parpm.plan.steps import PassGroup
from parpm.support.errors import ParpmError
from parpm.support.files import read_input_file, replace_file
from parpm.support.inputs import Input
from parpm_workers import packing

REPRODUCER_VERSION = 1
_MAJOR_IF_UNSTATED = 22


class Rerun(NamedTuple):
    """A pass group, with all that it runs on."""

    group: PassGroup
    target: Target
    verify_each: bool
    state: tuple[PluginState, dict[bytes, bytes]]
    """The plugins' state, and the names by which the user knows the symbols."""
    plugins: bytes | None
    ir: bytes


class FailedPass(NamedTuple):
    name: str
    place: str
    rerun: Rerun
    llvm_major: int


class FailedSplit(NamedTuple):
    inputs: list[Input]
    options: Options


class Journal:
    """Files that say what a worker is about to do, and that outlast its death."""

    def __init__(self, folder: Path) -> None:
        self._rerun, self._place = folder / "journal.segment", folder / "journal.place"

    def begin(self, rerun: Rerun) -> None:
        stored = {
            "segment": msgspec.to_builtins(rerun.group),
            "target": rerun.target,
            "verify_each": rerun.verify_each,
            "state": _encoded(packing.pack(rerun.state)),
            "plugins": rerun.plugins and _encoded(rerun.plugins),
            "ir": rerun.ir.decode(errors="surrogateescape"),
            "llvm_major": toolchain_in_use().major,
        }
        self._rerun.write_text(json.dumps(stored))
        self.note("one of LLVM's passes", "the module")

    def note(self, name: str, place: str) -> None:
        self._place.write_text(json.dumps({"pass": name, "place": place}))

    def clear(self) -> None:
        self._place.unlink()

    def unfinished(self) -> dict[str, object] | None:
        """The reproducer for the pass group that was running when the job ended, if one was."""
        try:
            parts = [json.loads(path.read_text()) for path in (self._place, self._rerun)]
        except (OSError, ValueError):
            # Nothing was running, or a full disk cut the journal short.
            return None
        return {"parpm_reproducer_version": REPRODUCER_VERSION, **parts[0], **parts[1]}


def reproducer_advice(reproducer: dict[str, object], folder: str | None) -> str:
    """Save the reproducer, and return a sentence on how to use it."""
    try:
        return f"Run it on its own with `parpm replay {shlex.quote(str(_save(reproducer, folder)))}`"
    except ParpmError as trouble:
        return f"There is no reproducer: {trouble}"


def _save(reproducer: dict[str, object], folder: str | None) -> Path:
    data = json.dumps(reproducer, indent=1).encode()
    # It holds the user's code, and the folder may be one that all users share.
    name = hashlib.sha256(b"%d %s" % (os.geteuid(), data)).hexdigest()[:12]
    path = Path(folder or tempfile.gettempdir(), f"parpm-reproducer-{name}.json")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        replace_file(path, data, mode=0o600)
    except OSError as error:
        raise ParpmError(f"cannot write {path}: {error.strerror}") from error
    return path


def load_reproducer(path: str) -> FailedPass | FailedSplit:
    try:
        stored = json.loads(read_input_file(path))
        if (version := stored["parpm_reproducer_version"]) != REPRODUCER_VERSION:
            raise ParpmError(f"{path} has version {version}, and this parpm reads version {REPRODUCER_VERSION}")
        if "mismatch" in stored:
            return msgspec.convert([stored["inputs"], stored["options"]], FailedSplit)
        stored |= {
            "group": stored["segment"],
            "state": packing.unpack(base64.b64decode(stored["state"])),
            "ir": stored["ir"].encode(errors="surrogateescape"),
        }
        rerun, major = [stored[key] for key in Rerun._fields], stored.get("llvm_major", _MAJOR_IF_UNSTATED)
        failed = msgspec.convert([stored["pass"], stored["place"], rerun, major], FailedPass)
        group, level = failed.rerun.group, failed.rerun.target["codegen_level"]
        is_python = group.runner not in ("llvm", "native")
        if not 0 <= level <= 3 or min(group.libraries or [0]) < 0 or is_python != bool(group.slots):
            raise ValueError
        return failed
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise ParpmError(f"{path} is not a reproducer that parpm wrote") from error


def _encoded(data: bytes) -> str:
    return base64.b64encode(data).decode()
