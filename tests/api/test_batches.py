"""`parpm compile` with several inputs: --out-dir and --link."""

import json
import os

import pytest

from tests.daemons import program_printing
from tests.programs import many_functions


def test_a_batch_shares_one_pool_overlaps_its_modules_and_writes_what_single_compiles_do(work):
    modules = [work.bitcode(work.write(f"m{seed}.c", many_functions(8, seed))) for seed in range(3)]
    flags = ("--shard-size", "200", "--no-cache", "-j", "2")
    done = work.parpm("compile", *modules, "--out-dir", "new/out", *flags, "-vv", "--log-format", "json")
    events = [json.loads(line) for line in done.stderr.splitlines()]
    assert sum(event["event"] == "worker_started" for event in events) == 2
    stages = [event["stage"] for event in events if event["event"] == "stage_started"]
    assert stages[:2] == ["early passes"] * 2
    for seed, module in enumerate(modules):
        single, stats = work.compile(module, *flags)
        assert stats["shards"] > 1
        assert (work.folder / f"new/out/m{seed}.c.o").read_bytes() == single.read_bytes()
        assert work.output_of(single) == work.output_of(f"m{seed}.c")


def test_bad_inputs_are_reported_in_order_and_the_rest_still_finish(work):
    work.write("good.ll", program_printing(1))
    work.write("bad.ll", "this is not IR\n")
    work.write("also good.ll", program_printing(2))
    kept = work.write("bad.o", "as it was")
    done = work.parpm("compile", "good.ll", "missing.ll", "bad.ll", "also good.ll", "--out-dir", ".", check=False)
    missing, bad, summary = done.stderr.splitlines()
    assert done.returncode == 1
    assert "cannot read missing.ll" in missing and "bad.ll:1:" in bad and summary.endswith("2 of 4 inputs failed")
    assert [work.output_of(name) for name in ("good.o", "also good.o")] == ["1", "2"]
    assert kept.read_text() == "as it was"


def test_warnings_and_statistics_name_their_input(work):
    for name in ("a.ll", "b.ll"):
        work.write(name, program_printing(1))
    printed = work.parpm("compile", "a.ll", "b.ll", "--out-dir", "out", "--features=+unheard-of", "--stats").stderr
    marks = [printed.index(mark) for name in "ab" for mark in (f"warning: {name}.ll: ", f"\n{name}.ll:\nstage")]
    assert marks == sorted(marks)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("a.ll sub/a.bc --out-dir out", "a.ll and sub/a.bc would both be compiled to out/a.o"),
        ("a.ll a.opt.ll --emit ll --out-dir .", "would replace the input a.opt.ll"),
        ("a.ll b.ll", "several inputs need --out-dir"),
        ("a.ll b.ll -o out", "several inputs need --out-dir"),
        ("a.ll b.ll --link", "--link and -o OUT"),
        ("a.ll b.ll --link --out-dir out", "cannot go with -o or --link"),
        ("a.ll b.ll --out-dir out --trace t.json", "describe one compile"),
        ("a.ll --out-dir a.ll", "cannot make the folder a.ll"),
        ("a.ll --daemon --backend thread", "cannot go with --backend thread"),
    ],
)
def test_arguments_that_do_not_go_together_are_refused_before_anything_is_written(work, arguments, message):
    work.write("a.ll", program_printing(1))
    done = work.parpm("compile", *arguments.split(), check=False)
    assert done.returncode == 1 and message in done.stderr and done.stderr.count("\n") == 1
    assert os.listdir(work.folder) == ["a.ll"]


def test_link_optimises_across_modules_and_keeps_their_statics_apart(work):
    counter = "static volatile int count = %d;\n"
    library = work.write("library.c", counter % 40 + "int get(void) { return count; }\n")
    main = "#include <stdio.h>\nint get(void);\n" + counter % 2 + 'int main(void) { printf("%d", get() + count); }\n'
    modules = [work.bitcode(source, "-fno-semantic-interposition") for source in (work.write("main.c", main), library)]
    work.parpm("compile", "--link", *modules, "-o", "all.o")
    assert work.output_of("all.o") == "42"
    assert " get" not in work.tool("llvm-objdump", "-r", "all.o").stdout.replace(".Lget", " get")


def test_link_names_a_symbol_that_is_defined_twice(work):
    for name in ("a.ll", "b.ll"):
        work.write(name, "define void @twice() {\n  ret void\n}\n")
    done = work.parpm("compile", "--link", "a.ll", "b.ll", "-o", "all.o", check=False)
    assert done.returncode == 1 and "twice" in done.stderr and "b.ll" in done.stderr
    assert not (work.folder / "all.o").exists()
