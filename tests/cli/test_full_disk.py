"""A full disk is named as the cause, damages no old output, and leaves nothing that spoils the next run."""

import os
import subprocess
import sys
import tempfile

import pytest

from tests.cli.small_disk import SIZE, small_disk
from tests.daemons import eventually, printed_by, program_printing
from tests.workbench import PARPM

# Some distributions deny ordinary users the namespace in which the small disk is mounted.
pytestmark = pytest.mark.system_tools

FULL = "No space left on device"
# Large enough to fill a disk at the link.
SOURCE = b'@ballast = global [300000 x i8] zeroinitializer, section ".data"\n' + program_printing(7)


@pytest.fixture
def disk(work):
    work.write("m.ll", SOURCE)
    with small_disk(work.folder / "disk") as disk:
        yield disk


@pytest.fixture(params=["command", "daemon"])
def compile_to(request, work, disk):
    """Compiles where the small disk is in sight. The daemon takes the first compile's environment."""
    inside, daemons = [*disk.enter, "env", f"--chdir={work.folder}", *PARPM], []

    def run(output, *flags, **environment):
        environment |= {"PARPM_SOCKET": f"{private}/socket", "PARPM_DAEMON": str(int(request.param == "daemon"))}
        if request.param == "daemon" and not daemons:
            command = [*inside, "daemon", "run", "-v", "-j", "1"]
            # It must outlive a log that it cannot write, too.
            with open("/dev/full", "wb") as log:
                daemons.append(subprocess.Popen(command, stderr=log, env={**os.environ, **environment}))
            eventually(lambda: os.path.exists(f"{private}/socket") or daemons[0].poll() is not None)
            assert daemons[0].poll() is None
        flags = ("-j", "1", "--shard-size", "1", "-o", output, *flags)
        done = work.run(*inside, "compile", "m.ll", *flags, check=False, env=environment)
        assert "without the daemon" not in done.stderr
        return done

    # A socket's path must be short, which the test's folder's may not be.
    with tempfile.TemporaryDirectory(prefix="daemon-", dir="/tmp") as private:
        yield run
        for daemon in daemons:
            survived = daemon.poll() is None
            daemon.terminate()
            assert (survived, daemon.wait()) == (True, 0)


def test_under_the_output(work, disk, compile_to):
    old = disk.view / "out.o"
    old.write_text("old output")
    before = disk.files()
    disk.fill(leaving=100_000)
    done = compile_to("disk/out.o")
    assert (done.returncode, done.stderr) == (1, f"parpm: error: cannot write disk/out.o: {FULL}\n")
    assert (old.read_text(), disk.files()) == ("old output", before)
    disk.empty()
    assert compile_to("disk/out.o").returncode == 0
    assert printed_by(work, old.read_bytes()) == "7"


def test_under_the_cache(work, disk, compile_to):
    cache = {"PARPM_CACHE_DIR": str(disk.path / "cache")}
    assert compile_to("expected.o", "--no-cache").returncode == 0
    expected = (work.folder / "expected.o").read_bytes()
    # No room for the first entry, and then too little to go on with it.
    for room in (0, 250_000):
        disk.fill(leaving=room)
        done = compile_to(f"{room}.o", **cache)
        assert (done.returncode, done.stderr.count("\n")) == (0, 1)
        assert done.stderr.startswith("parpm: warning: cannot use the cache")
        assert FULL in done.stderr
        assert (work.folder / f"{room}.o").read_bytes() == expected
    disk.empty()
    assert compile_to("next.o", **cache).stderr == ""
    assert (work.folder / "next.o").read_bytes() == expected


def test_under_the_temporary_folder(work, disk, compile_to):
    temporary = {"TMPDIR": str(disk.path)}
    assert compile_to("expected.o", "--no-cache", **temporary).returncode == 0
    old = work.write("out.o", "old output")
    # The room runs out at the split and at the join.
    for room in (8_000, 550_000):
        disk.fill(leaving=room)
        done = compile_to("out.o", "--no-cache", **temporary)
        assert done.returncode == 1 and FULL in done.stderr and "Traceback" not in done.stderr
        assert old.read_text() == "old output"
        assert not list(disk.view.glob("parpm-*/*"))
    disk.empty()
    assert compile_to("out.o", "--no-cache", **temporary).returncode == 0
    assert old.read_bytes() == (work.folder / "expected.o").read_bytes()


def test_half_a_cache_entry_is_not_left_to_keep_the_disk_full(work, disk):
    script = f"from parpm.cache.store import Store; Store().put('key', bytes({SIZE}))"
    cache = {"PARPM_CACHE_DIR": str(disk.path / "cache")}
    assert FULL in work.run(*disk.enter, sys.executable, "-c", script, check=False, env=cache).stderr
    assert sum(path.stat().st_size for path in disk.files()) < SIZE / 2


def test_clearing_the_cache_needs_no_room(work, disk):
    cache = {"PARPM_CACHE_DIR": str(disk.path / "cache")}
    work.run(*disk.enter, *PARPM, "compile", work.folder / "m.ll", "-o", os.devnull, env=cache)
    assert disk.files()
    disk.fill()
    assert "removed " in work.run(*disk.enter, *PARPM, "cache", "clear", env=cache).stdout
    assert not disk.files()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("cache stats >/dev/full", FULL),
        ("compile m.ll -o - >/dev/full", FULL),
        ("compile m.ll -o - >&-", "Bad file descriptor"),
        ("compile - <&-", "Bad file descriptor"),
    ],
)
def test_standard_streams_that_do_not_work(work, words, cause):
    work.write("m.ll", SOURCE)
    done = work.run("sh", "-c", f'"$@" {words}', "sh", *PARPM, check=False, env={"PYTHONUNBUFFERED": ""})
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert done.stderr.startswith("parpm: error: ") and cause in done.stderr
