"""Plugins written in C++."""

import os
import re
import shutil
from pathlib import Path

import pytest

from parpm.cache.store import Store
from parpm.llvm.toolchains.choice import find_toolchain
from parpm.support.errors import ParpmError

SOURCE = """
#include <stdio.h>
static volatile int step = 2;
__attribute__((noinline)) static int system(int x) { return step * x; }
int main(int count, char **words) { printf("%d\\n", system(count + 20)); }
"""
INSERTED = ["/* in main */", "/* in system */"]
ADJUSTED = [f"/* adjusted */{text}" for text in INSERTED]


@pytest.fixture(scope="session")
def built(made_once):
    """The folder with both plugins."""

    def build(work):
        headers = find_toolchain(development=True).prefix / "include"
        flags = ["-std=c++17", "-fPIC", "-fno-rtti", "-DNDEBUG", "-isystem", headers]
        work.tool("clang++", *flags, "-c", Path(__file__).parent / "native" / "plugin.cpp")
        for name in ("insert", "adjust"):
            entry = f"-Wl,--defsym=llvmGetPassPluginInfo={name}Info"
            work.tool("clang++", "-shared", "plugin.o", entry, "-o", f"lib{name}.so")

    return made_once("native-plugins", build)


@pytest.fixture
def libraries(built, lab):
    return [shutil.copy(built / name, lab.folder) for name in ("libinsert.so", "libadjust.so")]


def describe(lab, *, named=True):
    """Without `named`, the classes do not give the passes' names in pipeline text."""
    identity = "name = 'native-{}'" if named else "cxx_class = '{}Pass'"
    spell = str if named else str.title
    lab.plugin(
        f"class Insert(NativePass):\n  {identity.format(spell('insert'))}\n  provides = (Capability('asm'),)",
        "libinsert.py",
    )
    lab.plugin(
        f"class Adjust(NativePass):\n  {identity.format(spell('adjust'))}\n  after = (Capability('asm'),)",
        "libadjust.py",
    )


def assembly(result):
    return sorted(re.findall(r'asm sideeffect "([^"]*)"', result.output.decode()))


def test_a_named_function_pass_runs_on_shards(lab, libraries):
    result = lab.build(lab.c(SOURCE, "-w"), libraries[0], passes="sroa,native-insert", shard_size=1, emit="ll")
    assert assembly(result) == INSERTED and result.stats["shards"] > 1


@pytest.mark.parametrize("named", [True, False])
def test_python_beside_the_plugins_orders_their_callbacks(lab, libraries, named):
    module = lab.c(SOURCE, "-w")
    describe(lab, named=named)
    assert assembly(lab.build(module, libraries[0], emit="ll", shard_size=1)) == INSERTED
    assert assembly(lab.build(module, libraries[1], emit="ll", shard_size=1)) == []
    together = lab.build(module, *libraries, emit="ll", shard_size=1)
    assert assembly(together) == ADJUSTED
    assert bool(together.diagnostics) != named
    forwards, backwards = (lab.build(module, *order, shard_size=1) for order in (libraries, libraries[::-1]))
    assert forwards.output == backwards.output
    assert lab.execute(forwards).stdout == "42\n"


def test_a_callback_that_nothing_describes_still_runs(lab, libraries):
    module = lab.c(SOURCE, "-w")
    result = lab.build(module, libraries[0], lab.examples / "adjust_asm.py", emit="ll", shard_size=1)
    assert assembly(result) == [rf"nop /* adjusted */\0A\09{text}" for text in INSERTED]
    assert "on one core" in result.diagnostics[0].message
    assert assembly(lab.build(module, libraries[0], passes="lto-pre-link<O1>", emit="ll")) == INSERTED


def test_a_callback_inside_the_inliner_runs_once_on_each_function(lab, libraries, monkeypatch):
    monkeypatch.setenv("ALSO_INSIDE_THE_INLINER", "1")
    describe(lab)
    module = lab.c("int leaf(int x) { return x + 1; } int top(int x) { return leaf(x) * 3; }")
    expected = lab.tool("opt", "-S", f"-load-pass-plugin={libraries[0]}", "-passes=default<O2>", module).stdout
    result = lab.build(module, libraries[0], emit="ll", shard_size=1)
    assert result.stats["shards"] > 1 and len(assembly(result)) == 5
    assert assembly(result) == sorted(re.findall(r'asm sideeffect "([^"]*)"', expected))


