"""A short run of `python -m bench damage`."""

import pytest

from bench.soak.damage import OLD_OUTPUT, feed, judge_failure
from parpm.speedup.measure import CommandFailed


@pytest.mark.parametrize(("to_daemon", "seeds"), [(False, range(8)), (True, range(8, 36))], ids=["command", "daemon"])
def test_damaged_bitcode_is_refused_or_compiled(to_daemon, seeds):
    report = feed(seeds, to_daemon=to_daemon)
    assert report.problems == []
    assert report.outcomes.total() == len(seeds)
    assert report.outcomes["refused"] > 0


@pytest.mark.parametrize(
    ("status", "errors", "output"),
    [
        (1, "parpm: error: a.bc is damaged", b""),
        (-11, "parpm: error: a.bc is damaged", OLD_OUTPUT),
        (137, "parpm: error: a.bc is damaged", OLD_OUTPUT),
        (1, "", OLD_OUTPUT),
        (1, "parpm: error: two workers died\nTraceback", OLD_OUTPUT),
    ],
)
def test_a_bad_way_to_fail_is_noticed(status, errors, output):
    assert judge_failure("a.bc", CommandFailed(["parpm"], status, errors), output).startswith("problem")
