"""parpm agrees with clang on generated programs, and the runner notices when it does not."""

from dataclasses import replace

import pytest

import parpm
from bench.differential.cases import as_link, choose_case
from bench.differential.compiles import Verdict, all_agree, check_case, check_cases, print_verdicts, strict_compiler
from bench.differential.generator import program
from bench.differential.generator.derived_name_features import constant_pools, static_library_function
from bench.support.commands import llvm_tool, run

pytestmark = pytest.mark.system_tools


@pytest.fixture(scope="module")
def compiler():
    with strict_compiler(workers=1) as warm:
        yield warm


@pytest.mark.parametrize("seed", range(36))
def test_parpm_agrees_with_clang(compiler, tmp_path, seed):
    verdict = check_case(choose_case(seed), compiler, [], tmp_path)
    assert not verdict.problems, "\n".join([str(verdict.case), *verdict.problems])


@pytest.mark.parametrize("generator", ["csmith", "c", "c++"])
def test_generated_programs_really_split(compiler, tmp_path, generator):
    case = replace(choose_case(1, [generator]), level="0", shard_size=1, exact=False, target=())
    verdict = check_case(case, compiler, [], tmp_path)
    assert verdict.split
    assert verdict.problems == []


def test_links_agree_with_llds_and_really_split(tmp_path):
    verdicts = check_cases([as_link(choose_case(seed)) for seed in range(12)], [], 1, tmp_path)
    assert all_agree(verdicts) and sum(verdict.split for verdict in verdicts) > 6


def test_a_miscompile_is_reported_and_kept(tmp_path, monkeypatch):
    compile_async = parpm.Compiler.compile_async

    def with_altered_input(self, bitcode, options):
        text = run([llvm_tool("llvm-dis"), bitcode, "-o", "-"]).replace("= mul i32", "= sub i32")
        return compile_async(self, text.encode(), options)

    monkeypatch.setattr(parpm.Compiler, "compile_async", with_altered_input)
    verdicts = check_cases([choose_case(2, ["c"])], [], jobs=1, keep=tmp_path)
    assert not all_agree(verdicts)
    report = (tmp_path / "c-2/report.txt").read_text()
    assert "output differs" in report
    assert "--generators=c --seed=2 --count=1" in report
    assert (tmp_path / "c-2/module.bc").exists()


def test_a_compile_on_one_core_is_reported_and_not_counted_as_split(capsys):
    verdicts = [Verdict(choose_case(seed), shards=2, one_piece=f"it uses name_{seed}") for seed in range(2)]
    print_verdicts(verdicts)
    assert not any(verdict.split for verdict in verdicts)
    assert "2 it uses name_N" in capsys.readouterr().out


def test_a_run_that_compared_nothing_does_not_pass():
    skipped = Verdict(choose_case(0), skipped=True)
    assert not all_agree([skipped])
    assert all_agree([skipped, Verdict(choose_case(1))])


def test_both_jit_loaders_run_a_split_object(compiler, tmp_path, monkeypatch):
    monkeypatch.setattr(program, "_choose_features", lambda _: [constant_pools, static_library_function])
    case = replace(choose_case(1, ["c"]), level="2", placement="pic", shard_size=1, exact=False, code_generation=())
    verdict = check_case(replace(case, target=(), debug=()), compiler, [], tmp_path)
    assert (verdict.split, verdict.loaders, verdict.problems) == (True, ["mcjit", "orc"], [])
