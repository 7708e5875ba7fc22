"""`parpm bench`, `--trace` and `parpm project`."""

import itertools
import json
import xml.etree.ElementTree as ElementTree

import pytest

from parpm.driver.stats import JobRecord, StageRecord, largest_function
from parpm.speedup.projection import project
from tests.programs import many_functions


@pytest.fixture
def module(work):
    return work.bitcode(work.write("a$b<c>$.c", many_functions(12)))


def test_bench_compares_every_walk_with_plain_llvm(work, module):
    flags = ["-j", "1-2", "--runs", "1", "--shard-size", "300", "--json", "out.json", "--plot", "out.svg"]
    table = work.parpm("bench", module, *flags).stdout
    rows = json.loads((work.folder / "out.json").read_text())["results"]
    walks = [("plain LLVM", 1), ("serial", 1), ("thread", 1), ("thread", 2), ("process", 1), ("process", 2)]
    assert [(row["walk"], row["jobs"]) for row in rows] == walks
    assert [row["shards"] > 1 for row in rows] == [False] + 5 * [True]
    assert all(row["speed_up"] == rows[0]["seconds"] / row["seconds"] for row in rows)
    assert all(row["peak_memory_bytes"] > 10 << 20 and row["cpu_seconds"] > 0 for row in rows)
    assert table.count("process") >= 2
    assert {module.name, "thread", "process"} <= set(ElementTree.parse(work.folder / "out.svg").getroot().itertext())


def test_bench_reports_a_failing_compile_once(work):
    done = work.parpm("bench", work.write("empty.bc", "").name, check=False)
    assert (done.returncode, done.stderr) == (1, "parpm: error: empty.bc is empty\n")


def test_a_trace_has_a_lane_for_each_worker_and_projects(work, module):
    _, stats = work.compile(module, "-j", "2", "--shard-size", "100", "--trace", "trace.json")
    events = json.loads((work.folder / "trace.json").read_text())["traceEvents"]
    assert [e["args"]["name"] for e in events if e["ph"] == "M"] == ["stages and barriers", "worker 0", "worker 1"]
    assert [e["name"] for e in events if e.get("cat") == "barrier"] == ["IPA on summaries", "late IPA", "link"]
    jobs = [event for event in events if event.get("cat") == "job"]
    assert sum(job["args"]["kind"] == "optimise" for job in jobs) == 2 * stats["shards"]
    assert "main" in {name for job in jobs for name in job["args"]["functions"]}
    for lane in (1, 2):
        spans = sorted((job["ts"], job["ts"] + job["dur"]) for job in jobs if job["tid"] == lane)
        assert all(end <= start for (_, end), (start, _) in itertools.pairwise(spans))
    projected = json.loads(work.parpm("project", "trace.json", "--json").stdout)
    rows, bound = projected["projection"], projected["bound"]
    assert bound["speed_up"] >= rows[-1]["speed_up"]
    assert f"The shard with {bound['function']} takes" in work.parpm("project", "trace.json").stdout
    assert [row["cores"] for row in rows] == [1, 2, 4, 16, 64]


@pytest.mark.parametrize("text", ["", "[]", '{"otherData": {"parpm_trace_version": 99}}', "[" * 100_000])
def test_project_refuses_what_is_not_a_trace(work, text):
    done = work.parpm("project", work.write("trace.json", text), check=False)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)


def one_job_trace(seconds=1.0, **changes):
    details = {"stage": 0, "kind": "open", "shard": 0, "cached": False, "waits_for": [], "functions": []}
    job = {"cat": "job", "tid": 1, "ts": 0, "dur": 5, "args": details}
    for key, value in changes.items():
        (details if key in details else job)[key] = value
    stage = {"cat": "barrier", "name": "open", "args": {"shards": 1}}
    return json.dumps({"traceEvents": [stage, job], "otherData": {"parpm_trace_version": 1, "seconds": seconds}})


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"shard": [0]}, "Expected `int`, got `array` - at `$.shard`"),
        ({"waits_for": 3}, "Expected `array`, got `int` - at `$.waits_for`"),
        ({"waits_for": [[]]}, "Expected `int`, got `array` - at `$.waits_for[0]`"),
        ({"waits_for": [0]}, "shard 0 waits for one that does not come before it"),
        ({"stage": 1}, "stage 1, which is missing"),
        ({"dur": -1}, ">= 0.0 - at `$.traceEvents[1].dur`"),
        ({"ts": 10**400}, "out of range - at `$.traceEvents[1].ts`"),
        ({"seconds": float("nan")}, ">= 0.0 - at `$.otherData.seconds`"),
        ({"seconds": 0}, "a job ends after the compile"),
        ({"seconds": 0, "dur": 0}, "records no time"),
        ({"cat": "other"}, "has no jobs"),
    ],
)
def test_project_says_what_is_wrong_with_a_trace(work, changes, message):
    done = work.parpm("project", work.write("trace.json", one_job_trace(**changes)), check=False)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert message in done.stderr


def recorded(durations, waits_for=None, gap=0.0):
    """A barrier of one second, then a stage of these shards, as one worker would have run them."""
    barrier = StageRecord("barrier", 1, True, [JobRecord("open", 0, 0, 0, 1, False, [], [])])
    stage, clock = StageRecord("stage", len(durations), False), 1.0
    for shard, seconds in enumerate(durations):
        start, clock = clock + gap, clock + gap + seconds
        stage.jobs.append(JobRecord("optimise", shard, 0, start, clock, False, (waits_for or {}).get(shard, []), []))
    return [barrier, stage], clock


@pytest.mark.parametrize(("cores", "seconds"), [(1, 13), (2, 7), (3, 5), (64, 5)])
def test_projection_packs_jobs_onto_cores(cores, seconds):
    assert project(*recorded([4, 4, 2, 2]), cores) == seconds


def test_the_bound_is_the_function_that_takes_longest_over_all_stages():
    def stage(**seconds):
        jobs = [JobRecord("optimise", 0, 0, 0, time, False, [], [name, "small"]) for name, time in seconds.items()]
        return StageRecord("stage", len(jobs), False, jobs)

    assert largest_function([stage(a=5, b=4, c=1), stage(a=1, b=3, c=4)]) == ("b", 7)
    assert largest_function([stage()]) is None


def test_projection_respects_waiting():
    assert project(*recorded([4, 4, 2, 2], {1: [0], 3: [1, 2]}), 64) == 11


def test_the_coordinator_is_serial_in_the_projection():
    assert project(*recorded([1] * 8, gap=0.5), 64) == 1 + 8 * 0.5 + 1
