"""Makes random calls of the IR API. Run with a first seed and a count, it prints how each sequence ended."""

import inspect
import random
import sys
from collections import Counter
from pathlib import Path

from parpm import ParpmError, plugin
from parpm.plugin import Builder, FunctionPass, ModulePass
from parpm.testing import run_pass

ANALYSES = (plugin.Loops, plugin.PostDominators, plugin.ScalarEvolution, plugin.Aliases, plugin.BlockFrequencies)
TYPES = ["i1", "i8", "i32", "i64", "ptr", "double", "void", "label", "token", "[2 x i32]", "{ ptr, i32 }", "%pair"]
TYPES += ["%opaque", "<4 x i32>", "<vscale x 2 x i64>", "void ()", "i32 (i32)", "[3 x %pair]", "nonsense", "[0 x i8]"]
WORDS = ["a", "b", "", "loop", "llvm.used", "llvm.trap", "x\0y", "é", "internal", "external", "appending", "common"]
WORDS += ["hidden", "initialexec", "nodeduplicate", "add", "sdiv", "fadd", "zext", "trunc", "bitcast", "ult", "oeq"]
WORDS += ["plugin.mark", "prof", "range", "tbaa", "dbg", "nonnull", "llvm.loop", "nounwind", "=r,r", "branch_weights"]
NUMBERS = [0, 0, 1, 1, 2, -1, 3, 8, 255, 1 << 31, 1 << 64]
ODD = [None, 1.5, b"ab", True, [], [0, 0], [1, [2, 3]], {"nsw"}, {"inbounds"}, {"nnan"}, set()]
MOST_TEXT = 100_000


def members(kind):
    found = inspect.getmembers(kind, lambda each: isinstance(each, property) or inspect.isroutine(each))
    hidden = ("session", "count", "index", "clear", "popitem")
    return [(name, each) for name, each in found if not name.startswith("_") and name not in hidden]


class Monkey:
    def __init__(self, seed, done):
        self.random, self.things, self.done = random.Random(seed), [], done
        self.care = self.random.choice([0.95, 0.95, 0.5])

    def learn(self, thing):
        if isinstance(thing, list | dict) or type(thing) is tuple:
            for part in list(thing.values() if isinstance(thing, dict) else thing)[:200]:
                self.learn(part)
        elif type(thing).__module__.startswith("parpm"):
            self.things.append(thing)

    def pick(self, hint):
        """Mostly something of a kind that the annotation names."""
        hint, choose = str(hint), self.random.choice
        fitting = [each for each in self.things if any(kind.__name__ in hint for kind in type(each).__mro__[:-1])]
        groups = (
            [fitting] * 3 + [TYPES] * 3 * ("Type" in hint) + [NUMBERS] * ("int" in hint) + [[0, 1]] * ("bool" in hint)
        )
        groups += [WORDS] * ("str" in hint and "Type" not in hint) + [ODD] * any(
            w in hint for w in ("Like", "Iterable")
        )
        groups = [group for group in groups if group]
        return choose(
            choose(groups if groups and self.random.random() < self.care else [self.things, WORDS, NUMBERS, ODD])
        )

    def step(self):
        kind = self.random.choice(sorted({type(each) for each in self.things}, key=str))
        thing = self.random.choice([each for each in self.things if type(each) is kind])
        if isinstance(thing, plugin.Instruction) and self.random.random() < 0.4:
            thing = self.random.choice([Builder.before, Builder.after])(thing)
        name, member = self.random.choice(members(type(thing)) or [("__class__", property())])
        if isinstance(member, property) and not (member.fset and self.random.random() < 0.7):
            result = getattr(thing, name)
        else:
            call = member.fset.__get__(thing) if isinstance(member, property) else getattr(thing, name)
            arguments, named = [], {}
            for parameter in inspect.signature(call).parameters.values():
                if parameter.kind is parameter.VAR_POSITIONAL:
                    arguments += [self.pick(parameter.annotation) for _ in range(self.random.randrange(3))]
                elif parameter.kind is not parameter.KEYWORD_ONLY:
                    arguments.append(self.pick(parameter.annotation))
                elif parameter.default is parameter.empty or self.random.random() < 0.3:
                    named[parameter.name] = self.pick(parameter.annotation)
            if "-v" in sys.argv:
                print(repr(thing), name, arguments, named, flush=True)
            result = call(*arguments, **named)
            self.done[f"{type(thing).__name__}.{name}"] += 1
        self.learn(result)
        assert len(str(result)) < MOST_TEXT

    def play(self, function, analyses):
        self.things = []
        self.learn([function, function.module, function.arguments, function.blocks, function.instructions, analyses])
        for each in function.instructions:
            self.learn([each.operands, each.location, each.metadata, each.type])
        for _ in range(self.random.choice([3, 10, 60])):
            try:
                self.step()
            except Exception as refusal:
                self.done[type(refusal).__name__] += 1


def outcome(seed, ir, done):
    monkey = Monkey(seed, done)

    class OnFunctions(FunctionPass):
        requires = ANALYSES

        def run(self, function, context):
            monkey.play(function, [*map(context.get, ANALYSES), context.get(plugin.Loops).innermost_first()])

    class OnModule(ModulePass):
        requires = ANALYSES

        def run(self, module, context):
            function = monkey.random.choice([each for each in module.functions if not each.is_declaration])
            monkey.play(function, [module.symbols, [context.get(each, function) for each in ANALYSES]])

    class Idle(ModulePass):
        def run(self, module, context):
            pass

    try:
        made = run_pass(OnFunctions if seed % 2 else OnModule, ir).ir
    except ParpmError:
        return "refused"
    # Reading it again verifies it.
    run_pass(Idle, made)
    return "verified"


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:3])
    text, calls = Path(__file__).with_name("varied.ll").read_text(), Counter()
    for number in range(first, first + count):
        print("seed", number, flush=True)
        print(outcome(number, text, calls))
    print(*(name for name in sorted(calls) if "." in name))
