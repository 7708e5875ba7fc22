"""The example plugins, and the examples in the manual."""

import os
import re
import sys
from pathlib import Path

import pytest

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
