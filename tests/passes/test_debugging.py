"""Seeing what passes did, and replaying one that failed."""

import json
import random
import re
import shlex
from collections import Counter
from pathlib import Path
from unittest.mock import patch

import pytest

from bench.quality.pass_checks import function_bodies
from parpm.cache.store import Store
from parpm.llvm.module import Module
from parpm.passes.opt import OptRun
from parpm.passes.reproducers import Journal, load_reproducer
from parpm.passes.rerun import run_again
from parpm.support.errors import ParpmError

EVERYTHING = {
    **{"debug_pass": "details", "print_before": ("insert-asm", "inline"), "print_after": ("gvn",)},
    **{"verify_each": True, "size_remarks": True, "time_passes": True},
}


def test_watching_changes_nothing_and_prints_the_same_on_any_workers(lab):
    program = lab.c("int f(int *p, int n) { while (n--) p[n] += n; return *p; } int g(int *p) { return f(p, 9); }")
    plugin, settings = lab.examples / "insert_asm.py", {"shard_size": 1, "level": "2"}
    plain = lab.build(program, plugin, **settings)
    assert plain.stats["shards"] > 1
    reports = []
    for backend in ("serial", "process"):
        watched = lab.build(program, plugin, backend=backend, **settings, **EVERYTHING)
        assert watched.output == plain.output
        *shown, timing = (message for _, message in watched.diagnostics)
        reports.append((shown, re.findall(r"%  (.*)", timing)))
    assert reports[0] == reports[1]
    assert {"insert-asm", "InlinerPass", "GVNPass", "GlobalOptPass"} <= set(reports[0][1])


def test_each_debug_level_adds_to_the_one_before(lab, program):
    signs = [
        "Pass arguments: function(sroa),insert-asm",
        "stage: function",
        "Running pass: SROAPass",
        "Running analysis",
    ]
    for count, level in enumerate(("arguments", "structure", "executions", "details"), 1):
        said = lab.said(program, lab.examples / "insert_asm.py", passes="sroa,insert-asm", debug_pass=level)
        assert [sign for sign in signs if sign in said] == signs[:count]
        assert ("Running pass: insert-asm on f3" in said) == (count > 2)


def test_printing_can_be_limited_to_a_function(lab, shard_size):
    module = lab.c("static int atoi(int x) { return x + 1; } int f(int x) { return atoi(x); }", "-w")
    settings = {"print_before": ("sroa",), "print_after": ("insert-asm",), "print_functions": ("atoi",)}
    said = lab.said(module, lab.examples / "insert_asm.py", passes="sroa,insert-asm", shard_size=shard_size, **settings)
    _, before, after = said.split("; *** IR Dump ")
    assert before.startswith("Before SROAPass on atoi") and "alloca" in before
    assert after.startswith("After insert-asm on atoi") and "asm sideeffect" in after and "alloca" not in after


def test_printing_around_an_absent_pass_is_refused(lab, program):
    with pytest.raises(ParpmError, match=r"no such pass\. Did you mean 'gvn'"):
        lab.build(program, print_after=("gvnn",))


def test_size_remarks_add_up_to_the_change_in_size(lab):
    program = lab.c(
        """
        static int get(int *p) { return *p + 1; }
        int sum(int *p, int n) { int s = 0; while (n--) s += get(p) * get(p); return s; }
        int first(int *p) { return *p + *p; }
        """
    )

    def sizes(ir):
        return {name: len(re.findall(r"^  [^ \]]", body, re.M)) for name, body in function_bodies(ir).items()}

    plugin, text = lab.examples / "insert_asm.py", "sroa,insert-asm,cgscc(inline,function(gvn)),loop-rotate,globaldce"
    result = lab.build(program, plugin, passes=text, size_remarks=True, emit="ll", shard_size=1)
    remarks = re.findall(r"(.+): @(\w+): \d+ -> \d+ instructions \((.+)\)", "".join(m for _, m in result.diagnostics))
    assert {"SROAPass", "insert-asm", "InlinerPass", "GVNPass"} <= {name for name, _, _ in remarks}
    totals = Counter(sizes(lab.ir(program, passes="")))
    for _, function, change in remarks:
        totals[function] += int(change)
    assert +totals == sizes(result.output.decode())


