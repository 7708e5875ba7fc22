import pytest

from tests.programs import many_functions


@pytest.fixture
def module(work):
    """Bitcode that makes several shards at --shard-size 300."""
    return work.bitcode(work.write("many.c", many_functions(30)))
