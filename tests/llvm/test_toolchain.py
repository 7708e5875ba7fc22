"""Installing parpm itself, and the cores that it finds."""

import os
from pathlib import Path

import pytest

from parpm_workers.pools.machine import usable_cores
from tests.programs import many_functions

CHECKOUT = Path(__file__).parents[2]


@pytest.mark.system_tools
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_outside_the_checkout(work, source):
    if source == "wheel":
        work.run("uv", "build", "--wheel", "--out-dir", "dist", CHECKOUT)
    package = next(work.folder.glob("dist/*.whl")) if source == "wheel" else f"git+{CHECKOUT.as_uri()}"
    work.run("uv", "venv", "environment")
    work.run("uv", "pip", "install", "--python", "environment", package)
    module = work.bitcode(work.write("many.c", many_functions(10)))
    work.run(work.folder / "environment/bin/parpm", "compile", module, "--shard-size", "200", "-o", "out.o")
    assert work.output_of("out.o") == work.output_of("-O2", "many.c")
    assert not list(work.folder.glob("environment/lib/*/site-packages/workers"))


@pytest.mark.parametrize(
    ("membership", "files", "limit"),
    [
        ("0::/a/b", {"a/b/cpu.max": "max 100000", "a/cpu.max": "50000 100000"}, 1),
        ("0::/a", {"a/cpu.max": "150000 100000"}, 2),
        ("3:cpu,cpuacct:/a", {"cpu,cpuacct/cpu.cfs_quota_us": "100000", "cpu,cpuacct/cpu.cfs_period_us": "100000"}, 1),
        ("3:cpu:/\n4:memory:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 10**6),
    ],
)
def test_control_groups_limit_the_workers(tmp_path, membership, files, limit):
    for name, text in {"membership": membership, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert usable_cores(tmp_path / "membership", tmp_path) == min(limit, len(os.sched_getaffinity(0)))


def test_affinity_limits_the_workers(work):
    one_core = lambda: os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])  # noqa: E731
    assert "workers   1\n" in work.parpm("doctor", preexec_fn=one_core).stdout
