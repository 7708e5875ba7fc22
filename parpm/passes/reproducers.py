"""The file that lets a failed segment run again on its own.

A failed job runs a second time with a journal, so a compile that succeeds pays nothing for this.
"""

import base64
import hashlib
import json
import shlex
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

from parpm import packing
from parpm.errors import ParpmError
from parpm.files import read_input_file, write_output_file
from parpm.options import Options
from parpm.results import Input

if TYPE_CHECKING:
    from parpm.passes.run_state import RunState
    from parpm.pipeline.plan import Segment

REPRODUCER_VERSION = 1


class Journal:
    """Files that say what a worker is about to do, and that outlast its death."""

    def __init__(self, folder: Path) -> None:
        self._segment, self._place = folder / "journal.segment", folder / "journal.place"

    def begin(self, state: "RunState", segment: "Segment") -> None:
        entry = {
            "segment": segment,
            "target": state.module.target,
            "verify_each": bool(state.debugging.get("verify_each")),
            "state": _encoded(packing.pack([state.carried, state.user_names])),
            "plugins": _encoded(state.plugins.packed) if state.plugins else None,
            "ir": state.module.text().decode(errors="surrogateescape"),
        }
        self._segment.write_text(json.dumps(entry))
        self.note("one of LLVM's passes", "the module")

    def note(self, name: str, place: str) -> None:
        self._place.write_text(json.dumps({"pass": name, "place": place}))

    def clear(self) -> None:
        self._place.unlink()

    def unfinished(self) -> dict[str, Any] | None:
        """The reproducer for the segment that was running when the job ended, if one was."""
        try:
            parts = [json.loads(path.read_text()) for path in (self._place, self._segment)]
        except (OSError, ValueError):
            # Nothing was running, or a full disk cut the journal short.
            return None
        return {"parpm_reproducer_version": REPRODUCER_VERSION, **parts[0], **parts[1]}


def reproducer_advice(reproducer: dict[str, Any], folder: str | None) -> str:
    """Saves it, and says how to use it."""
    try:
        return f"Run it on its own with `parpm replay {shlex.quote(str(_save(reproducer, folder)))}`"
    except ParpmError as trouble:
        return f"There is no reproducer: {trouble}"


def _save(reproducer: dict[str, Any], folder: str | None) -> Path:
    data = json.dumps(reproducer, indent=1).encode()
    path = Path(folder or tempfile.gettempdir(), f"parpm-reproducer-{hashlib.sha256(data).hexdigest()[:12]}.json")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise ParpmError(f"cannot write {path}: {error.strerror}") from error
    write_output_file(path, data)
    return path


def load_reproducer(path: str) -> dict[str, Any]:
    """With `ir` and `plugins` as bytes, and `state` unpacked. That of a mismatch has `inputs` and `options`."""
    try:
        stored = json.loads(read_input_file(path))
        if (version := stored["parpm_reproducer_version"]) != REPRODUCER_VERSION:
            raise ParpmError(f"{path} has version {version}, and this parpm reads version {REPRODUCER_VERSION}")
        if "mismatch" in stored:
            inputs = [Input(str(name), base64.b64decode(data)) for name, data in stored["inputs"]]
            return {"inputs": inputs, "options": Options.from_data(stored["options"])}
        _check_types(stored)
        carried, user_names = packing.unpack(base64.b64decode(stored["state"]))
        return {
            **{key: stored[key] for key in ("pass", "place", "verify_each", "segment", "target")},
            "carried": carried,
            "user_names": user_names,
            "plugins": stored["plugins"] and base64.b64decode(stored["plugins"]),
            "ir": stored["ir"].encode(errors="surrogateescape"),
        }
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise ParpmError(f"{path} is not a reproducer that parpm wrote") from error


def _check_types(stored: dict[str, Any]) -> None:
    segment, target = stored["segment"], stored["target"]
    slots, libraries = segment.get("slots", []), segment.get("libraries", [])
    texts = [stored["pass"], stored["place"], segment["text"], target["triple"], *target["flags"], *slots]
    runners = ("module", "function", "initialise", "finalise") if "slots" in segment else ("llvm", "native")
    if not (
        all(isinstance(value, list) for value in (slots, libraries, target["flags"]))
        and all(isinstance(text, str) for text in texts)
        and all(type(number) is int and number >= 0 for number in (*libraries, target["codegen_level"]))
        and target["codegen_level"] <= 3
        and segment.get("runner", "llvm") in runners
    ):
        raise TypeError


def _encoded(data: bytes) -> str:
    return base64.b64encode(data).decode()
