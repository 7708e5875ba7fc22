"""These tests see none of the user's launcher settings."""

import os

import pytest

from tests.shards.objects.harness import Build


@pytest.fixture
def build(work, compiler, on_warm_workers, monkeypatch):
    for name in list(os.environ):
        if name.startswith("PARPM_") and name not in ("PARPM_LLVM", "PARPM_CACHE_DIR", "PARPM_STRICT"):
            monkeypatch.delenv(name)
    return Build(work, compiler, on_warm_workers)
