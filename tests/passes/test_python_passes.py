"""What the pass manager promises to a pass written in Python."""

import re

import pytest

from parpm.support.errors import ParpmError

NAMES = [*(f"f{index}" for index in range(8)), "main"]


def test_hooks_run_once_and_results_arrive_in_module_order(lab, program):
    plugin = lab.plugin(
        """
        class Census(FunctionPass):
            def initialise(self, module, context):
                context.print("initialise")
                return {"order": [f.name for f in module.functions if not f.is_declaration]}

            def gate(self, function):
                return function.name != "f3"

            def run(self, function, context):
                context.report(context.state["order"].index(function.name))

            def finalise(self, module, results, context):
                order = context.state["order"]
                assert [order[result.value] for result in results] == [result.function for result in results]
                context.print("finalise", [result.value for result in results] == sorted(r.value for r in results))
                context.print(*sorted(result.function for result in results))
        """
    )
    expected = f"initialise\nfinalise True\n{' '.join(name for name in NAMES if name != 'f3')}\n"
    for settings in ({}, {"shard_size": 1}, {"shard_size": 120, "backend": "process"}, {"exact": True}):
        assert lab.said(program, plugin, passes="census", **settings) == expected


@pytest.mark.parametrize(
    "point", ["EARLIEST", "BEFORE_INLINER", "OPTIMISER_START", "VECTORISER_START", "OPTIMISER_LAST"]
)
@pytest.mark.parametrize("level", ["0", "2"])
def test_each_function_is_instrumented_once_at_every_point(lab, point, level):
    source = """
        #include <stdio.h>
        #define KEPT __attribute__((noinline)) static
        static volatile int calls;
        KEPT void atoi(void) { calls++; }
        KEPT void twice(void) { atoi(); atoi(); }
        int main(void) { twice(); atoi(); twice(); }
        """
    plugin = lab.plugin(
        f"""
        class Trace(FunctionPass):
            at = Point.{point}

            def run(self, function, context):
                puts = function.module.declare_function("puts", "i32 (ptr)")
                function.attributes.discard("memory")
                Builder.at_start(function.entry).call(puts, function.module.string(function.name))
        """
    )
    result = lab.build(lab.c(source, "-w"), plugin, level=level, shard_size=1)
    assert result.stats["shards"] > 1
    assert lab.execute(result).stdout.split() == ["main", "twice", "atoi", "atoi", "atoi", "twice", "atoi", "atoi"]


@pytest.mark.parametrize("point", ["EARLIEST", "OPTIMISER_LAST"])
@pytest.mark.parametrize("emit", ["obj", "bc"])
def test_every_shard_reaches_what_initialise_shares(lab, shard_size, point, emit):
    source = """
        #include <stdio.h>
        #define KEPT __attribute__((noinline))
        KEPT static void show(long count) { printf("%ld\\n", count); }
        KEPT int one(int x) { show(-x); return x; }
        KEPT int two(int x) { return one(x) + one(x + 1); }
        int main(void) { return two(7) != 15; }
        """
    plugin = lab.plugin(
        f"""
        class Count(FunctionPass):
            at = Point.{point}

            def initialise(self, module, context):
                module.add_variable("entries", "i64", 100, linkage="private")
                context.share(module.function("show"))

            def gate(self, function):
                return function.name != "show"

            def run(self, function, context):
                builder = Builder.at_start(function.entry)
                before = builder.atomic_add("i64", function.module.variable("entries"), 1)
                builder.call(function.module.function("show"), before)
        """
    )
    result = lab.build(lab.c(source), plugin, shard_size=shard_size, emit=emit)
    output = lab.write("out.o" if emit == "obj" else "out.bc", result.output)
    assert lab.output_of(output).split() == ["100", "101", "102", "-7", "103", "-8"]


