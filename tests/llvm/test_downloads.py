"""A download is announced, pinned and resumed, and never starts unasked."""

import hashlib
import os
import socket
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from parpm.llvm.toolchains.download import Package, fetch, megabytes, packages_of
from parpm.llvm.toolchains.kits import KITS
from parpm.support.errors import ParpmError
from tests.frontends.harness import EVERY_FILE, Launcher
from tests.programs import many_functions
from tests.workbench import PARPM

CONTENT = bytes(range(256)) * 40
PACKAGE = Package("linux-64/one.conda", len(CONTENT), hashlib.sha256(CONTENT).hexdigest())


@pytest.fixture
def bare(work):
    """What makes parpm see no LLVM."""
    return {"PARPM_LLVM": "conda", "XDG_CACHE_HOME": str(work.folder / "a frésh cache")}


@pytest.fixture
def channel(monkeypatch):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked.append(self.headers.get("Range"))
            start = int(self.headers.get("Range", "bytes=0-")[6:-1]) if server.resumes else 0
            self.send_response(206 if start else 200)
            self.end_headers()
            self.wfile.write(server.content[start:])

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.content, server.resumes = [], CONTENT, True
        monkeypatch.setenv("PARPM_CONDA_CHANNEL", f"http://127.0.0.1:{server.server_port}/channel")
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_first_compiles_that_start_together_download_the_fast_llvm_once(work, bare):
    module = work.bitcode(work.write("many.c", many_functions(10)))
    commands = [[*PARPM, "compile", module, "--shard-size", "200", "-o", work.folder / f"{n}.o"] for n in range(3)]
    running = [subprocess.Popen(each, env=os.environ | bare, stderr=subprocess.PIPE, text=True) for each in commands]
    said = "".join(process.communicate()[1] for process in running)
    assert [process.returncode for process in running] == [0, 0, 0], said
    size = megabytes(packages_of("fast"))
    assert said.count("downloading") == 1 and size < 190
    assert all(part in said for part in (f"({size} MB)", bare["XDG_CACHE_HOME"], f"{size} of {size} MB"))
    assert {work.output_of(f"{n}.o") for n in range(3)} == {work.output_of("-O2", "many.c")}
    assert int(work.run("du", "-sm", bare["XDG_CACHE_HOME"]).stdout.split()[0]) < 300

    assert "-rust-" in work.parpm("doctor", env=bare).stdout
    assert "IR Dump" in work.parpm("compile", module, "--print-after=globalopt", env=bare).stderr
    chosen = {**bare, "PARPM_LLVM": ""}
    assert "toolchain use fast" in work.parpm("doctor", env={"XDG_CACHE_HOME": bare["XDG_CACHE_HOME"]}).stdout
    work.parpm("toolchain", "use", "fast", env=chosen)
    assert "-rust-" in work.parpm("doctor", env=chosen).stdout
    assert "installed" in work.parpm("toolchain", "list", env=chosen).stdout.partition("  fast")[2].split("\n")[0]
    work.parpm("toolchain", "remove", "fast", env=chosen)
    assert work.parpm("doctor", env=bare, check=False).returncode == 1
    assert sorted(os.listdir(f"{bare['XDG_CACHE_HOME']}/parpm")) == ["fast.lock"]


def test_only_a_compile_downloads_and_not_when_offline(work, bare, channel):
    work.write("a.c", many_functions(3))
    for command in ("doctor", "plan", "passes"):
        assert "`parpm toolchain install fast`" in work.parpm(command, env=bare, check=False).stderr
    for command in ("--help", "toolchain list"):
        work.parpm(*command.split(), env=bare)
    launcher = Launcher(work)
    launcher.clang("-O2", "-c", "a.c", env=bare | EVERY_FILE)
    assert launcher.decision().startswith("plain compiler (LLVM 22 is not installed")
    done = work.parpm("compile", work.bitcode("a.c"), env={**bare, "PARPM_OFFLINE": "1"}, check=False)
    assert all(way in done.stderr for way in ("PARPM_OFFLINE", "apt install clang-22", "PARPM_LLVM"))
    assert (done.returncode, channel.asked) == (1, [])


def test_without_a_network_the_error_says_what_to_install(work, bare):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        bare["PARPM_CONDA_CHANNEL"] = f"http://127.0.0.1:{deaf.getsockname()[1]}/channel"
        done = work.parpm("toolchain", "install", "llvm-23", check=False, env=bare)
    assert done.returncode == 1 and "apt install clang-23" in done.stderr and "Traceback" not in done.stderr


@pytest.mark.parametrize("resumes", [True, False])
def test_an_interrupted_download_carries_on(tmp_path, channel, resumes):
    channel.content, channel.resumes = CONTENT[:1000], resumes
    with pytest.raises(ParpmError, match="ended early"):
        fetch([PACKAGE], tmp_path)
    channel.content = CONTENT
    assert [path.read_bytes() for _ in range(2) for path in fetch([PACKAGE], tmp_path)] == [CONTENT] * 2
    assert channel.asked == [None, "bytes=1000-"]


def test_other_contents_are_refused_and_not_kept(tmp_path, channel):
    channel.content = CONTENT[::-1]
    with pytest.raises(ParpmError, match="pinned checksum"):
        fetch([PACKAGE], tmp_path)
    assert list(tmp_path.iterdir()) == []


def test_every_kit_is_pinned():
    assert all(map(packages_of, KITS))