def test_times_never_come_from_the_cache(lab, program):
    for _ in range(2):
        stats = lab.build(program, passes="sroa", time_passes=True, shard_size=120, store=Store()).stats
    assert not stats["cache"]["result"]


def replay_command(error):
    return shlex.split(re.search(r"`parpm (replay .*)`", str(error))[1])


@pytest.mark.parametrize(
    ("statement", "reported", "replayed"),
    [
        ("1 / context.state", r"failed on @f5: ZeroDivisionError: .* \(plugin.py:\d+\)", "ZeroDivisionError"),
        ("__import__('ctypes').string_at(0)", "crashed on @f5: .*SIGSEGV", "pass fragile crashed on @f5 (SIGSEGV)"),
    ],
    ids=["raises", "crashes"],
)
def test_a_failing_pass_leaves_a_reproducer_that_runs_alone(lab, program, shard_size, statement, reported, replayed):
    source = """
        class Fragile(FunctionPass):
            def initialise(self, module, context):
                return 0

            def run(self, function, context):
                if function.name == "f5":
                    {}
        """
    plugin = lab.plugin(source.format(statement))
    with pytest.raises(ParpmError, match=f"pass fragile {reported}") as failure:
        lab.build(program, plugin, passes="sroa,fragile", backend="process", shard_size=shard_size and 120)
    (lab.folder / "plugin.py").unlink()
    done = lab.parpm(*replay_command(failure.value), check=False)
    assert done.returncode == 1 and replayed in done.stderr
    lab.parpm(*replay_command(failure.value), "--plugin", lab.plugin(source.format("pass"), "fixed.py"))


def test_a_failing_llvm_pass_is_named_too(lab, program):
    with pytest.raises(ParpmError, match=r"pass LICMPass failed on @f0: .*requires MemorySSA") as failure:
        lab.build(program, passes="function(loop(licm))", backend="process")
    assert "pass LICMPass failed on @f0" in lab.parpm(*replay_command(failure.value), check=False).stderr


@pytest.mark.parametrize(
    ("contents", "complaint"), [("[1]", "is not a reproducer"), ('{"parpm_reproducer_version": 99}', "has version 99")]
)
def test_replay_refuses_other_files(lab, contents, complaint):
    done = lab.parpm("replay", lab.write("file.json", contents), check=False)
    assert done.returncode == 1 and complaint in done.stderr and "Traceback" not in done.stderr


@pytest.mark.parametrize("seed", range(4))
def test_a_reproducer_with_any_value_changed_is_run_or_refused(tmp_path, seed):
    chance, refused = random.Random(seed), 0
    for _ in range(60):
        stored = json.loads((Path(__file__).parents[1] / "compatibility/0.1.0/reproducer.json").read_text())
        holder = chance.choice([stored, stored["segment"], stored["target"]])
        holder[chance.choice(list(holder))] = chance.choice([None, -1, 2**70, 0.5, "", "x", [], [0], ["a", "b"], {}])
        (tmp_path / "changed.json").write_text(json.dumps(stored))
        try:
            run_again(load_reproducer(str(tmp_path / "changed.json")).rerun, [])
        except ParpmError as error:
            refused += "not a reproducer" in str(error)
    assert refused > 20


def test_verifying_copies_the_module_once(lab, program):
    with patch.object(Module, "bitcode", autospec=True, side_effect=Module.bitcode) as bitcode:
        lab.ir(program, passes="sroa", exact=True, verify_each=True)
    assert bitcode.call_count == 1


@pytest.mark.parametrize("written", ["", '{"pass": "sr'])
def test_a_journal_that_a_full_disk_cut_short_gives_no_reproducer(tmp_path, written):
    (tmp_path / "journal.segment").write_text("{}")
    (tmp_path / "journal.place").write_text(written)
    assert Journal(tmp_path).unfinished() is None


@pytest.mark.parametrize(("status", "named"), [(-11, "SIGSEGV"), (-40, "signal 40")])
def test_any_signal_that_ends_opt_is_named(status, named):
    assert OptRun(status, b"", "").failure == f"it crashed ({named})"
