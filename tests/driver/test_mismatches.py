"""An object that does not match its module is never written: the module is compiled in one piece instead."""

import re
from contextlib import closing
from functools import partial

import pytest
import trio

import parpm
from parpm.cache.store import Store
from parpm.driver.compilation import compile_inputs
from parpm.driver.pools import open_pool
from parpm.shards import elf
from parpm.shards.join import objects
from parpm.support.inputs import Input

SOURCE = """
    $shared = comdat any
    @text = private constant [3 x i8] c"hi\\00"
    declare i32 @puts(ptr)
    define internal void @helper() noinline {
      call i32 @puts(ptr @text)
      ret void
    }
    define weak_odr void @shared() noinline comdat {
      call void @helper()
      ret void
    }
    define i32 @main() {
      call void @shared()
      call void @helper()
      ret i32 0
    }
"""


def change(name, **fields):
    def damage(whole):
        symbol = next(symbol for symbol in whole.symbols if symbol.name == name)
        for field, value in fields.items():
            setattr(symbol, field, value)

    return damage


def rename_text(whole):
    next(symbol for symbol in whole.symbols if symbol.name == b".Ltext").name = b"parpm.0123456789ab.1"


DAMAGE = {
    "the definition of main is lost": change(b"main", binding=elf.LOCAL),
    "shared is global, not weak": change(b"shared", binding=elf.GLOBAL),
    "helper is global, not local": change(b"helper", binding=elf.GLOBAL),
    "main has another visibility": change(b"main", other=2),
    "helper is undefined, and the module defines it": change(b"helper", binding=elf.GLOBAL, place=elf.UNDEFINED),
    "shared is in another group": lambda whole: setattr(whole.groups[0], "flags", 0),
    "the helper name parpm.0123456789ab.1 is left": rename_text,
}


@pytest.fixture
def compile_damaged(work, monkeypatch):
    """On a thread of this process, where the join can be made to go wrong."""

    def compile_(damage):
        write = objects.write_object

        def write_damaged(whole):
            damage(whole)
            return write(whole)

        options = parpm.Options(shard_size=1, reproducer_dir=str(work.folder))
        with monkeypatch.context() as patch, closing(open_pool("serial")) as pool:
            patch.setattr(objects, "write_object", write_damaged)
            return trio.run(partial(compile_inputs, [Input("m.ll", SOURCE.encode())], options, pool, store=Store()))

    return compile_


@pytest.mark.parametrize("fault", DAMAGE)
def test_a_mismatch_is_named_and_the_module_is_compiled_whole(work, monkeypatch, compile_damaged, fault):
    monkeypatch.delenv("PARPM_STRICT")
    result = compile_damaged(DAMAGE[fault])
    ((severity, message),) = result.diagnostics
    assert severity == "warning" and fault in message
    assert result.stats["shards"] == 1
    assert work.output_of(work.write("m.o", result.output)) == "hi\nhi\n"


def test_a_mismatch_leaves_a_reproducer_and_no_cached_result(work, monkeypatch, compile_damaged):
    monkeypatch.delenv("PARPM_STRICT")
    ((_, message),) = compile_damaged(rename_text).diagnostics
    assert "passed its check" in work.parpm("replay", re.search(r"`parpm replay (.*)`", message)[1]).stderr
    sound = compile_damaged(lambda whole: None)
    assert (sound.diagnostics, sound.stats["shards"], sound.stats["cache"]["result"]) == ([], 4, False)


def test_a_mismatch_fails_these_tests(compile_damaged):
    with pytest.raises(parpm.ParpmError, match="a fault in parpm"):
        compile_damaged(rename_text)


def test_assembly_that_only_the_whole_module_accepts_is_compiled_whole(work):
    source = """
        __attribute__((noinline)) int first(void) { return 1; }
        __attribute__((noinline)) int second(void) { return 2; }
        int main(void) { __asm__ volatile("jmp 1f; .long first + 0 - (0 + second); 1:"); }
    """
    flags = ("compile", work.bitcode(work.write("m.c", source)), "--shard-size", "1", "-o", "m.o")
    flags += ("--reproducer-dir", work.folder)
    assert "a fault in parpm" in work.parpm(*flags, check=False).stderr
    assert not (work.folder / "m.o").exists()
    said = work.parpm(*flags, env={"PARPM_STRICT": ""}).stderr
    assert said.startswith("parpm: warning: compiling on one core") and said.count("\n") == 1
    assert work.output_of("m.o") == ""
    replayed = work.parpm("replay", re.search(r"`parpm replay (.*)`", said)[1], check=False)
    assert replayed.returncode == 1 and "a fault in parpm" in replayed.stderr


def test_a_module_that_llvm_prints_unreadably_is_compiled_whole(work):
    source = SOURCE.replace("@helper() noinline", '@helper() noinline "a\\22b"="c"')
    flags = ("compile", work.write("m.ll", source), "--shard-size", "1", "-o", "m.o", "--reproducer-dir", work.folder)
    *_, said = work.parpm(*flags, env={"PARPM_STRICT": ""}).stderr.splitlines()
    assert said.startswith("parpm: warning: compiling on one core") and "cannot read back" in said
    assert work.output_of("m.o") == "hi\nhi\n"


def test_an_unknown_form_of_object_is_a_notice(work):
    whole = parpm.compile(work.write("m.ll", SOURCE), parpm.Options(shard_size=1, llvm_args=("-crel",)))
    assert [(severity, "cannot join" in message) for severity, message in whole.diagnostics] == [("note", True)]
    assert work.output_of(work.write("m.o", whole.output), "-fuse-ld=lld") == "hi\nhi\n"
