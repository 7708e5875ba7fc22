"""The tests of one file share a warm worker."""

import pytest

import parpm


@pytest.fixture(scope="module")
def compiler():
    with parpm.Compiler(workers=1, cache=False) as compiler:
        yield compiler
