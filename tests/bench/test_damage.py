"""A short run of `bench.damage`."""

import pytest

from bench.damage import OLD_OUTPUT, feed, judge_failure
from parpm.benchmark.measure import CommandFailed


@pytest.mark.parametrize(("to_daemon", "seeds"), [(False, range(8)), (True, range(8, 36))], ids=["command", "daemon"])
def test_damaged_bitcode_is_refused_or_compiled(to_daemon, seeds):
    report = feed(seeds, to_daemon=to_daemon)
    assert report.problems == []
    assert report.outcomes.total() == len(seeds)
    assert report.outcomes["refused"] > 0


@pytest.mark.parametrize(
    ("outcome", "errors", "output"),
    [
        ("exited with status 1", "parpm: error: a.bc is damaged", b""),
        ("exited with status -11", "parpm: error: a.bc is damaged", OLD_OUTPUT),
        ("exited with status 1", "", OLD_OUTPUT),
        ("exited with status 1", "parpm: error: two workers died\nTraceback", OLD_OUTPUT),
    ],
)
def test_a_bad_way_to_fail_is_noticed(outcome, errors, output):
    assert judge_failure("a.bc", CommandFailed(["parpm"], outcome, errors), output).startswith("problem")
