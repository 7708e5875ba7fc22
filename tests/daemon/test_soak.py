"""A short run of the soak."""

from bench.soak.daemon import Usage, growth, soak


def test_a_short_soak_finds_no_wrong_output_hang_or_growth():
    report = soak(clients=32, jobs=200, rounds=4, workers=2, seed=0)
    assert report.problems == []
    assert report.outcomes["right"] > 100 and report.outcomes["workers killed"] > 0


def test_the_soak_notices_a_descriptor_or_memory_leak():
    leaking = [Usage(20 + 50 * number, (30 + 10 * number) << 20, 90 << 20, 10, 0) for number in range(4)]
    assert [problem.split()[0] for problem in growth(leaking)] == ["descriptors", "memory"]