def test_a_pass_after_the_inliner_reports_to_finalise(lab, program, checksum):
    plugin = lab.plugin(
        """
        class Survivors(FunctionPass):
            at = Point.OPTIMISER_LAST

            def run(self, function, context):
                context.report(len(function.instructions))

            def finalise(self, module, results, context):
                sizes = [(f.name, len(f.instructions)) for f in module.functions if not f.is_declaration]
                context.print(results == sizes, len(results))
        """
    )
    result = lab.build(program, plugin, shard_size=120)
    assert [message for _, message in result.diagnostics] == ["True 9\n"]
    assert lab.execute(result).stdout == checksum


def test_optional_passes_skip_optnone_functions(lab):
    module = lab.c("__attribute__((optnone)) int slow(void) { return 1; } int fast(void) { return 2; }")
    plugin = lab.plugin(
        """
        class Optional(FunctionPass):
            def run(self, function, context):
                context.print(self.name, function.name)

        class Mandatory(Optional):
            optional = False
        """
    )
    assert lab.said(module, plugin, passes="optional,mandatory") == "mandatory slow\noptional fast\nmandatory fast\n"


def test_a_loop_pass_sees_inner_loops_first_and_fresh_ones_after_a_change(lab):
    module = lab.c(
        """
        int main(void) { int n = 0; for (int i = 0; i < 3; i++) for (int j = 0; j < 2; j++) n += j; return n - 3; }
        """
    )
    plugin = lab.plugin(
        """
        class Split(LoopPass):
            def run(self, loop, context):
                context.print(loop.depth, len(loop.blocks), loop.preheader is not None)
                builder = Builder.at_start(loop.header)
                builder.if_then(loop.function.module.constant("i1", 1)).inline_asm("nop")
        """
    )
    result = lab.build(module, plugin, passes="sroa,simplifycfg,split", verify_each=True)
    assert [message for _, message in result.diagnostics] == ["2 2 True\n", "1 7 True\n"]
    assert lab.execute(result).returncode == 0


OPTIONS = """
    from enum import Enum
    from typing import Literal

    class Mode(Enum):
        FAST = "fast"
        SLOW = "slow"

    @dataclass(frozen=True)
    class Show(ModulePass):
        size: int
        scale: float = 1.0
        keep_going: bool = True
        text: str | None = None
        side: Literal["left", "right"] = "left"
        mode: Mode = Mode.FAST

        def run(self, module, context):
            context.print(self.size, self.scale, self.keep_going, self.text, self.side, self.mode.name)

    AWKWARD = Pipeline(Show(-1, text="a,b(c);d<e> \\\\2C"), name="awkward")
    """


@pytest.mark.parametrize(
    ("text", "printed"),
    [
        ("show<size=0x10>", "16 1.0 True None left FAST"),
        (r"show<size=1;scale=2.5;no-keep-going;text=a\2Cb;side=right;mode=slow>", "1 2.5 False a,b right SLOW"),
        ("awkward", r"-1 1.0 True a,b(c);d<e> \2C left FAST"),
    ],
)
def test_options_are_typed_and_text_stays_text(lab, program, text, printed):
    assert lab.said(program, lab.plugin(OPTIONS), passes=text) == printed + "\n"


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("show", "needs the option size"),
        ("show<size=big>", "takes int, not 'big'"),
        ("show<size>", "needs a value"),
        ("show<size=1;side=up>", "takes left|right"),
        ("show<sise=1>", "Did you mean 'size'?"),
    ],
)
def test_bad_options_are_refused(lab, program, text, complaint):
    with pytest.raises(ParpmError, match=re.escape(complaint)):
        lab.build(program, lab.plugin(OPTIONS), passes=text)


