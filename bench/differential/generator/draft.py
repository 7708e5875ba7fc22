"""A program being generated: its text so far, and what later functions may use.

Programs are free of undefined behaviour by construction. All arithmetic is unsigned, divisors and shifts are
constants in range, indexes are reduced modulo the length, and each call adds to a cost that has a ceiling.
"""

import itertools
import random
from dataclasses import dataclass, field

MOST_STEPS = 3000  # statements that one call may execute, so that a chain of callers cannot grow exponentially

LINKAGES = (
    *["static"] * 4,
    "static inline",
    *[""] * 2,
    '__attribute__((visibility("hidden")))',
    '__attribute__((visibility("protected")))',
    "__attribute__((weak))",
    '__attribute__((weak, visibility("hidden")))',
)
HINTS = ("", "", "", "__attribute__((noinline))", "__attribute__((noinline))", "__attribute__((cold))")


@dataclass(frozen=True)
class Function:
    """Anything that C can call with one unsigned argument for an unsigned result."""

    name: str
    steps: int


@dataclass(frozen=True)
class Setting:
    """How the program is built. Some constructs are valid only in some settings."""

    cpp: bool = False
    shared: bool = False  # the module becomes a shared library
    runs: bool = True  # built for this machine, linked and run
    tiny: bool = False  # few features and no random statements, so that several functions fit in a small shard
    flags: frozenset[str] = frozenset()  # of the compiler and of the linker


@dataclass
class Draft:
    random: random.Random
    setting: Setting
    module: list[str] = field(default_factory=list)  # goes through parpm
    ir: list[str] = field(default_factory=list)  # linked into the module as IR
    other: list[str] = field(default_factory=list)  # compiled by clang alone, with main
    functions: list[Function] = field(default_factory=list)
    roots: list[str] = field(default_factory=list)  # callable only once main has started
    variables: list[str] = field(default_factory=list)  # unsigned lvalues
    versions: list[str] = field(default_factory=list)  # the nodes of the linker's version script
    vanishing: list[str] = field(default_factory=list)  # symbols whose every use the optimiser can remove
    used_names: set[str] = field(default_factory=set)
    _serial: "itertools.count[int]" = field(default_factory=itertools.count)

    def name(self, stem: str) -> str:
        return f"{stem}_{next(self._serial)}"

    def has(self, *flags: str) -> bool:
        return self.setting.flags.issuperset(flags)

    def first_use(self, name: str) -> bool:
        """Whether nothing has claimed `name` yet. For constructs that a program can have only once."""
        unused = name not in self.used_names
        self.used_names.add(name)
        return unused

    def constant(self) -> int:
        return self.random.choice((self.random.randrange(1, 20), self.random.randrange(1, 2**31)))

    def linkage(self) -> str:
        return self.random.choice(LINKAGES)

    def data_linkage(self) -> str:
        return self.linkage().removesuffix(" inline")

    def function(self, stem: str, code: str = "", *, steps: int = 0, specifiers: str | None = None) -> Function:
        """Define a function that runs `code` (costing `steps`) and random statements on `x`, but don't offer it."""
        if specifiers is None:
            specifiers = f"{self.linkage()} {self.random.choice(HINTS)}"
        name = self.name(stem)
        # Now and then a function is too large for the inliner, or to be imported.
        body, body_steps = self.statements(0 if self.setting.tiny else self.random.choice((1, 1, 1, 2, 3, 12)))
        # The label keeps C++ from mangling a static's name, so that aliases can refer to it.
        self.module.append(f'{specifiers} unsigned {name}(unsigned x) __asm__("{name}");'.lstrip())
        self.module.append(f"{specifiers} unsigned {name}(unsigned x) {{\n  {code}\n  {body}\n  return x;\n}}".lstrip())
        return Function(name, steps + body_steps + 1)

    def offer(self, function: Function) -> None:
        """Let later functions, and the entry point, call `function`."""
        self.functions.append(function)

    def define_in_other(self, name: str, result: str, steps: int = 1) -> None:
        """Offer a function that the other object defines, returning the expression `result`."""
        self.other.append(f"unsigned {name}(unsigned x) {{ return {result}; }}")
        self.module.append(f"unsigned {name}(unsigned);")
        self.offer(Function(name, steps))

    def call_from_other(self, function: Function) -> None:
        """Offer a function of the other object's that calls `function`."""
        self.other.append(f"unsigned {function.name}(unsigned);")
        self.define_in_other(self.name(f"via_{function.name}"), f"{function.name}(x + 1u)", function.steps)

    def assembly(self, *lines: str, operands: str = "") -> str:
        """Return an assembly statement, for file scope or for a function."""
        text = "\\n".join(lines).replace('"', '\\"')
        return f'__asm__ volatile("{text}" {operands});' if operands else f'__asm__("{text}");'

    def walk(self, section: str, start: str | None = None) -> None:
        """Offer a function whose result depends on the order of the 32-bit words in `section`."""
        start, stop = start or f"__start_{section}", f"__stop_{section}"
        self.module.append(f'extern unsigned {start}[] __attribute__((visibility("hidden")));')
        self.module.append(f'extern unsigned {stop}[] __attribute__((visibility("hidden")));')
        # Volatile, or the optimiser takes the two arrays for distinct objects.
        code = f"for (unsigned *volatile entry = {start}; entry != {stop}; entry = entry + 1) x = x * 31u + *entry;"
        self.offer(self.function("walk", code, steps=8))

    def statements(self, count: int, budget: int = MOST_STEPS) -> tuple[str, int]:
        """Return `count` random statements on `x`, and a bound on the steps that they execute."""
        lines, total = [], 0
        for _ in range(count):
            line, steps = self._statement(budget - total)
            lines.append(line)
            total += steps
        return "\n  ".join(lines), total

    def _statement(self, budget: int) -> tuple[str, int]:
        pick = self.random.choice
        callees = [function for function in self.functions if function.steps < budget]
        kind = pick(("call", "call", "call", "load", "store", "arithmetic", "branch", "loop", "switch"))
        if kind == "call" and callees:
            callee = pick(callees)
            argument = pick(("x", "x", f"x >> {self.random.randrange(1, 32)}", f"{self.constant()}u"))
            return f"x = x * 33u + {callee.name}({argument});", callee.steps
        if kind == "load" and self.variables:
            return f"x = x * 5u + {pick(self.variables)};", 1
        if kind == "store" and self.variables:
            return f"{pick(self.variables)} {pick(('=', '+=', '^='))} {pick(('x', f'{self.constant()}u'))};", 1
        if kind == "branch":
            inner, steps = self._statement(budget)
            return f"if (x % {self.random.randrange(2, 5)}u) {{ {inner} }}", steps + 1
        if kind == "loop":
            inner, steps = self._statement(budget // 8)
            return f"for (unsigned i = x % 8u; i; i--) {{ x += i; {inner} }}", 8 * (steps + 1)
        if kind == "switch":
            # Constants become a lookup table, and operations a jump table.
            operators = pick((["="], ["+=", "^=", "*=", "-="]))
            cases = " ".join(f"case {case}: y {pick(operators)} {self.constant()}u; break;" for case in range(6))
            return f"{{ unsigned y = x >> 3; switch (x % 7u) {{ {cases} }} x += y; }}", 2
        return f"x = (x {pick('+-*/^')} {self.constant()}u) ^ (x << {self.random.randrange(1, 32)});", 1
