"""Reading and writing the finer parts of the IR, and LLVM's own analyses, through the test helper."""

import re
import sys
from pathlib import Path

import pytest

from parpm import ParpmError
from parpm.llvm.toolchains.in_use import toolchain_in_use
from parpm.plugin import (
    Aliases,
    BlockFrequencies,
    Builder,
    IRError,
    Loops,
    ModulePass,
    PostDominators,
    ScalarEvolution,
)
from parpm.testing import run_pass

VARIED = Path(__file__).with_name("varied.ll").read_text()


def on_module(action, *analyses):
    """The IR after `action(module, values by name, context)`."""
    ran = []

    class Action(ModulePass):
        requires = analyses

        def run(self, module, context):
            ran.append(action(module, {each.name: each for f in module.functions for each in f.instructions}, context))

    made = run_pass(Action, VARIED).ir
    assert ran
    return made


def blocks(function):
    return {block.name: block for block in function.blocks}


def test_types_and_addresses():
    def check(module, named, context):
        pair, local, field = module.type("%pair"), named["local"], named["field"]
        assert (pair.name, pair.fields, pair.offsets, pair.size, pair.alignment) == (
            "pair",
            ["i8", "i64"],
            [0, 8],
            16,
            8,
        )
        assert local.allocated_type is field.source_type is module.type("[10 x %pair]")
        assert (field.offsets, local.offsets, local.alignment) == ((8, [(named["i"], 16)]), None, 16)
        assert module.type("<{ i8, %pair }>").offsets == [0, 1]
        with pytest.raises(IRError, match="no type called %missing"):
            module.type("[2 x %missing]")

    on_module(check)


def test_flags_orderings_and_cases():
    def check(module, named, context):
        flags = [named[name].flags for name in ("doubled", "next", "field", "sum", "read")]
        assert flags == [{"nuw", "nsw"}, {"nsw"}, {"inbounds", "nusw"}, {"nnan", "ninf"}, set()]
        assert [named[name].ordering for name in ("read", "old", "next")] == ["acquire", "seq_cst", None]
        assert named["old"].atomic_operation == "xor"
        switch = module.function("choose").entry.terminator
        assert [(value.value, block.name) for value, block in switch.cases] == [(1, "one"), (-7, "out")]
        assert switch.default.name == "out"
        named["doubled"].flags, named["sum"].flags = {"nuw"}, {"nsz"}
        with pytest.raises(IRError, match="cannot have the flag 'exact'"):
            named["next"].flags = {"exact"}

    made = on_module(check)
    assert "shl nuw i32" in made and "fadd nsz double" in made


def test_metadata_and_debug_information():
    def check(module, named, context):
        assert [bound.value for bound in named["read"].metadata["range"].operands] == [0, 100]
        location = named["field"].location
        assert (location, location.column, location.scope.kind) == (("varied.c", 5), 9, "DILexicalBlock")
        assert location.scope["scope"] is module.function("fill").subprogram
        named["next"].location = location.at(77, 2)
        named["next"].set_metadata("plugin.note", module.node("seen", 3))
        named["read"].set_metadata("range", None)
        with pytest.raises(IRError, match="cannot make !tbaa"):
            named["read"].set_metadata("tbaa", module.node("x"))

    made = on_module(check)
    assert "line: 77, column: 2" in made and '!{!"seen", i32 3}' in made and "!range" not in made


def test_debug_variables_are_read_from_llvm_22_on():
    def check(module, named, context):
        if toolchain_in_use().major < 22:
            with pytest.raises(IRError, match="needs LLVM 22"):
                _ = module.function("fill").debug_variables
            return
        local, counter = module.function("fill").debug_variables
        assert (local.name, local.value, local.is_address) == ("local", named["local"], True)
        assert (counter.value, counter.is_address, counter.variable["type"]["name"]) == (named["next"], False, "long")

    on_module(check)


def test_a_types_name_may_hold_any_escape():
    def check(module, named, context):
        made = module.add_type('a\\b"z', "i8")
        assert module.type(str(made)) is module.type(r'%"a\5cb\22\7A"') is made

    on_module(check)


def test_symbols_are_placed_and_kept():
    def change(module, named, context):
        table, mine = module.variable("table"), module.variable("mine")
        assert (table.section, table.alignment, mine.thread_local) == ("rows", 16, "initialexec")
        assert module.function("guarded").comdat == "group"
        row = module.add_type("row", "ptr", "[2 x i8]")
        new = module.add_variable("new", "[1 x %row]", [[module.address(table, 1, 1), b"hi"]], linkage="weak_odr")
        new.section, new.alignment, new.visibility, new.thread_local, new.comdat = "s", 32, "hidden", True, "new"
        module.keep(new)
        module.keep(table, from_linker=False)
        assert new.value_type.element is row

    made = on_module(change)
    assert re.search(r'@new = weak_odr hidden thread_local global .*@table.*c"hi".*"s", comdat, align 32', made)
    assert re.search(r"@llvm.used = .*\[ptr @new\]", made) and re.search(r"@llvm.compiler.used = .*@table\]", made)


