"""Each departure from LLVM's pipeline is listed with its reason, and a pass that costs parallelism is named."""

import json

import pytest

from parpm.plan.departures import DEPARTURES
from parpm.plan.standard import unknown_after_inliner
from parpm.plan.syntax import parse

INLINER = "cgscc(devirt<4>(inline,{}function<eager-inv;no-rerun>(sroa)))"


def test_the_plan_prints_every_departure(work):
    text, listed = work.parpm("plan").stdout, json.loads(work.parpm("plan", "--json").stdout)["departures"]
    assert [(row["change"], row["because"]) for row in listed] == [(row.change, row.because) for row in DEPARTURES]
    assert all(f"{row.change}\n    because {row.because}\n" in text for row in DEPARTURES)


@pytest.mark.parametrize("level", "0123sz")
def test_every_pass_of_the_standard_pipelines_is_known(work, level):
    assert work.parpm("plan", f"-O{level}").stderr == ""


def test_an_unknown_pass_inside_the_inliner_is_named(work):
    known, unknown = (work.parpm("plan", "--passes", INLINER.format(extra)) for extra in ("", "attributor-cgscc,"))
    assert "stage: inliner" in known.stdout and known.stderr == ""
    assert "stage: inliner" not in unknown.stdout
    assert (
        unknown.stderr.startswith("parpm: note: the inliner runs on one core") and "attributor-cgscc" in unknown.stderr
    )


def test_an_unknown_module_pass_counts_only_after_the_inliner():
    assert unknown_after_inliner(parse(f"early,{INLINER.format('')},globaldce,late,function(dce)")) == ["late"]
