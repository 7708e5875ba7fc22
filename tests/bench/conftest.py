"""Fixtures for the tests of the benchmark harness."""

import pytest

from bench.support.commands import llvm_tool, run


@pytest.fixture(autouse=True)
def private_store(tmp_path, monkeypatch):
    monkeypatch.setenv("PARPM_CORPUS_DIR", str(tmp_path / "store"))


@pytest.fixture
def clang(tmp_path):
    """Compile C text with the given flags into the file `name`."""

    def compile_text(name, text, *flags):
        # Each source has the same name, so that two builds differ only as their text and flags do.
        (tmp_path / "source.c").write_text(text)
        run([llvm_tool("clang"), *flags, "source.c", "-o", name], directory=tmp_path)
        return tmp_path / name

    return compile_text
