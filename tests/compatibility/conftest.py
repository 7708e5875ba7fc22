"""Each test runs against every release's folder. A program written against any of them must keep working."""

import os
from pathlib import Path

import pytest

RELEASES = sorted(Path(__file__).parent.glob("[0-9]*"))


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def release(request):
    return request.param


@pytest.fixture(params=RELEASES[1:], ids=lambda folder: folder.name)
def release_with_builds(request):
    """The first release kept nothing of builds or toolchains."""
    return request.param


@pytest.fixture(autouse=True)
def no_settings_from_outside(monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith("PARPM_")]:
        if name not in ("PARPM_LLVM", "PARPM_CACHE_DIR"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("PARPM_CONFIG", "")
    monkeypatch.setenv("PARPM_SOCKET", str(tmp_path / "socket"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "user-cache"))
