"""The points that parpm places by the passes beside them are where LLVM calls its callbacks."""

import pytest

from parpm.llvm.pass_builder import pass_names, printed_pipeline
from parpm.llvm.process_state import llvm_flags
from parpm.passes.catalogue import _MARKER_FLAGS, _POINTS
from parpm.plan.points import point, with_points
from parpm.plan.standard import STANDARD_PIPELINES
from parpm.plan.syntax import Element, parse, show

TRIPLE = "x86_64-pc-linux-gnu"


@pytest.mark.parametrize("pipeline", sorted(STANDARD_PIPELINES))
def test_points_are_where_opt_runs_them(work, pipeline):
    flags = ("-print-pipeline-passes", "-disable-verify", "-disable-output", f"-mtriple={TRIPLE}", *_MARKER_FLAGS)
    expected = work.tool("opt", f"-passes={pipeline}", *flags, input="").stdout.strip()
    for marker, place in sorted(_POINTS.items(), key=lambda pair: -len(str(pair[0]))):
        expected = expected.replace(str(marker), str(point(place)))
    with llvm_flags():
        assert show(with_points(Element(pipeline), parse(printed_pipeline(pipeline, TRIPLE)))) == expected


def test_the_library_lists_the_passes_that_opt_does(work):
    with llvm_flags():
        assert pass_names() == work.tool("opt", "--print-passes").stdout
