"""Launcher tests see none of the user's settings, and get a way to run the launcher."""

import os

import pytest

from tests.frontends.harness import Launcher


@pytest.fixture(autouse=True)
def no_settings(monkeypatch, tmp_path_factory):
    for name in [name for name in os.environ if name.startswith("PARPM_")]:
        if name not in ("PARPM_LLVM", "PARPM_CACHE_DIR", "PARPM_STRICT"):
            monkeypatch.delenv(name)
    monkeypatch.delenv("MAKEFLAGS", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("user-cache")))


@pytest.fixture
def launcher(work):
    return Launcher(work)
