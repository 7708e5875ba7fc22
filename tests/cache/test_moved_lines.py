"""A line added above assertions leaves their shards in the cache, and the program still reports the right lines."""

import json
import os
import re
import sys
from pathlib import Path

import pytest

import parpm
from bench.support.commands import llvm_tool

COUNT = 8
# `assert` calls this in place of the C library's, and the program goes on to the next function.
REPORTER = r"""
#include <setjmp.h>
#include <stdio.h>
static jmp_buf next;
extern int (*const checks[])(int);
void __assert_fail(const char *what, const char *file, unsigned line, const char *function) {
  printf("%u\n", line);
  longjmp(next, 1);
}
int main(void) {
  for (volatile int i = 0; checks[i]; i++) if (!setjmp(next)) checks[i](0);
}
"""
# A line that needs more than 16 bits, as in an amalgamation.
FAR_DOWN = "\n" * 70_000


def source(added="", statement="assert(x > {n});"):
    checks = [f"int check{n}(int x) {{\n  {statement.format(n=n)}\n  return x * {n + 2};\n}}\n" for n in range(COUNT)]
    checks[-1] = FAR_DOWN + checks[-1]
    table = f"int (*const checks[])(int) = {{{''.join(f'check{n}, ' for n in range(COUNT))}0}};\n"
    edited = f"__attribute__((used)) int edited(int x) {{\n{added}  return x;\n}}\n"
    return "#include <assert.h>\n" + "\n" * 10 + edited + "".join(checks) + table


def lines_with(word, text):
    return [number for number, line in enumerate(text.split("\n"), 1) if word in line]


def numbers_in(text):
    return list(map(int, text.split()))


def assert_one_shard_missed(stats):
    assert stats["shards"] > COUNT
    assert stats["cache"]["jobs"] - stats["cache"]["hits"] == 2


def object_after_a_new_line(work, *flags, **shape):
    options = parpm.Options(shard_size=1)
    with parpm.Compiler(workers=1) as compiler:
        for text in (source(**shape), source("  x *= 3;\n", **shape)):
            module = work.bitcode(work.write("checks.c", text), *flags)
            warm = compiler.compile(module, options)
    assert_one_shard_missed(warm.stats)
    assert warm.output == parpm.compile(module, options, workers=1, cache=False).output
    return work.write("checks.o", warm.output), text


@pytest.mark.parametrize(("model", "link"), [("-fPIC", "-pie"), ("-fno-pic", "-no-pie")])
def test_a_compile(work, model, link):
    compiled, text = object_after_a_new_line(work, model)
    assert numbers_in(work.output_of(compiled, work.write("main.c", REPORTER), link)) == lines_with("assert(", text)


@pytest.mark.system_tools
def test_a_compile_for_aarch64(work):
    target = "--target=aarch64-linux-gnu"
    compiled, text = object_after_a_new_line(work, target)
    work.tool("clang", target, compiled, work.write("main.c", REPORTER), "-o", "program")
    printed = work.run("qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", "./program").stdout
    assert numbers_in(printed) == lines_with("assert(", text)


def test_inline_assembly_whose_place_in_the_source_moves(work):
    compiled, _ = object_after_a_new_line(work, statement='__asm__ volatile("addl $4{n}, %0" : "+r"(x));')
    main = work.write("main.c", '#include <stdio.h>\nint check3(int);\nint main(void) { printf("%d", check3(1)); }')
    assert work.output_of(compiled, main) == str((1 + 43) * 5)


@pytest.fixture
def settings(work, monkeypatch):
    """Those of a front end that splits everything."""
    folders = [Path(sys.executable).parent, llvm_tool("clang").parent, os.environ["PATH"]]
    monkeypatch.setenv("PATH", os.pathsep.join(map(str, folders)))
    values = {"CONFIG": "", "MIN_SIZE": 0, "JOBS": 1, "HISTORY": 0, "STATS_JSON": work.folder / "stats"}
    return {f"PARPM_{name}": str(value) for name, value in values.items()}


def last_stats(work):
    return json.loads((work.folder / "stats").read_text())


def test_a_link(work, settings):
    work.tool("clang", "-O2", "-c", work.write("main.c", REPORTER))

    def link(text, **more):
        work.tool("clang", "-O2", "-flto", "-c", work.write("checks.c", text))
        words = ("-O2", "-flto", "-fuse-ld=parpm", "main.o", "checks.o", "-o", "program")
        work.tool("clang", *words, env={**settings, "PARPM_SHARD_SIZE": "1", **more})
        return (work.folder / "program").read_bytes()

    link(source())
    warm = link(text := source("  x *= 3;\n"))
    assert_one_shard_missed(last_stats(work))
    assert numbers_in(work.run("./program").stdout) == lines_with("assert(", text)
    assert "\n  the function edited changed\n" in work.parpm("explain", "program").stdout
    assert warm == link(text, PARPM_CACHE="0")


RUST_MAIN = """
fn main() {
    for each in std::hint::black_box(&CHECKS) { let _ = std::panic::catch_unwind(|| each(&[0])); }
}
"""


def crate(added=""):
    edited = f"fn edited(v: &[u8]) -> u8 {{\n    let mut x = v.len() as u8;\n{added}    x += 1;\n    x\n}}\n"
    checks = "".join(f"fn check{n}(v: &[u8]) -> u8 {{\n    v[{n + 1}] // panics\n}}\n" for n in range(COUNT))
    names = "".join(f", check{n}" for n in range(COUNT))
    return f"{edited}{checks}static CHECKS: [fn(&[u8]) -> u8; {COUNT + 1}] = [edited{names}];{RUST_MAIN}"


@pytest.mark.system_tools
def test_the_places_of_rusts_panics(work, settings, monkeypatch):
    # So that rustc's own library is used.
    monkeypatch.delenv("PARPM_LLVM")
    (work.folder / "src").mkdir()
    work.write("Cargo.toml", '[package]\nname = "my-app"\nedition = "2021"\n[profile.release]\ncodegen-units = 1\n')

    def build(text, **more):
        work.write("src/main.rs", text)
        work.parpm("cargo", "build", "--release", "--offline", env={**settings, "PARPM_SHARD_SIZE": "1", **more})
        return (work.folder / "target/release/my-app").read_bytes()

    build(crate())
    warm = build(text := crate("    x ^= x >> 3;\n"))
    explanation = json.loads(work.parpm("explain", "target/release/my-app", "--json").stdout)
    assert explanation["shards"] > COUNT
    with_code = [
        (each["largest_function"], each["cause"]) for each in explanation["misses"] if each["largest_function"]
    ]
    assert with_code == [("my_app::edited", "the function my_app::edited changed")]
    said = work.run("target/release/my-app").stderr
    assert list(map(int, re.findall(r"src/main\.rs:(\d+):", said))) == lines_with("// panics", text)
    assert warm == build(text, PARPM_CACHE="0")
