"""parpm agrees with clang on generated programs, and the runner notices when it does not."""

from dataclasses import replace

import pytest

from bench import differential
from bench.commands import llvm_tool, run
from bench.differential import Verdict, all_agree, check_case, check_cases, choose_case

pytestmark = pytest.mark.system_tools


@pytest.mark.parametrize("seed", range(36))
def test_parpm_agrees_with_clang(tmp_path, seed):
    verdict = check_case(choose_case(seed), [], tmp_path)
    assert not verdict.problems, "\n".join([str(verdict.case), *verdict.problems])


@pytest.mark.parametrize("generator", ["csmith", "c", "c++"])
def test_generated_programs_really_split(tmp_path, generator):
    case = replace(choose_case(1, [generator]), level="0", shard_size=1, exact=False)
    verdict = check_case(case, [], tmp_path)
    assert verdict.shards > 1
    assert verdict.problems == []


def test_a_miscompile_is_reported_and_kept(tmp_path, monkeypatch):
    parpm_command = differential.parpm_command

    def with_altered_input(bitcode, *arguments):
        altered = bitcode.with_name("altered.ll")
        altered.write_text(run([llvm_tool("llvm-dis"), bitcode, "-o", "-"]).replace("= mul i32", "= sub i32"))
        return parpm_command(altered, *arguments)

    monkeypatch.setattr(differential, "parpm_command", with_altered_input)
    verdicts = check_cases([choose_case(1, ["c"])], [], jobs=1, keep=tmp_path)
    assert not all_agree(verdicts)
    report = (tmp_path / "c-1/report.txt").read_text()
    assert "output differs" in report
    assert "--generators=c --seed=1 --count=1" in report
    assert (tmp_path / "c-1/module.bc").exists()


def test_a_run_that_compared_nothing_does_not_pass():
    skipped = Verdict(choose_case(0), skipped=True)
    assert not all_agree([skipped])
    assert all_agree([skipped, Verdict(choose_case(1))])
