"""Workers in network namespaces of their own, which cannot see the client's files."""

import pytest

from bench.speed.cluster import measure, projected_seconds
from parpm.driver.trace import stages_of
from tests.programs import many_functions


@pytest.mark.system_tools
def test_isolated_workers_give_the_local_bytes_even_if_one_dies(work, tmp_path_factory):
    bitcode = work.bitcode(work.write("big.c", many_functions(10)))
    folder = tmp_path_factory.mktemp("client")
    found = measure(bitcode, folder, 2, "--shard-size=200")
    assert work.output_of(folder / "remote.o") == work.output_of("big.c")
    assert (folder / "remote.o").read_bytes() == (folder / "local.o").read_bytes()
    assert found.bytes_on_wire > bitcode.stat().st_size

    stages, _ = stages_of(found.local_trace)
    few, many = (projected_seconds(stages, threads, 8, found.bytes_on_wire) for threads in (1, 64))
    assert sum(stage.seconds for stage in stages if stage.is_barrier) < many < few
