"""Which of rustc's commands parpm takes."""

import pytest

from parpm.frontends.refusals import Refusal
from parpm.frontends.rustc.command import RustcCall
from parpm.frontends.rustc.invocation import Invocation
from parpm.frontends.settings import Settings

CARGOS = "--crate-name a --edition=2021 src/main.rs --emit=dep-info,link -C opt-level=3 --out-dir out -L dependency=out"
LIBRARY = "--crate-type lib -C codegen-units=1 -C embed-bitcode=no"


@pytest.fixture(autouse=True)
def source(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "src/deep").mkdir(parents=True)
    (tmp_path / "src/main.rs").write_text("mod deep { pub mod module; }".ljust(40))
    (tmp_path / "src/deep/module.rs").write_text(" " * 60)
    (tmp_path / "src/unrelated.rs").write_text(" " * 1000)


def triage(words, min_size):
    settings = Settings()
    settings.min_size = min_size
    RustcCall(["rustc", *words], settings).triage()


@pytest.mark.parametrize(
    ("words", "archive"),
    [
        ("--crate-type bin -C lto", None),
        ("--test -Clto=fat -Copt-level=2 -Cpanic=abort -Cdebuginfo=0 -Ctarget-cpu=native -Ctarget-feature=+avx2", None),
        ("--crate-type=cdylib --codegen lto=yes --target aarch64-unknown-linux-gnu -Clinker=clang", None),
        ("--crate-type staticlib -Clto=fat -Cextra-filename=-1", "out/liba-1.a"),
        (LIBRARY, "out/liba.rlib"),
    ],
)
def test_taken(tmp_path, words, archive):
    (tmp_path / "listed").write_bytes("\r\n".join(words.split()).encode())
    for rest in (words.split(), ["@listed"]):
        triage([*CARGOS.split(), *rest], 100)
        assert Invocation([*CARGOS.split(), *rest]).archive == archive


@pytest.mark.parametrize("flag", ["-g", "-Cdebuginfo=line-tables-only"])
def test_debug_information_is_taken_only_without_a_least_size(flag):
    triage(words := [*CARGOS.split(), "--crate-type=bin", "-Clto", flag], 0)
    with pytest.raises(Refusal, match="faster with debug information"):
        triage(words, 100)


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        ("--crate-type bin", "several cores"),
        ("--crate-type bin -Clto=thin -Ccodegen-units=1", "several cores"),
        ("--crate-type bin -Ccodegen-units=1", "source is small"),
        ("--crate-type proc-macro -Clto", "proc-macro"),
        ("--crate-type cdylib --crate-type rlib -Ccodegen-units=1", "cdylib and rlib"),
        ("--crate-type lib -Ccodegen-units=1 -Clinker-plugin-lto", "kept for LTO"),
        ("--crate-type lib -Ccodegen-units=1", "kept for LTO"),
        ("--print=cfg", "no code"),
        *(
            (f"--crate-type bin -Clto {flag}", flag.rpartition("=")[2] if "=" in flag else flag[2:])
            for flag in (
                *("-Copt-level=1", "-Csplit-debuginfo=packed", "-Cinstrument-coverage", "-Cllvm-args=-x", "-Zfast"),
                *("-Cno-redzone", "-Ctarget-feature=-sse", "--emit=asm", "--target=wasm32-wasip1", "-Cincremental=x"),
            )
        ),
    ],
)
def test_passed_through(words, reason):
    with pytest.raises(Refusal, match=reason):
        triage([*CARGOS.split(), *words.split()], 101)