def test_a_python_pass_can_come_before_a_native_one(lab, libraries):
    describe(lab)
    plugin = lab.plugin(
        """
        class Zebra(FunctionPass):
            at = Point.OPTIMISER_LAST
            provides = (Capability("asm"),)

            def run(self, function, context):
                Builder.at_start(function.entry).inline_asm("nop")
        """
    )
    result = lab.build(lab.c(SOURCE, "-w"), libraries[1], plugin, emit="ll", shard_size=1)
    assert assembly(result) == ["/* adjusted */nop"] * 2


def test_native_constraints_hold_in_written_pipelines(lab, libraries):
    describe(lab)
    with pytest.raises(ParpmError, match="native-adjust must run after native-insert"):
        lab.build(lab.c(SOURCE, "-w"), *libraries, passes="native-adjust,native-insert")


def test_native_passes_are_printed_timed_and_measured(lab, libraries):
    settings = {"print_after": ("native-insert",), "time_passes": True, "size_remarks": True}
    said = lab.said(lab.c(SOURCE, "-w"), libraries[0], passes="sroa,native-insert", **settings)
    assert len(re.findall(r"IR Dump After .*InsertPass on (system|main)", said)) == said.count("IR Dump") == 2
    assert re.search(r"InsertPass: @main: .* \(\+1\)", said) and re.search(r"%  .*InsertPass\n", said)


def test_a_native_crash_names_the_pass_and_the_function(lab, libraries):
    module = lab.c("void fine(void) {} void fatal(void) {}")
    with pytest.raises(ParpmError, match=r"InsertPass failed on @fatal: it crashed \(SIG") as failure:
        lab.build(module, libraries[0], passes="native-insert", shard_size=1)
    os.remove(libraries[0])
    reproducer = re.search(r"parpm replay (.*)`", str(failure.value))[1]
    assert "InsertPass failed on @fatal" in lab.parpm("replay", reproducer, check=False).stderr


@pytest.mark.parametrize("passes", ["loop({})", "function(sroa,loop-mssa(licm,{}))", "{}"])
def test_a_loop_pass_runs_on_shards_and_may_print(lab, libraries, program, checksum, passes):
    result = lab.build(program, libraries[0], passes=passes.format("native-insert-loops"), shard_size=120)
    assert "".join(text for _, text in result.diagnostics).count("a loop in") == 9
    assert lab.execute(result).stdout == checksum and result.stats["shards"] > 1


@pytest.mark.parametrize(
    ("point", "flag"), [("PEEPHOLE", "peephole"), ("SCALAR_OPTIMISER_LATE", "scalar-optimizer-late")]
)
def test_a_pass_attaches_inside_the_inliner(lab, libraries, program, checksum, point, flag):
    talks = f"class Talks(NativePass):\n  name = 'native-insert-talks'\n  at = Point.{point}\n"
    lab.plugin(talks + "class Insert(NativePass): name = 'native-insert'", "libinsert.py")
    result = lab.build(program, libraries[0], shard_size=120)
    assert lab.execute(result).stdout == checksum
    assert next(stage for stage in result.stats["stages"] if stage["name"] == "inliner")["shards"] > 1
    flags = (f"-passes-ep-{flag}=helloworld", "-disable-output")
    expected = lab.tool("opt", "-passes=default<O2>", *flags, program).stderr.split().count("main")
    assert "".join(text for _, text in result.diagnostics).split().count("main") == expected > 0


def test_a_pass_goes_before_one_of_llvms_inside_the_inliner(lab, libraries, program, checksum):
    describe(lab)
    edited = lab.plugin("P = Pipeline('default<O2>').insert_before('gvn', 'native-insert-talks').named('edited')")
    result = lab.build(program, libraries[0], edited, passes="edited", shard_size=120)
    assert lab.execute(result).stdout == checksum and "main\n" in "".join(text for _, text in result.diagnostics)
    assert next(stage for stage in result.stats["stages"] if stage["name"] == "inliner")["shards"] > 1


def test_a_printer_of_a_plugins_runs(lab, libraries):
    assert "main" in lab.said(lab.c(SOURCE), libraries[0], passes="print<native-insert>").split()


@pytest.mark.parametrize("is_vouched_for", [False, True])
def test_a_native_pass_is_cached_only_if_its_description_allows_that(lab, libraries, is_vouched_for):
    promise = "cacheable = True" if is_vouched_for else ""
    lab.plugin(f"class Insert(NativePass):\n  name = 'native-insert'\n  {promise}", "libinsert.py")
    results = [lab.build(lab.c(SOURCE), libraries[0], store=Store()) for _ in range(2)]
    assert [result.stats["cache"]["result"] for result in results] == [False, is_vouched_for]