def test_edited_code_runs(lab):
    def change(module, named, context):
        choose = module.function("choose")
        old, (_, one, out) = choose.clone("old"), choose.blocks
        copy = one.clone()
        choose.entry.terminator.set_metadata("prof", None)
        choose.entry.terminator.add_case(5, copy)
        copy.instructions[0].set_operand(1, 3)
        rest = out.terminator.split_block()
        more = Builder.at_end(rest).add(named["r"], 100)
        rest.terminator.set_operand(0, more)
        more.move_before(out.terminator)
        dead = choose.append_block()
        Builder.at_end(dead).switch(choose.arguments[0], dead, {1: dead})
        dead.erase()
        choose.name, more.name = "fresh", "more"
        assert dead.is_erased and more.block is out and old.name == "old"

    main = """#include <stdio.h>
        extern "C" { int old(int), fresh(int); void may_throw() {} }
        int main() { printf("%d %d %d", old(5), fresh(5), fresh(1)); }"""
    made = lab.write("made.ll", on_module(change))
    assert lab.output_of(made, lab.write("main.cpp", main), "-w", driver="clang++") == "0 140 102"


def test_a_built_invoke_catches(lab):
    def change(module, named, context):
        made = module.add_function("tries", "i32 ()", linkage="external")
        made.personality = module.function("__gxx_personality_v0")
        fine, pad = made.append_block(), made.append_block()
        Builder.at_end(made.entry).invoke(module.function("may_throw"), normal=fine, unwind=pad)
        Builder.at_end(fine).ret(0)
        builder = Builder.at_end(pad)
        caught = builder.extract(builder.landing_pad(module.constant("ptr", None)), 0)
        builder.ret(
            builder.load("i32", builder.call(module.declare_function("__cxa_begin_catch", "ptr (ptr)"), caught))
        )

    main = """#include <stdio.h>
        extern "C" { int tries(); void may_throw() { throw 42; } }
        int main() { printf("%d", tries()); }"""
    made = lab.write("made.ll", on_module(change))
    assert lab.output_of(made, lab.write("main.cpp", main), "-w", driver="clang++") == "42"


def test_llvm_answers_and_follows_changes():
    def check(module, named, context):
        fill, choose = module.function("fill"), module.function("choose")
        (loop,), evolution = context.get(Loops, fill).outermost, context.get(ScalarEvolution, fill)
        assert (evolution.trip_count(loop), evolution.backedges_taken(loop)) == (10, "9")
        assert evolution.of(named["next"])[1:] == (1, 1, (1, 10)) and evolution.of(named["field"]).step == 16
        named["more"].set_operand(1, fill.arguments[1])
        assert evolution.trip_count(loop) is None and "%n" in evolution.backedges_taken(loop)

        aliases, store = context.get(Aliases, fill), named["field"].users[0]
        assert (aliases.accesses(store, named["read"]), aliases.accesses(named["old"], named["read"])) == ("no", "must")
        assert aliases.pointers(named["local"], named["field"]) != "no"

        (entry, one, out), after = choose.blocks, context.get(PostDominators, choose)
        assert (after.parent(entry), after.parent(out)) == (out, None)
        assert after.post_dominates(out, one) and not after.post_dominates(one, entry)
        assert context.get(BlockFrequencies, choose).of(one) == pytest.approx(0.75)

        out.terminator.erase()
        with pytest.raises(IRError, match="while it is invalid"):
            after.parent(entry)
        Builder.at_end(out).ret(0)

    on_module(check, Loops, ScalarEvolution, Aliases, PostDominators, BlockFrequencies)


def test_the_helper_shows_a_failure_with_its_cause():
    with pytest.raises(ParpmError, match="pass action failed on the module: ZeroDivisionError") as caught:
        on_module(lambda *_: 1 / 0)
    assert isinstance(caught.value.__cause__, ZeroDivisionError)


def test_random_calls_give_verified_ir_or_an_exception(lab):
    """In a process of its own, whose last line of output would name the seed that crashed it."""
    done = lab.run(sys.executable, Path(__file__).with_name("random_calls.py"), "0", "250", check=False)
    assert done.returncode == 0, done.stdout[-30:] + done.stderr[-2000:]
    assert done.stdout.count("verified") > 50 and done.stdout.count("refused") > 10
    assert len(done.stdout.splitlines()[-1].split()) > 60
