"""Compiles on workers that the tests of one process share, with plugins written by the test."""

import textwrap
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
import trio

from parpm.driver.compilation import compile_inputs
from parpm.driver.pools import open_pool
from parpm.options import Options
from parpm.support.inputs import Input
from tests.programs import many_functions
from tests.workbench import Workbench

PRELUDE = "from dataclasses import dataclass\nfrom parpm.plugin import *\n"


class Laboratory(Workbench):
    examples = Path(__file__).parents[2] / "examples" / "plugins"

    def __init__(self, folder, pools):
        super().__init__(folder)
        self.pools = pools

    def plugin(self, source, name="plugin.py"):
        return str(self.write(name, PRELUDE + textwrap.dedent(source)))

    def c(self, source, *flags):
        return self.bitcode(self.write("source.c", textwrap.dedent(source)), *flags)

    def build(self, module, *plugins, backend="thread", store=None, **settings):
        """The result of a compile. The thread back end spares each plugin the start of new workers."""
        options = Options(plugins=tuple(map(str, plugins)), reproducer_dir=str(self.folder), **settings)
        inputs = [Input("module", module.read_bytes())]
        return trio.run(lambda: compile_inputs(inputs, options, self.pools(backend), store=store))

    def ir(self, module, *plugins, **settings):
        return self.build(module, *plugins, emit="ll", **settings).output.decode()

    def said(self, module, *plugins, **settings):
        result = self.build(module, *plugins, emit="bc", **settings)
        return "".join(message for severity, message in result.diagnostics if severity == "output")

    def execute(self, result):
        return self.run(self.link(self.write("out.o", result.output)))


@pytest.fixture(scope="session")
def pools():
    made = {}
    with ExitStack() as stack:

        def pool(backend):
            if backend not in made:
                made[backend] = stack.enter_context(closing(open_pool(backend, 1 if backend == "serial" else 2)))
            return made[backend]

        yield pool


@pytest.fixture
def lab(tmp_path, pools):
    return Laboratory(tmp_path, pools)


@pytest.fixture(scope="session")
def program(tmp_path_factory):
    """Bitcode for eight functions and `main`, which make a few shards of size 120."""
    work = Workbench(tmp_path_factory.mktemp("program"))
    return work.bitcode(work.write("program.c", many_functions(8)))


@pytest.fixture(scope="session")
def checksum(program):
    return Workbench(program.parent).output_of(program)


@pytest.fixture(params=[None, 1], ids=["whole", "sharded"])
def shard_size(request):
    return request.param
