"""Packages are fetched once, and only if their checksum is the pinned one."""

import functools
import hashlib
import http.server
import tarfile
import threading

import pytest

from bench.corpus.packages import Package
from bench.support.commands import BenchError
from bench.support.store import stored


@pytest.fixture
def archive(tmp_path, monkeypatch):
    """One archive, served on loopback as both an npm package and a PyPI sdist."""
    path = tmp_path / "demo/-/demo-1.0.tgz"
    path.parent.mkdir(parents=True)
    (tmp_path / "code.c").write_text("int x;")
    with tarfile.open(path, "w:gz") as files:
        files.add(tmp_path / "code.c", "top/code.c")
    (tmp_path / "demo/demo-1.0.tar.gz").symlink_to(path)
    (tmp_path / "demo/index.html").write_text('<a href="demo-1.0.1.tar.gz"></a><a href="demo-1.0.tar.gz#sha256=0"></a>')
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        for variable in ("PIP_INDEX_URL", "npm_config_registry"):
            monkeypatch.setenv(variable, f"http://127.0.0.1:{server.server_port}/")
        yield path
        server.shutdown()


@pytest.mark.parametrize("registry", ["pypi", "npm"])
def test_a_package_is_fetched_once(archive, registry):
    package = Package(registry, "demo", "1.0", hashlib.sha256(archive.read_bytes()).hexdigest())
    first = package.unpacked()
    archive.unlink()
    assert package.unpacked() == first
    assert (first / "code.c").read_text() == "int x;"


@pytest.mark.parametrize(
    ("registry", "version", "message"),
    [("npm", "1.0", "is pinned to"), ("pypi", "2.0", "does not list"), ("npm", "2.0", "cannot fetch")],
)
def test_a_wrong_or_missing_package_is_refused(archive, registry, version, message):
    with pytest.raises(BenchError, match=message):
        Package(registry, "demo", version, "0" * 64).unpacked()


def test_the_store_keeps_only_finished_work_made_from_the_same_inputs():
    def interrupted(path):
        path.write_text("half")
        raise OSError("disk full")

    with pytest.raises(OSError, match="disk full"):
        stored("item", [1], interrupted)
    assert stored("item", [1], lambda path: path.write_text("one")).read_text() == "one"
    assert stored("item", [1], interrupted).read_text() == "one"
    assert stored("item", [2], lambda path: path.write_text("two")).read_text() == "two"
