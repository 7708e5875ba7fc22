"""The modules with which `python -m bench scale` times tables grow as asked, and are split."""

import pytest

from bench.speed.scale import TABLES, scale_modules


@pytest.mark.parametrize("case", TABLES)
def test_a_table_comes_in_two_sizes_and_is_split(work, case):
    small, large = scale_modules([case], functions=0, entries=110, copies=3)
    assert small.bitcode.stat().st_size < large.bitcode.stat().st_size
    _, stats = work.compile(small.bitcode, "--no-cache", "-j1", *small.flags)
    assert stats["shards"] > 1
