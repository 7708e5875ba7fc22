"""`parpm explain` names the first cause of each miss, and LLVM counts by its content."""

import argparse
import json
import mmap
import os
import shutil

import pytest

import parpm
from parpm.cli import explain_command
from parpm.llvm.toolchains.choice import find_toolchain
from tests.cache.edited import SHARD_SIZE, changed, functions_of, module_of

FUNCTIONS = functions_of(seed=1)


@pytest.fixture
def compile_(work):
    with parpm.Compiler(workers=1) as compiler:

        def compile_(functions, *flags, **options):
            result = compiler.compile(
                module_of(work, functions, *flags), parpm.Options(shard_size=SHARD_SIZE, **options)
            )
            assert result.stats["shards"] > 1
            return result

        yield compile_


@pytest.fixture
def explain(capsys):
    """The lines after the first, which has the time."""

    def explain(file=None):
        explain_command.run(argparse.Namespace(file=file, json=False))
        return capsys.readouterr().out.splitlines()[1:]

    return explain


def causes(lines):
    return [line.strip() for line in lines if line.startswith("  ") and not line.startswith("    ")]


def test_edits(work, compile_, explain):
    shards = compile_(FUNCTIONS).stats["shards"]
    assert explain() == [
        f"{shards} of {shards} shards missed the cache",
        "  the cache knows of no earlier compile of it",
    ]
    compile_(FUNCTIONS)
    assert explain() == ["the whole result came from the cache"]

    compile_(edited := changed(FUNCTIONS, "f7", "x & 3", "x & 7"))
    count, cause, shard = explain("many.c")
    assert (count, cause) == (f"1 of {shards} shards missed the cache", "  the function f7 changed")
    document = json.loads(work.parpm("explain", "many.c.bc", "--json").stdout)
    (miss,) = document.pop("misses")
    assert shard == f"    shard {miss['shard']} ({miss['largest_function']})"
    assert (miss["cause"], miss["stages"]) == (cause.strip(), ["inliner", "late passes and code generation"])
    module = work.folder / "many.c.bc"
    assert document.pop("time") == pytest.approx(module.stat().st_mtime, abs=300)
    assert document == {
        "version": 1,
        "file": str(module),
        "compared_with": str(module),
        "cached": False,
        "shards": shards,
        "few_shards": None,
    }

    compile_(changed(edited, "leaf", "x * 5", "x * 7"))
    assert causes(explain())[:2] == ["the function leaf changed", "the imported callee leaf changed"]


def test_options(compile_, explain):
    compile_(FUNCTIONS)
    compile_(FUNCTIONS, "-fPIE")
    assert causes(explain()) == [
        "the compiler's version changed, or an option that it records in the module, such as -fPIC"
    ]
    compile_(FUNCTIONS, level="1")
    assert causes(explain()) == ["the option -O changed: 2 to 1"]
    compile_(FUNCTIONS, level="1", llvm_args=("-function-sections", "-data-sections"))
    assert causes(explain()) == ["the flags for LLVM changed: added -function-sections -data-sections"]


def test_a_shard_that_is_never_stored_does_not_hide_the_edit(work, compile_, explain):
    work.write("text", "included")
    assembly = f'__asm__(".pushsection .rodata; .incbin \\"{work.folder}/text\\"; .popsection");'
    functions = {**FUNCTIONS, "includes": f"unsigned includes(unsigned x, int depth) {{ {assembly} return x; }}\n"}
    compile_(functions)
    compile_(changed(functions, "f7", "x & 3", "x & 7"))
    never = "it is never stored, since its assembly may read files or a pass opts out"
    assert sorted(causes(explain())) == [never, "the function f7 changed"]


def test_llvm_counts_by_its_bytes(work, compile_, explain):
    original = find_toolchain().library
    (work.folder / "here/lib").mkdir(parents=True)
    shutil.copy(original, work.folder / "here/lib")
    before = compile_(FUNCTIONS, llvm=str(work.folder / "here")).output

    prefix = (work.folder / "here").rename(work.folder / "there")
    os.utime(library := prefix / "lib" / original.name, (1, 1))
    assert compile_(FUNCTIONS, llvm=str(prefix)).stats["cache"]["result"]

    # The size, the date and the build ID stay, and the name of a section in every object changes.
    with library.open("r+b") as file, mmap.mmap(file.fileno(), 0) as contents:
        while (at := contents.find(b".comment\0", contents.tell())) >= 0:
            contents.seek(at)
            contents.write(b".remarks\0")
    os.utime(library, (1, 1))
    after = compile_(FUNCTIONS, llvm=str(prefix)).output
    library.unlink()
    assert (b".remarks" in before, b".remarks" in after) == (False, True)
    assert causes(explain()) == ["another toolchain: LLVM's library or its opt changed"]


def test_an_unknown_file_is_an_error(work, cache_folder):
    done = work.parpm("explain", "absent.c", check=False)
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr == f"parpm: error: the cache in {cache_folder} knows of no compile of absent.c\n"
