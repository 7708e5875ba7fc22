"""An AArch64 host downloads AArch64 packages: the pinned ones, or else those that the channel's index gives."""

import hashlib
import io
import json
import os
import re
import zipfile

import pytest

from bench.support.pin import repinned
from parpm.llvm.toolchains import download
from parpm.llvm.toolchains.choice import choose_toolchain
from parpm.llvm.toolchains.install import install, tarfile
from parpm.llvm.toolchains.kits import KITS, PLATFORMS, is_installed
from parpm.support.errors import ParpmError

PACKAGES = [
    ("libllvm22", "22.1.2", "lib/libLLVM.so.22.1", ["libzlib"]),
    ("libllvm22", "22.1.9", "lib/libLLVM.so.22.1", ["__glibc >=9"]),
    ("libllvm23", "23.1.0", "lib/libLLVM.so.23.1", []),
    ("llvm-tools", "22.1.2", "bin/opt", []),
    ("lld", "22.1.2", "bin/ld.lld", []),
    ("libjemalloc", "5.3", "lib/libjemalloc.so.2", []),
    ("libzlib", "1.3", "lib/libz.so.1", []),
]


def publish(folder, name, version, file, depends):
    """Writes a package whose one file says where it came from, and returns its entry in the index."""
    content, packed = f"{folder.name} {version}".encode(), io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:zst") as files:
        member = tarfile.TarInfo(file)
        member.size = len(content)
        files.addfile(member, io.BytesIO(content))
    path = folder / f"{name}-{version}-0.conda"
    with zipfile.ZipFile(path, "w") as outer:
        outer.writestr(f"pkg-{path.stem}.tar.zst", packed.getvalue())
    facts = {"name": name, "version": version, "build": "0", "build_number": 0, "subdir": folder.name}
    checks = {"size": path.stat().st_size, "sha256": hashlib.sha256(path.read_bytes()).hexdigest()}
    return path.name, {**facts, **checks, "depends": depends}


def pretend(monkeypatch, machine):
    uname = os.uname_result((*os.uname()[:4], machine))
    monkeypatch.setattr(os, "uname", lambda: uname)


@pytest.fixture
def channel(tmp_path, monkeypatch):
    """A bare AArch64 host without pins, and the folder of a channel that serves both machines."""
    for platform in (*PLATFORMS.values(), "noarch"):
        (folder := tmp_path / "channel" / platform).mkdir(parents=True)
        entries = dict(publish(folder, *package) for package in PACKAGES if platform != "noarch")
        (folder / "repodata.json").write_text(json.dumps({"info": {"subdir": platform}, "packages.conda": entries}))
    (tmp_path / "pins.json").write_text("{}")
    monkeypatch.setattr(download, "PINS", tmp_path / "pins.json")
    monkeypatch.setenv("PARPM_CONDA_CHANNEL", str(tmp_path / "channel"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("PARPM_LLVM", "conda")
    pretend(monkeypatch, "aarch64")
    return tmp_path / "channel"


async def test_a_first_compile_takes_the_newest_library_that_the_host_can_run(channel, capsys):
    chosen = choose_toolchain(download=True)
    assert (chosen.prefix.name, chosen.library.read_text()) == ("llvm-22", "linux-aarch64 22.1.2")
    assert chosen.find_tool("opt") and chosen.find_tool("ld.lld") and (chosen.prefix / "lib/libz.so.1").exists()
    assert "downloading LLVM 22" in capsys.readouterr().err
    assert choose_toolchain(23, download=True).library.read_text() == "linux-aarch64 23.1.0"


def test_pins_are_used_without_the_index_and_outlast_a_channel_that_lacks_them(channel):
    pins = repinned("aarch64", {})
    assert list(pins["kits"]) == ["llvm-22", "llvm-23"]
    download.PINS.write_text(json.dumps({"aarch64": pins}))
    (channel / "linux-aarch64/repodata.json").write_text("{}")
    assert choose_toolchain(download=True).library.read_text() == "linux-aarch64 22.1.2"
    assert repinned("aarch64", pins) == pins


def test_a_package_that_differs_from_the_index_is_refused(channel):
    package = channel / "linux-aarch64/libllvm23-23.1.0-0.conda"
    package.write_bytes(package.read_bytes()[::-1])
    with pytest.raises(ParpmError, match="checksum"):
        install("llvm-23")
    assert not is_installed("llvm-23")


def test_what_cannot_be_downloaded_says_what_to_install(channel, monkeypatch):
    with pytest.raises(ParpmError, match=r"for linux-aarch64: .*libllvm21.*apt install clang-21"):
        install("llvm-21")
    monkeypatch.setenv("PARPM_CONDA_CHANNEL", str(channel / "nowhere"))
    with pytest.raises(ParpmError, match=r"nowhere cannot supply.*apt install clang-22"):
        install("llvm-22")
    pretend(monkeypatch, "riscv64")
    with pytest.raises(ParpmError, match=r"no download for riscv64.*apt install clang-22"):
        install("llvm-22")
    monkeypatch.setenv("PARPM_OFFLINE", "1")
    pretend(monkeypatch, "aarch64")
    with pytest.raises(ParpmError, match="PARPM_OFFLINE forbids"):
        install("llvm-22")


def test_every_pin_is_for_its_machine_and_has_a_checksum():
    machines = json.loads(download.PINS.read_bytes())
    assert "x86_64" in machines
    for machine, pins in machines.items():
        assert set(pins["kits"]) <= set(KITS)
        assert {path for paths in pins["kits"].values() for path in paths} == set(pins["packages"])
        for path, (size, sha256) in pins["packages"].items():
            assert path.startswith((f"{PLATFORMS[machine]}/", "noarch/")), path
            assert size > 0 and re.fullmatch("[0-9a-f]{64}", sha256), path
