"""Generated programs are reproducible, and have one right output whatever the optimiser does."""

from dataclasses import replace

import pytest

from bench.differential.cases import Case
from bench.differential.compiles import link_and_run, run_front_end
from bench.differential.generator.c_features import C_FEATURES
from bench.differential.generator.cpp_features import CPP_FEATURES
from bench.differential.generator.draft import Setting
from bench.differential.generator.ir_features import IR_FEATURES
from bench.differential.generator.program import BOUNDARY_FEATURES, generate
from bench.support.commands import run
from bench.support.compilers import clang_command


def test_the_seed_alone_decides_the_program():
    first, again, other = (generate(seed, Setting(cpp=True)) for seed in (5, 5, 6))
    assert first == again != other


@pytest.mark.parametrize("generator", ["c", "c++"])
@pytest.mark.parametrize("placement", ["no-pic", "shared-interposable"])
def test_every_feature_behaves_alike_with_and_without_optimisation(tmp_path, generator, placement):
    case = Case(0, generator, "0", placement, "ld", shard_size=1)
    features = [*C_FEATURES, *BOUNDARY_FEATURES, *IR_FEATURES, *(CPP_FEATURES if case.cpp else ())]
    sources = generate(len(placement), case.setting, features)
    outputs = []
    for level in "03":
        bitcode, others = run_front_end(replace(case, level=level), sources, tmp_path)
        run(clang_command(bitcode, tmp_path / "module.o", level, *case.flags))
        outputs.append(link_and_run(case, tmp_path / "module.o", others, timeout=60))
    assert outputs[0] == outputs[1]
    assert len(set(outputs[0].splitlines())) > len(features)