def test_the_ir_can_be_read(lab):
    module = lab.write(
        "m.ll",
        """
        @text = private constant [3 x i8] c"hi\\00"
        declare i32 @puts(ptr)
        define i32 @f(i32 noundef %x) noinline "colour"="red" {
        entry:
          %small = icmp slt i32 %x, -5
          br i1 %small, label %call, label %done
        call:
          %r = call i32 @puts(ptr @text)
          br label %done
        done:
          %p = phi i32 [ %x, %entry ], [ %r, %call ]
          ret i32 %p
        }
        """,
    )
    plugin = lab.plugin(
        """
        class Read(FunctionPass):
            def run(self, function, context):
                compare, branch, call, _, phi, ret = function.instructions
                (x,) = function.arguments
                assert [i.opcode for i in function.instructions] == ["icmp", "br", "call", "br", "phi", "ret"]
                assert (compare.predicate, compare.operands[1].value, compare.type) == ("slt", -5, "i1")
                assert set(x.uses) == {(compare, 0), (phi, 0)} and x.name == "x" and x.type.size == 4
                assert call.callee.name == "puts" and call.callee.is_declaration and call.signature == "i32 (ptr)"
                assert call.arguments[0].initialiser.value == b"hi\\0" and call.arguments[0].linkage == "private"
                assert phi.incoming == [(x, function.entry), (call, call.block)]
                assert function.entry.successors == [call.block, ret.block] and branch.is_terminator
                assert dict(function.attributes) == {"noinline": 0, "colour": "red"} and "noundef" in x.attributes
                function.attributes.discard("colour")
                function.attributes.discard("noinline")
                function.attributes.add("cold memory(read)")
                function.attributes["shade"] = 'a"b'
                x.attributes.add("signext")
                call.attributes.add("nounwind")
        """
    )
    ir = lab.ir(module, plugin, passes="read")
    assert '{ cold memory(read) "shade"="a\\22b" }' in ir and "i32 noundef signext %x" in ir and "{ nounwind }" in ir


def test_a_pass_can_rewrite_arithmetic_and_branch(lab, shard_size):
    source = """
        #include <stdio.h>
        int divide(int a, int b) { return a / b; }
        double halve(double x) { return x * 0.5; }
        int main(void) { printf("%d %d %g\\n", divide(7, 2), divide(7, 0), halve(3)); }
        """
    plugin = lab.plugin(
        """
        class Guard(FunctionPass):
            def run(self, function, context):
                for instruction in function.instructions:
                    builder = Builder.before(instruction)
                    if instruction.opcode == "sdiv":
                        is_zero = builder.compare("eq", instruction.operands[1], 0)
                        putchar = function.module.declare_function("putchar", "i32 (i32)")
                        builder.if_then(is_zero).call(putchar, ord("!"))
                        instruction.set_operand(1, builder.select(is_zero, -1, instruction.operands[1]))
                    elif instruction.opcode == "fmul":
                        whole = builder.cast("fptosi", instruction.operands[0], "i64")
                        slot = Builder.at_start(function.entry).alloca("i64")
                        builder.store(builder.binary("shl", whole, 4), slot, volatile=True)
                        copied = builder.inline_asm("", "=r,0", builder.load("i64", slot), result="i64")
                        again = builder.cast("sitofp", copied, "double")
                        instruction.replace_uses_with(builder.sub(again, 0.25))
                        instruction.erase()
        """
    )
    result = lab.build(lab.c(source, "-g"), plugin, passes="sroa,guard,default<O2>", shard_size=shard_size)
    assert lab.execute(result).stdout == "!3 -7 47.75\n"


def test_splitting_a_block_keeps_each_debug_record_with_its_instruction(lab):
    module = lab.c("int f(int x) { int twice = x * 2; int more = twice + 3; return more ^ x; }", "-g")
    plugin = lab.plugin(
        """
        class Split(FunctionPass):
            def run(self, function, context):
                Builder.at_start(function.entry).if_then(function.module.constant("i1", 1))
        """
    )

    def body(passes):
        text = lab.ir(module, plugin, passes=passes).partition("define ")[2].partition("\n}")[0]
        return [re.sub(r"[%!]\d+", "", line) for line in text.splitlines()[1:]]

    whole = body("sroa")
    from_product = whole[next(index for index, line in enumerate(whole) if " mul " in line) :]
    assert sum("#dbg_value" in line for line in from_product) == 2
    split = body("sroa,split")
    assert split[-len(from_product) :] == from_product
    assert split[0] == whole[0] and "#dbg_value" in split[0]


