"""Today's parpm opens what each release wrote, and still writes every field that it wrote."""

import base64
import json
import sqlite3
from contextlib import closing

import msgpack
import pytest

from bench.support.own_daemon import own_daemon
from parpm.cache.store import Store
from parpm.frontends import history
from parpm.llvm.toolchains.choice import find_toolchain
from parpm.llvm.toolchains.preferred import preferred
from tests.compatibility.builds import COSTLY_COMMAND, reports_of
from tests.compatibility.conftest import RELEASES
from tests.compatibility.documents import bench_report, explanation, written_documents
from tests.compatibility.rare_replies import rare_replies
from tests.compatibility.shapes import losses
from tests.compatibility.wire import exchange


def sample(release, name):
    return json.loads((release / f"{name}.json").read_text())


@pytest.fixture(scope="module")
def today_for():
    """Releases mostly keep the same module, and today's answer to it takes seconds."""
    answers = {}

    def answer(make, work, release):
        if (key := (make, (release / "module.ll").read_bytes())) not in answers:
            answers[key] = make(work, release)
        return answers[key]

    return answer


def test_statistics_traces_and_plans_keep_their_fields(release, work):
    today = written_documents(work, release)
    # Which passes share a step is the plan's content, and no part of its format.
    passes = [entry for step in today["plan"]["steps"] for entry in step["passes"]]
    for step in today["plan"]["steps"]:
        step["passes"] = step["passes"] and passes
    assert losses({name: sample(release, name) for name in today}, today) == []


def test_a_benchmark_keeps_its_fields(release, work, today_for):
    assert losses(sample(release, "bench"), today_for(bench_report, work, release)) == []


def test_a_trace_is_projected(release, work):
    stored = sample(release, "projection")
    today = json.loads(work.parpm("project", release / "trace.json", "--json").stdout)
    assert losses(stored, today) == []
    # The model may improve, but one core runs every job in turn, so a job left unread would show.
    assert today["recorded_seconds"] == stored["recorded_seconds"]
    assert today["projection"][0]["seconds"] == pytest.approx(stored["projection"][0]["seconds"])


def test_a_reproducer_fails_as_it_did_and_takes_a_fix(release, work):
    failed = work.parpm("replay", release / "reproducer.json", check=False)
    # The message needs the stored IR, plugin, pass option and state.
    assert (failed.returncode, "answer is one of 2" in failed.stderr) == (1, True), failed.stderr
    fixed = work.write("plugin.py", (release / "plugin.py").read_text().replace("raise ValueError", "context.print"))
    assert "answer is one of 2" in work.parpm("replay", release / "reproducer.json", "--plugin", fixed).stderr


def restored_entries(release, folder):
    """Each key of the release's cache, with its checksum and its payload."""
    if (release / "cache.sql").exists():
        (folder / "v1").mkdir()
        with closing(sqlite3.connect(folder / "v1/cache.db")) as database:
            database.executescript((release / "cache.sql").read_text())
            return dict(database.execute("SELECT key, value FROM Cache"))
    stored = sample(release, "cache")
    for name, data in stored["files"].items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(base64.b64decode(data))
    (entry,) = (folder / name for name in stored["files"] if "tally" not in name)
    return dict(zip(stored["keys"], [entry.read_bytes()], strict=True))


@pytest.mark.parametrize("release", RELEASES[2:], ids=lambda folder: folder.name)
def test_an_explanation_keeps_its_fields(release, work):
    assert losses(sample(release, "explanation"), explanation(work)) == []


def test_a_cache_is_read_counted_and_cleared(release, work, cache_folder):
    Store(cache_folder).clear()
    entries = restored_entries(release, cache_folder)
    # Keys cover parpm's code, so no compile of another release's can ask for these.
    values = [Store(cache_folder).get(key) for key in entries]
    assert values == [msgpack.unpackb(entry[32:]) for entry in entries.values()]
    assert any(b"ret i32 42" in value.get("output", b"") for value in values)
    usage = json.loads(work.parpm("cache", "stats", "--json", env={"PARPM_CACHE_SIZE": "3M"}).stdout)
    assert (usage["folder"], usage["entries"], usage["limit"]) == (str(cache_folder), len(entries), 3 << 20)
    assert usage["bytes"] > 0
    assert f"removed {len(entries)} " in work.parpm("cache", "clear").stdout


def test_the_daemon_answers_recorded_requests(release):
    stored = sample(release, "daemon")
    with own_daemon("-j1") as daemon:
        today = {name: exchange(daemon.socket, base64.b64decode(talk["request"])) for name, talk in stored.items()}
        assert daemon.process.wait(120) == 0
    assert losses({name: talk["replies"] for name, talk in stored.items()}, today) == []
    assert [replies[-1]["type"] for replies in today.values()] == [t["replies"][-1]["type"] for t in stored.values()]
    assert today["compile"][-1]["output"] == {"bytes": b"\x7fELF".hex()}


def test_the_daemon_keeps_its_heartbeat_and_its_other_refusals(release, work, today_for):
    assert losses(sample(release, "daemon-rare"), today_for(rare_replies, work, release)) == []


def test_the_log_of_a_build_is_reported_whole(release_with_builds, work):
    today = reports_of(work, (release_with_builds / "builds.txt").read_text())
    stored = {name: sample(release_with_builds, name) for name in today}
    assert losses(stored, today) == []
    assert [today["report"]["ways"][way]["commands"] for way in ("split", "cached", "plain")] == [1, 1, 1]
    assert today["report"]["shard_jobs"] == stored["report"]["shard_jobs"]


def test_the_cost_of_a_command_is_remembered(release_with_builds, cache_folder, monkeypatch):
    stored = sample(release_with_builds, "costs")
    (cache_folder / "builds-v1").mkdir()
    (cache_folder / "builds-v1/costs").write_bytes(bytes(stored["offset"]) + bytes.fromhex(stored["row"]))
    monkeypatch.chdir("/")
    assert history.last_cost(COSTLY_COMMAND) == (12.5, True)


def test_a_chosen_toolchain_stays_chosen(release_with_builds, work):
    library = find_toolchain().library
    (work.folder / "user-cache/parpm").mkdir(parents=True, exist_ok=True)
    stored = sample(release_with_builds, "toolchain")
    work.write("user-cache/parpm/toolchain.json", json.dumps(stored | {"library": str(library)}))
    assert preferred().library == library
