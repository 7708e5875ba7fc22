"""The allocator that parpm preloads really serves `malloc`."""

import json
import subprocess
import sys

import pytest

from parpm.llvm.toolchains import allocator
from parpm.llvm.toolchains.choice import find_toolchain
from parpm.llvm.toolchains.download import PINS
from parpm.llvm.toolchains.toolchain import Toolchain

IS_REPLACED = """
from ctypes import CDLL, c_void_p, cast
print(cast(CDLL(None).malloc, c_void_p).value != cast(CDLL("libc.so.6").malloc, c_void_p).value)
"""


@pytest.mark.parametrize("environment_for", [allocator.worker_environment, allocator.front_end_environment])
def test_malloc_is_quietly_replaced_exactly_when_an_allocator_is_preloaded(environment_for, monkeypatch):
    monkeypatch.delenv("LD_PRELOAD", raising=False)
    for system in (allocator._SYSTEM, ()):
        monkeypatch.setattr(allocator, "_SYSTEM", system)
        environment, command = environment_for(find_toolchain()), [sys.executable, "-c", IS_REPLACED]
        printed = subprocess.check_output(command, env=environment, stderr=subprocess.STDOUT, text=True)
        assert printed == f"{'LD_PRELOAD' in environment}\n"


def test_a_toolchains_own_mimalloc_is_passed_over_and_every_download_has_jemalloc(tmp_path, monkeypatch):
    monkeypatch.setattr(allocator, "_SYSTEM", ())
    monkeypatch.setattr("os.sysconf", lambda _: 4096)
    (tmp_path / "lib").mkdir()
    toolchain = Toolchain(tmp_path / "lib/libLLVM.so.22.1", 22)
    (tmp_path / "lib/libmimalloc.so.3").touch()
    assert allocator.find_allocator(toolchain) is None
    (jemalloc := tmp_path / "lib/libjemalloc.so.2").touch()
    assert allocator.find_allocator(toolchain) == jemalloc
    monkeypatch.setattr("os.sysconf", lambda _: 65536)
    assert allocator.find_allocator(toolchain) is None
    kits = json.loads(PINS.read_bytes())["x86_64"]["kits"]
    assert all(any("/libjemalloc-" in package for package in packages) for packages in kits.values())


def test_the_systems_mimalloc_serves_only_where_jemalloc_does_not(tmp_path, monkeypatch):
    monkeypatch.setattr(allocator, "_SYSTEM", (tmp_path,))
    toolchain = Toolchain(tmp_path / "lib/libLLVM.so.22.1", 22)
    for page_size, name in ((4096, "libmimalloc.so.2"), (4096, "libjemalloc.so.2"), (65536, "libmimalloc.so.2")):
        monkeypatch.setattr("os.sysconf", lambda _, size=page_size: size)
        (tmp_path / name).touch()
        assert allocator.find_allocator(toolchain) == tmp_path / name