def test_an_attribute_that_holds_no_number_reads_as_zero(lab):
    parameters = "i32 range(i32 5, 9) %a, i128 range(i128 5, 9) %b, ptr initializes((0, 4)) align 8 %c"
    module = lab.write("m.ll", f"define void @f({parameters}) {{ ret void }}")
    plugin = lab.plugin(
        """
        class Show(FunctionPass):
            def run(self, function, context):
                context.print(*(sorted(argument.attributes.items()) for argument in function.arguments))
        """
    )
    assert (
        lab.said(module, plugin, passes="show") == "[('range', 0)] [('range', 0)] [('align', 8), ('initializes', 0)]\n"
    )


def test_a_number_has_no_uses_and_a_switchs_cases_are_no_operands(lab):
    module = lab.write(
        "m.ll",
        """
        define i32 @f(i32 %x) {
          switch i32 %x, label %other [i32 7, label %seven]
        seven:
          ret i32 7
        other:
          ret i32 1
        }
        """,
    )
    plugin = lab.plugin(
        """
        class Show(FunctionPass):
            def run(self, function, context):
                switch, seven, _ = function.instructions
                context.print([type(operand).__name__ for operand in switch.operands], seven.operands[0].uses)
                context.print([use.operand for use in switch.operands[2].uses])
                switch.set_operand(2, switch.default)
                context.print(switch.cases[0][1] is switch.default)
        """
    )
    assert lab.said(module, plugin, passes="show") == "['Argument', 'Block', 'Block'] []\n[2]\nTrue\n"


def test_replacing_a_function_moves_its_calls_to_the_new_convention(lab):
    module = lab.write(
        "m.ll",
        """
        define internal i32 @old() { ret i32 1 }
        define internal fastcc i32 @new() { ret i32 0 }
        define i32 @main() {
          %status = call i32 @old()
          ret i32 %status
        }
        """,
    )
    plugin = lab.plugin(
        """
        class Swap(ModulePass):
            def run(self, module, context):
                module.function("old").replace_uses_with(module.function("new"))
                module.function("old").erase()
        """
    )
    assert "call fastcc i32 @new()" in lab.ir(module, plugin, passes="swap")
    assert lab.execute(lab.build(module, plugin, passes="swap,default<O2>")).returncode == 0


def test_erasing_a_symbol_erases_only_the_constants_that_are_built_on_it(lab):
    module = lab.write(
        "m.ll",
        """
        @old = internal global [2 x i32] zeroinitializer
        @table = internal global [1 x ptr] [ptr getelementptr (i8, ptr @old, i64 4)]
        @other = global { i32, i64 } { i32 7, i64 8 }
        """,
    )
    plugin = lab.plugin(
        """
        class Drop(ModulePass):
            def run(self, module, context):
                table, other = (module.variable(name).initialiser for name in ("table", "other"))
                module.variable("table").erase()
                (address,) = table.operands
                module.variable("old").erase()
                context.print(table.is_erased, address.is_erased, [field.value for field in other.operands])
        """
    )
    assert lab.said(module, plugin, passes="drop") == "True True [7, 8]\n"


def test_constructors_are_added_after_the_programs_own(lab, shard_size):
    source = """
        #include <stdio.h>
        __attribute__((constructor)) static void first(void) { puts("own"); }
        int main(void) { puts("main"); }
        """
    plugin = lab.plugin(
        """
        class Greet(ModulePass):
            def run(self, module, context):
                greet = module.add_function("greet", "void ()")
                builder = Builder.at_end(greet.entry)
                builder.call(module.function("puts"), module.add_variable("word", "[3 x i8]", b"hi\\0"))
                builder.ret()
                module.add_constructor(greet)
        """
    )
    result = lab.build(lab.c(source), plugin, passes="greet,default<O2>", shard_size=shard_size)
    assert lab.execute(result).stdout == "own\nhi\nmain\n"


