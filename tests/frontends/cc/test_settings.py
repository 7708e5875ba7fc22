"""The configuration file and the environment."""

import random

import pytest

from parpm.frontends.settings import load_settings
from parpm.support.errors import ParpmError

SAMPLE = """version = 1
plugins = ["tools/count.py", "installed.module"]  # a file and a module
passes = "default<O2>"
jobs = 3
min_size = 1_000
cache = false
"""


@pytest.fixture(autouse=True)
def in_a_build_folder(work, monkeypatch):
    (work.folder / "build/deep").mkdir(parents=True)
    monkeypatch.chdir(work.folder / "build/deep")


@pytest.mark.parametrize("text", [SAMPLE, SAMPLE.replace("\n", "\r\n"), "\ufeff" + SAMPLE], ids=["LF", "CRLF", "BOM"])
def test_the_nearest_file_is_read_and_its_paths_start_from_it(work, text):
    work.write("parpm.toml", text)
    expected = {
        "plugins": (str(work.folder / "tools/count.py"), "installed.module"),
        **{"passes": "default<O2>", "jobs": 3, "min_size": 1000, "cache": False},
    }
    assert vars(load_settings()) == expected
    assert vars(load_settings()) == expected, "as remembered"


def test_an_edit_of_the_same_length_is_seen(work):
    for jobs in (3, 4):
        work.write("parpm.toml", f"version = 1\njobs = {jobs}")
        assert load_settings().jobs == jobs


def test_the_environment_overrides_the_file(work, monkeypatch):
    work.write("parpm.toml", SAMPLE)
    for name, value in {"JOBS": "5", "PLUGINS": "a.py:b.so", "CACHE": "Yes"}.items():
        monkeypatch.setenv(f"PARPM_{name}", value)
    settings = load_settings()
    assert (settings.jobs, settings.plugins, settings.cache, settings.min_size) == (5, ("a.py", "b.so"), True, 1000)
    monkeypatch.setenv("PARPM_CONFIG", "")
    assert load_settings().passes is None


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("jobs = 2", "start it with `version = 1`"),
        ("version = 2", "format version 2, and this parpm reads version 1"),
        ("version = true", "must state its format"),
        ("version = 1\nplugin = []", "unknown setting 'plugin'"),
        ("version = 1\nplugins = 'a.py'", "plugins must be a list of strings"),
        ("version = 1\njobs = 0", "jobs must be a whole number from 1 up"),
        ("version = 1\njobs = 2026-01-01", "jobs must be a whole number"),
        ("version = 1\njobs =", "not valid TOML"),
        ("version = 1".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_wrong_file_is_named_with_its_fault(work, text, message):
    work.write("parpm.toml", text)
    with pytest.raises(ParpmError, match=rf"parpm\.toml.*{message}"):
        load_settings()


def test_a_wrong_setting_stops_even_a_small_compile(work, launcher):
    work.write("a.c", "int x;")
    done = launcher.clang("-O2", "-c", "a.c", env={"PARPM_JOBS": "many"}, check=False)
    assert done.stderr == "parpm: error: PARPM_JOBS must be a whole number from 1 up, not 'many'\n"
    assert done.returncode == 1
    assert not (work.folder / "a.o").exists()


def test_damaged_files_are_read_or_refused(work):
    pick, outcomes = random.Random(1), set()
    pieces = [b"[", b"]", b"{", b'"', b"=", b"\n", b"\0", b"\xff", b"\\u0000", b"-", b"9" * 5000, b"[" * 3000, b".x"]
    for _ in range(600):
        text = bytearray(SAMPLE.encode())
        for _ in range(pick.randint(1, 3)):
            start = pick.randrange(len(text))
            text[start : start + pick.randrange(4)] = pick.choice([*pieces, b""])
        work.write("parpm.toml", bytes(text))
        try:
            settings = load_settings()
        except ParpmError as error:
            outcomes.add("refused")
            assert "parpm.toml" in str(error)
        else:
            outcomes.add("read")
            assert all(isinstance(name, str) and "\0" not in name for name in settings.plugins)
            assert settings.jobs is None or settings.jobs >= 1
    assert outcomes == {"read", "refused"}
