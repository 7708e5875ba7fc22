"""The speed, quality and scale runs work end to end, on a program of a few lines."""

import json
from types import SimpleNamespace

import pytest

from bench.__main__ import main
from bench.corpus.program import Program
from bench.corpus.programs import PROGRAMS
from bench.quality.code import measure_quality
from bench.speed.scale import TEN_LINES, many_functions, renamed_copies
from bench.support.commands import llvm_tool
from bench.support.compilers import CLANG, PEERS, Compiler
from bench.support.objects import public_names
from bench.support.report import headline_mean

pytestmark = pytest.mark.system_tools


@pytest.fixture
def program(tmp_path, monkeypatch):
    (tmp_path / "tiny.c").write_text(TEN_LINES)
    package = SimpleNamespace(sha256="local", unpacked=lambda: tmp_path)
    # The program has its own main and ignores the script, so no driver is linked.
    tiny = Program("tiny", package, source="tiny.c", workload="lua.lua")
    monkeypatch.setitem(PROGRAMS, "tiny", tiny)
    return tiny


def test_the_default_command_measures_parpm_and_every_peer(program, tmp_path):
    figures = tmp_path / "figures.json"
    assert main(["--programs=tiny", "--peers", "--jobs=2", "--runs=2", f"--json={figures}"]) == 0
    document = json.loads(figures.read_text())
    parallel = {"parpm", "opt-split", "split-clang", "gcc-lto"}
    assert {row["compiler"] for row in document["speed"]} == {"clang", "gcc", "limit", *parallel}
    assert all(len(row["wall"]) == 2 for row in document["speed"])
    assert {row["compiler"] for row in document["quality"]} == parallel
    assert all(row["figures"]["instructions"] > 10_000 for row in document["quality"])


def test_a_peer_that_crashes_is_left_out_but_parpm_is_not(program, tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(PEERS, "opt-split", Compiler("opt-split", lambda build: [[["false"]]], CLANG))
    figures, speed = tmp_path / "figures.json", ["speed", "--programs=tiny", "--jobs=1", "--runs=2", "--no-memory"]
    assert main([*speed, "--peers=opt-split", f"--json={figures}"]) == 0
    assert {row["compiler"] for row in json.loads(figures.read_text())["speed"]} == {"clang", "parpm"}
    assert "opt-split is left out for tiny" in capsys.readouterr().err
    assert main([*speed, "--parpm-args=--no-such-flag"]) == 2


def test_a_compile_that_fails_fails_the_quality_run(program):
    assert main(["quality", "--programs=tiny", "--parpm-args=--no-such-flag"]) == 1


def test_wrong_output_is_found_with_both_linkers(program, tmp_path):
    (tmp_path / "wrong.c").write_text(TEN_LINES.replace("26", "25"))
    command = [llvm_tool("clang"), "-O2", "-fPIC", "-c", tmp_path / "wrong.c", "-o"]
    miscompiler = Compiler("wrong", lambda build: [[[*command, build.output]]], CLANG)
    (result,) = measure_quality([program], ["2"], [miscompiler], jobs=1, runs=1)
    assert [problem.splitlines()[0] for problem in result.problems] == [
        "linked with ld: output differs:",
        "linked with lld: output differs:",
    ]


def test_the_mean_is_geometric_and_needs_all_four_programs():
    assert headline_mean({"sqlite": 1, "zstd": 2, "lua": 2, "harfbuzz": 4, "jiff": 100}) == pytest.approx(2)
    assert headline_mean({"sqlite": 1, "zstd": 2, "lua": 2}) is None


def test_copies_of_a_module_share_no_public_name():
    names = public_names(renamed_copies(many_functions(25), 3))
    assert names == {f"f{function}_copy{copy}" for function in (9, 19, 24) for copy in range(3)}


def test_scale_measures_both_sizes(tmp_path):
    figures = tmp_path / "figures.json"
    assert main(["scale", "--cases=tiny,functions", "--functions=20", "--runs=1", f"--json={figures}"]) == 0
    rows = json.loads(figures.read_text())["scale"]
    assert [row["size"] for row in rows] == ["10 lines", "20", "200"]
    assert all(row["memory"]["pss"] > 0 for row in rows)


def test_shares_add_up_and_count_the_text(program, tmp_path):
    assert main(["shares", "--programs=tiny", "--parpm-args=--shard-size=1", f"--json={tmp_path / 'shares'}"]) == 0
    (row,) = json.loads((tmp_path / "shares").read_text())["shares"]
    assert min(row["shares"].values()) > 0 and "inliner: optimise" in row["shares"]
    assert row["serial"] < row["critical_path"] < 1
    assert row["parsed"] > row["printed"] > 1000
