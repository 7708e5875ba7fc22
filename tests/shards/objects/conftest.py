"""These tests share a warm worker, and see none of the user's launcher settings."""

import os

import pytest

import parpm
from tests.shards.objects.harness import Build


@pytest.fixture(scope="module")
def compiler():
    with parpm.Compiler(workers=1, cache=False) as compiler:
        yield compiler


@pytest.fixture
def build(work, compiler, monkeypatch):
    for name in list(os.environ):
        if name.startswith("PARPM_") and name not in ("PARPM_LLVM", "PARPM_CACHE_DIR", "PARPM_STRICT"):
            monkeypatch.delenv(name)
    return Build(work, compiler)