MISUSED = """
    @counter = internal global i32 0
    define internal i32 @other() { ret i32 1 }
    define i32 @f(i32 %x) {
      %dead = add i32 %x, 1
      %got = call i32 @other()
      ret i32 %got
    }
    """


@pytest.mark.parametrize(
    ("statement", "complaint"),
    [
        ("dead.erase(); dead.opcode", "this instruction was erased"),
        ("dead.erase(); dead.erase()", "was erased"),
        ("dead.erase(); ret.set_operand(0, dead)", "was erased"),
        ("builder = Builder.before(dead); dead.erase(); builder.inline_asm('nop')", "was erased"),
        ("call.erase()", "still uses it"),
        ("ret.erase()", "it left invalid IR"),
        ("call.callee.attributes.add('cold')", "not another function, @other"),
        ("call.callee.erase()", "may change only the function"),
        ("module.add_variable('v', 'i32')", "cannot add a function or a variable"),
        ("module.functions", "cannot list the module's symbols"),
        ("module.variable('counter')", "only shared symbols"),
        ("module.declare_variable('counter', 'i32')", "@counter is not exported"),
        ("module.declare_function('f', 'void ()')", "has the type i32 (i32)"),
        ("module.type('i32 i32')", "cannot read the type"),
        ("function.attributes.add('very-fast')", "cannot read the attribute"),
        ("Builder.before(ret).add(dead, module.constant('i64', 1))", "where i32 is needed"),
        ("Builder.before(ret).add(dead, 2**40)", "not a value of type i32"),
        ("Builder.before(ret).call(function)", "cannot take 0 arguments"),
        ("Builder.before(ret).cast('trunc', dead, 'i64')", "cannot turn i32 into i64"),
        ("Builder.before(ret).load('i32', dead)", "must be a pointer"),
        ("Builder.before(ret).inline_asm('', 'r')", "number of input constraints"),
        ("Builder.before(dead).add(call, 1)", "does not dominate"),
        ("context.get(Loops)", "without listing it in `requires`"),
        ("context.report({1, 2})", "only plain data"),
        ("self.seen = 1", "copies of a pass run in several processes"),
        ("raise SystemExit(3)", "SystemExit: 3"),
    ],
)
def test_a_mistake_in_a_pass_is_an_error_that_names_it(lab, statement, complaint):
    plugin = lab.plugin(
        f"""
        class Wrong(FunctionPass):
            def gate(self, function):
                return function.name == "f"

            def run(self, function, context):
                module, (dead, call, ret) = function.module, function.instructions
                {statement}
        """
    )
    with pytest.raises(ParpmError, match=f"pass wrong failed on @f: .*{re.escape(complaint)}"):
        lab.build(lab.write("m.ll", MISUSED), plugin, passes="wrong")


def test_a_static_in_another_shard_is_not_mistaken_for_an_import(lab):
    plugin = lab.plugin(
        """
        class Wrong(FunctionPass):
            def run(self, function, context):
                function.module.declare_variable("counter", "i32")
        """
    )
    with pytest.raises(ParpmError, match="@counter is not exported"):
        lab.build(lab.write("m.ll", MISUSED), plugin, passes="wrong", shard_size=1)


def test_objects_do_not_outlive_their_function_or_their_run(lab):
    plugin = lab.plugin(
        """
        kept = []

        class Keep(ModulePass):
            def run(self, module, context):
                function = module.function("f")
                body = function.instructions
                function.erase()
                context.print(function.is_erased, [instruction.is_erased for instruction in body])
                kept.append(module.function("other").entry)

        class Reuse(ModulePass):
            def run(self, module, context):
                kept[-1].instructions
        """
    )
    with pytest.raises(ParpmError, match="kept from an earlier run") as failure:
        lab.build(lab.write("m.ll", MISUSED), plugin, passes="keep,globaldce,reuse")
    assert failure.value.diagnostics[0].message == "True [True, True, True]\n"
