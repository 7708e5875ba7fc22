"""Every test gets an LLVM with clang, a cache of its own, and a workbench."""

import os

import pytest

from bench.commands import llvm_tool
from tests.workbench import Workbench


def pytest_configure():
    # One LLVM for parpm and for the clang that it is compared with.
    os.environ["PARPM_LLVM"] = str(llvm_tool("clang").parent.parent)
    # For a clang that comes without lld.
    os.environ["PATH"] += os.pathsep + str(llvm_tool("ld.lld").parent)
    os.environ.pop("PARPM_DAEMON", None)
    # An object that fails its check must fail the test, not be made again in one piece.
    os.environ["PARPM_STRICT"] = "1"


@pytest.fixture(autouse=True)
def cache_folder(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("PARPM_CACHE_DIR", str(folder))
    return folder


@pytest.fixture
def work(tmp_path):
    return Workbench(tmp_path)
