"""Records what a release promises: `python -m tests.compatibility.record`, once, just before that release.

Its folder must already hold module.ll, plugin.py and parpm.toml. The folders of earlier releases never change.
"""

import base64
import json
import os
import re
import tempfile
from contextlib import chdir
from pathlib import Path
from unittest.mock import patch

import msgpack

import parpm
from bench.support.own_daemon import own_daemon
from parpm.cache.store import NOTE, Store
from parpm.frontends import history
from parpm.llvm.toolchains.choice import find_toolchain
from tests.compatibility.builds import COSTLY_COMMAND, logged_build, reports_of
from tests.compatibility.documents import bench_report, explanation, written_documents
from tests.compatibility.rare_replies import rare_replies
from tests.compatibility.shapes import one_of_each
from tests.compatibility.surface import command_facts, python_facts
from tests.compatibility.wire import exchange, request
from tests.workbench import Workbench

RELEASE = Path(__file__).resolve().with_name(parpm.__version__)
NEUTRAL_FOLDER = "/project"
# Reachable, but not in the manual.
UNDECLARED = re.compile(
    r"\.(session|keeps_names|debug_options|names_pass|to_data|from_data|pass_classes|scope)\b"
    r"|Pass\.kind|Builder\.block|Module\.is_little_endian|(Pass|Analysis)\.name\b|Point\.__"
)


def declared_python_facts():
    facts = [fact for fact in python_facts() if not UNDECLARED.search(fact)]
    bases = re.findall(r"^(\S+) derives from (\S+)$", "\n".join(facts), re.MULTILINE)
    inherited = {fact.replace(base, name, 1) for name, base in bases for fact in facts if fact.startswith(f"{base}.")}
    return [fact for fact in facts if fact not in inherited]


def reproducer(work):
    flags = ["--plugin", RELEASE / "plugin.py", "--passes=count<fail-in=answer>", "--verify-each", "--no-cache"]
    work.parpm("compile", "-", "-o", "out.o", *flags, "--reproducer-dir=.", check=False, input=_module())
    (path,) = work.folder.glob("parpm-reproducer-*.json")
    stored = json.loads(path.read_text())
    bundle = _neutral(msgpack.unpackb(base64.b64decode(stored["plugins"])), RELEASE)
    return {**stored, "plugins": base64.b64encode(msgpack.packb(bundle)).decode()}


def cache_dump(work):
    """The file of one result, with its key."""
    folder, keys, put = work.folder / "cache", [], Store.put

    def noting(store, key, value):
        if not key.startswith(NOTE):
            keys.append(key)
            put(store, key, value)

    with patch.dict(os.environ, PARPM_CACHE_DIR=str(folder)), patch.object(Store, "put", noting):
        parpm.compile(_module().encode(), parpm.Options(emit="ll"), workers=1)
    files = {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*.parpm")}
    return {"keys": keys, "files": {name: base64.b64encode(data).decode() for name, data in sorted(files.items())}}


def conversations():
    module = _module().encode()
    every_field = {
        "inputs": [["module.ll", len(module)]],
        "options": parpm.Options(shard_size=1, size_remarks=True).to_data(),
        "directory": NEUTRAL_FOLDER,
        **{"use_cache": True, "verify_cache": True, "cache_folder": None, "cache_size": "1G", "installation": None},
    }
    requests = {
        "compile": request("compile", **every_field) + module,
        "bad input": request("compile", inputs=[["bad.ll", 3]]) + b"bad",
        "unknown field": request("compile", no_such_field=1),
        "other version": request("status", protocol=0),
        "too large": request("compile", inputs=[["huge.bc", 1 << 60]]),
        "status": request("status"),
        "stop": request("stop"),
    }
    with own_daemon("-j1") as daemon:
        return {
            name: {
                "request": base64.b64encode(sent).decode(),
                "replies": _neutral(one_of_each(exchange(daemon.socket, sent)), daemon.socket.parent),
            }
            for name, sent in requests.items()
        }


def stored_cost(work):
    """The one row of a sparse file. Its key covers the working directory."""
    with patch.dict(os.environ, PARPM_CACHE_DIR=str(work.folder / "costly")), chdir("/"):
        history.remember_cost(COSTLY_COMMAND, 12.5, is_large=True)
    row = (table := (work.folder / "costly/builds-v1/costs").read_bytes()).lstrip(b"\0")
    return {"offset": len(table) - len(row), "row": row.hex()}


def chosen_toolchain(work):
    work.parpm("toolchain", "use", find_toolchain().prefix, env={"XDG_CACHE_HOME": str(work.folder)})
    stored = json.loads((work.folder / "parpm/toolchain.json").read_text())
    return {**stored, "library": f"{NEUTRAL_FOLDER}/{Path(stored['library']).name}"}


def _module():
    return (RELEASE / "module.ll").read_text()


def _neutral(value, folder):
    if isinstance(value, dict):
        return {key: _neutral(item, folder) for key, item in value.items()}
    if isinstance(value, list):
        return [_neutral(item, folder) for item in value]
    return value.replace(str(folder), NEUTRAL_FOLDER) if isinstance(value, str) else value


def main():
    with tempfile.TemporaryDirectory() as folder:
        work = Workbench(Path(folder))
        lines = {"python-api.txt": declared_python_facts(), "commands.txt": command_facts()}
        documents = {**written_documents(work, RELEASE), "reproducer": reproducer(work), "daemon": conversations()}
        documents["projection"] = json.loads(work.parpm("project", "trace.json", "--json").stdout)
        documents["bench"] = one_of_each(bench_report(work, RELEASE))
        documents |= {"cache": cache_dump(work), "explanation": _neutral(explanation(work), work.folder)}
        documents["daemon-rare"] = rare_replies(work, RELEASE)
        lines["builds.txt"] = [log := logged_build(work)]
        documents |= {**reports_of(work, log), "costs": stored_cost(work), "toolchain": chosen_toolchain(work)}
    for name, document in documents.items():
        fields = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in document.items())
        lines[f"{name}.json"] = ["{", ",\n".join(fields), "}"]
    for name, content in lines.items():
        (RELEASE / name).write_text("\n".join(content) + "\n")


if __name__ == "__main__":
    main()
