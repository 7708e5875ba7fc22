"""Every test gets an LLVM with clang, a cache of its own, and a workbench."""

import os
import shutil

import pytest
from filelock import FileLock

from bench.support.commands import llvm_tool
from bench.support.own_daemon import own_daemon
from parpm.cache.keys import environment_of
from parpm.cache.named_files import NamedFiles
from parpm.cache.store import Store
from parpm.llvm.toolchains.choice import find_toolchain
from parpm.options import Options
from tests.workbench import Workbench


def pytest_configure():
    # One LLVM for parpm and for the clang that it is compared with.
    os.environ["PARPM_LLVM"] = str(llvm_tool("clang").parent.parent)
    # For a clang that comes without lld.
    os.environ["PATH"] += os.pathsep + str(llvm_tool("ld.lld").parent)
    os.environ.pop("PARPM_DAEMON", None)
    # An object that fails its check must fail the test, not be made again in one piece.
    os.environ["PARPM_STRICT"] = "1"


@pytest.fixture(scope="session")
def cache_that_knows_llvm(tmp_path_factory):
    """It has no entries, only LLVM's digest, which takes longer to work out than most tests' compiles."""
    store = Store(tmp_path_factory.mktemp("digests"))
    environment_of(store, find_toolchain().programs, b"", NamedFiles(Options(), None))
    return store.folder


@pytest.fixture(autouse=True)
def cache_folder(tmp_path_factory, cache_that_knows_llvm, monkeypatch):
    folder = tmp_path_factory.mktemp("cache")
    shutil.copytree(cache_that_knows_llvm, folder, dirs_exist_ok=True)
    monkeypatch.setenv("PARPM_CACHE_DIR", str(folder))
    return folder


@pytest.fixture
def work(tmp_path):
    return Workbench(tmp_path)


@pytest.fixture(scope="session")
def on_warm_workers():
    """The settings that send a command's compiles to a daemon. Each still goes to its own test's cache."""
    with own_daemon("-j", "2") as daemon:
        yield {"PARPM_DAEMON": "1", "PARPM_SOCKET": str(daemon.socket)}
        assert daemon.log.read_text() == ""


@pytest.fixture
def warm_workers(on_warm_workers, monkeypatch):
    """For tests of what a command makes. Starting workers is most of the cost of a small compile."""
    for name, value in on_warm_workers.items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def own_workers(warm_workers, on_warm_workers, monkeypatch):
    """Undoes a file's `warm_workers`, for a test in which it matters how the workers start, stop or fail."""
    for name in on_warm_workers:
        monkeypatch.delenv(name)


@pytest.fixture(scope="session")
def made_once(tmp_path_factory):
    """Gives the folder that `make` has filled, through a workbench, for all of pytest-xdist's processes."""
    base = tmp_path_factory.getbasetemp()
    shared = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "made-once"
    shared.mkdir(exist_ok=True)

    def folder_of(name, make):
        folder, finished = shared / name, shared / f"{name}.finished"
        with FileLock(shared / f"{name}.lock"):
            if not finished.exists():
                folder.mkdir(exist_ok=True)
                make(Workbench(folder))
                finished.touch()
        return folder

    return folder_of
