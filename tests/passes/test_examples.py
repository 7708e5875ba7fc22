"""The example plugins, and the examples in the manual."""

import os
import re
import sys
from pathlib import Path

import pytest

from parpm.support.errors import ParpmError

DOCS = Path(__file__).parents[2] / "docs"
WITH_ASSEMBLY = """
#include <stdio.h>
__attribute__((noinline)) static int twice(int x) { __asm__ volatile("/* own */"); return 2 * x; }
int main(int count, char **words) { printf("%d\\n", twice(count + 20)); }
"""


def assembly(ir):
    return sorted(re.findall(r'asm sideeffect "([^"]*)"', ir))


def test_the_assembly_plugins_work_alone_and_in_either_order(lab, shard_size):
    module = lab.c(WITH_ASSEMBLY)
    insert, adjust = lab.examples / "insert_asm.py", lab.examples / "adjust_asm.py"
    adjusted = r"nop /* adjusted */\0A\09"
    assert assembly(lab.ir(module, insert, shard_size=shard_size)) == ["/* own */", "nop", "nop"]
    assert assembly(lab.ir(module, adjust, shard_size=shard_size)) == [adjusted + "/* own */"]
    both = assembly(lab.ir(module, adjust, insert, shard_size=shard_size))
    assert both == [adjusted + text for text in ("/* own */", "nop", "nop")]
    forwards = lab.build(module, insert, adjust, shard_size=shard_size)
    backwards = lab.build(module, adjust, insert, shard_size=shard_size, backend="process")
    assert forwards.output == backwards.output
    assert lab.execute(forwards).stdout == "42\n"


@pytest.mark.parametrize("flags", [[], ["-g"]])
def test_the_loop_profile_counts_iterations(lab, shard_size, flags):
    source = """
        #include <stdio.h>
        __attribute__((const, noinline)) static int triangle(int n) {
          int sum = 0;
          for (int i = 0; i < n; i++) for (int j = 0; j <= i; j++) sum++;
          return sum;
        }
        int never(int n) { while (n > 1) n /= 3; return n; }
        int main(void) {
          int sum = 0, round = 0;
          do sum += triangle(10); while (++round < 3);
          printf("%d\\n", sum);
        }
        """
    plugin = lab.examples / "loop_profile.py"
    result = lab.build(lab.c(source, *flags), plugin, passes="loop-profile", shard_size=shard_size, verify_each=True)
    done = lab.execute(result)
    assert done.stdout == "165\n"
    counts = ["loop main#0 3", "loop never#0 0", "loop triangle#0 165", "loop triangle#1 30"]
    assert sorted(done.stderr.splitlines()) == counts


def test_edge_coverage_counts_the_edges_that_are_taken(lab, shard_size):
    source = """
        #include <stdio.h>
        __attribute__((noinline)) void pick(int x) { if (x > 5) puts("large"); }
        __attribute__((noinline)) void both(int x) { if (x > 5) puts("both"); }
        void never(void) {}
        int main(int count, char **words) { pick(count); both(count); both(count + 9); }
        """
    result = lab.build(lab.c(source), lab.examples / "edge_coverage.py", shard_size=shard_size)
    report = lab.examples / "edge_coverage_report.c"
    assert lab.output_of(lab.write("out.o", result.output), report, "-Wl,--gc-sections", "-fuse-ld=lld") == "both\n"
    lines = sorted(lab.run(lab.folder / "program").stderr.splitlines())
    assert lines == ["edges both 4 of 4", "edges main 1 of 1", "edges never 0 of 1", "edges pick 2 of 4"]
    assert not result.diagnostics and (result.stats["shards"] > 1) == bool(shard_size)


def test_the_bounds_checker_names_the_line(lab, shard_size):
    source = """#include <stdlib.h>
        struct pair { int first, second; };
        int at(int index) {
          struct pair row[4] = {{1, 2}, {3, 4}, {5, 6}, {7, 8}};
          return row[index].second;
        }
        int sure(void) { char two[2] = {0}; return two[2]; }
        int main(int count, char **words) { return at(atoi(words[1])); }"""
    result = lab.build(lab.c(source, "-g", "-w"), lab.examples / "bounds_check.py", shard_size=shard_size)
    ((severity, warning),) = result.diagnostics
    assert severity == "warning" and "source.c:7:52: byte 2 is outside an array of 2 bytes" in warning
    lab.tool("clang", lab.write("out.o", result.output), "-o", "program")
    assert lab.run(lab.folder / "program", "3", check=False).returncode == 8
    for index, byte in (("4", 36), ("-1", -4)):
        done = lab.run(lab.folder / "program", index, check=False)
        assert done.returncode == -6 and done.stderr.endswith(
            f"source.c:5:29: load at byte {byte} of an array of 32 bytes\n"
        )


def test_a_whole_module_analysis_chooses_what_is_measured(lab, shard_size):
    source = """
        #include <stdio.h>
        static int odd(int n);
        static int twice(int n) { return 2 * n; }
        static int even(int n) { return n ? odd(n - 1) : twice(1); }
        static int odd(int n) { return n ? even(n - 1) : 0; }
        int fib(int n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }
        int main(void) { printf("%d %d\\n", even(6), fib(10)); }
        """
    done = lab.execute(lab.build(lab.c(source), lab.examples / "recursion_depth.py", shard_size=shard_size))
    assert (done.stdout, done.stderr) == ("2 55\n", "depth even 4\ndepth fib 10\ndepth odd 3\n")


def test_the_stack_report_agrees_with_the_running_program(lab, shard_size):
    source = """
        #include <stdio.h>
        __attribute__((noinline)) char *inner(char *room) { return __builtin_frame_address(0); }
        __attribute__((noinline)) long large(void) {
          char room[3000], *volatile keep = room;
          return (char *)__builtin_frame_address(0) - inner(keep);
        }
        int main(void) { printf("%ld", large()); }
        """
    module, plugin = lab.c(source), lab.examples / "stack_usage.py"
    result = lab.build(module, plugin, shard_size=shard_size)
    frame, *_, calls, name = result.diagnostics[1].message.split()
    return_address = 8
    assert (name, calls, int(frame) + return_address) == ("large", "1", int(lab.execute(result).stdout))
    with pytest.raises(ParpmError, match="stack-usage found errors"):
        lab.build(module, plugin, passes="default<O2>,stack-usage<limit=2000>", shard_size=shard_size)


@pytest.mark.parametrize("page", ["writing-passes.md", "pass-reference.md"])
def test_the_manual_runs_as_written(lab, page):
    """A block that starts with a file's name is saved. A `console` block runs, and must print what it shows."""
    path = os.pathsep.join((str(Path(sys.executable).parent), f"{os.environ['PARPM_LLVM']}/bin", os.environ["PATH"]))
    commands = 0
    for language, block in re.findall(r"^```(\w+)\n(.*?)^```", (DOCS / page).read_text(), re.M | re.S):
        if language != "console":
            lab.write(re.match(r"(?:#|//) (\S+)\n", block)[1], block)
            continue
        for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block, re.M):
            environment = {"PATH": path, "TMPDIR": str(lab.folder)}
            printed = lab.run("sh", "-c", f"({command}) 2>&1", env=environment, check=False).stdout
            assert re.fullmatch(re.escape(shown).replace(r"\.\.\.", ".*"), printed, re.S), f"{command}:\n{printed}"
            commands += 1
    assert commands
