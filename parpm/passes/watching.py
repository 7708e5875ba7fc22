"""Shows what LLVM's and native plugins' passes do, by running a copy of the module through `opt`.

The copy is thrown away, so watching cannot change the output.
"""

import re
from collections.abc import Collection, Iterator, Sequence

from msgspec.structs import replace

from parpm.llvm.symbols import skipped_by_passes
from parpm.llvm.toolchains.in_use import toolchain_in_use
from parpm.passes.catalogue import LlvmCatalogue
from parpm.passes.native_passes import run_in_opt
from parpm.passes.run_state import RunState
from parpm.plan.departures import Traits
from parpm.plan.nesting import ADAPTORS
from parpm.plan.registry import Registry
from parpm.plan.steps import PassGroup
from parpm.plan.syntax import Element, leaves, parse, show
from parpm.support.errors import NamedPassFailed, readable

_RUNNING = re.compile(r"^Running pass: (.+?) on (.*?)(?: \(\d+ (?:instruction|node)s?\))?$", re.M)
_MANAGER_LINE = re.compile(r"^(?:Running|Skipping|Invalidating|Clearing all) (pass|analysis)\b.*\n", re.M)
_TIME_ROW = re.compile(r"([\d.]+) \(\s*[\d.]+%\)  ([^\d\s].*)$", re.M)
_DUMP = re.compile(r"^(?=(?:; )?\*\*\* IR Dump )", re.M)
_SIZE = re.compile(r"^Printing analysis results of CFA for function '(.*)':$|^TotalInstructionCount: (\d+)$")
_COUNT = Element("print<func-properties>")
_COUNT_ALL = Element("function", (_COUNT,))
_AFTER_CGSCC = Element("cgscc", (Element("no-op-cgscc"),))
_SWEEP_EDGE = Element("no-op-module")


def size_remark(name: str, function: str, before: int, after: int) -> str:
    return f"{name}: @{function}: {before} -> {after} instructions ({after - before:+})\n"


def watch(state: RunState, group: PassGroup, imports: Collection[bytes], skipped: Collection[bytes]) -> None:
    debug_options = state.debug_options
    # A journal uses `opt` only to name the pass that crashes, so a missing one must not pass for the crash.
    if debug_options.verify_each or (state.journal and toolchain_in_use().find_tool("opt")):
        flags = ["-verify-each"] if debug_options.verify_each or group.runner != "llvm" else []
        _Copy(state, group).run(*flags, traced=True)
    if not (
        debug_options.traces
        or debug_options.print_before
        or debug_options.print_after
        or debug_options.size_remarks
        or debug_options.time_passes
    ):
        return
    with skipped_by_passes(state.module, skipped):
        copy = _Copy(state, group)
    if debug_options.traces:
        lines = _MANAGER_LINE.finditer(copy.run(traced=True))
        state.say("".join(line[0] for line in lines if line[1] == "pass" or debug_options.debug_pass == "details"))
    if debug_options.print_before or debug_options.print_after:
        state.say(copy.dumps())
    if debug_options.size_remarks:
        state.say("".join(copy.size_remarks({readable(state.user_names.get(name, name)) for name in imports})))
    if debug_options.time_passes:
        report = copy.run("-time-passes").partition("Pass execution timing report")[2].partition("  Total\n")[0]
        for seconds, name in _TIME_ROW.findall(report):
            state.add_time(name, float(seconds))


class _Copy:
    def __init__(self, state: RunState, group: PassGroup) -> None:
        with state.under_user_names():
            self.state, self.group, self.bitcode = state, group, state.module.bitcode()

    def run(self, *flags: str, traced: bool = False, text: str | None = None) -> str:
        """Run the group in `opt` on the copy, and return its messages."""
        group = replace(self.group, text=text or self.group.text)
        tracing = ["-debug-pass-manager"] if traced else []
        run = run_in_opt(self.state, group, self.bitcode, ["-disable-output", *flags, *tracing])
        if not run.status:
            return run.messages
        name, unit = ([("one of LLVM's passes", "[module]"), *_RUNNING.findall(run.messages)])[-1]
        place = "the module" if unit == "[module]" else f"@{unit.rpartition(' in function ')[2].strip('()')}"
        if self.state.journal:
            self.state.journal.note(name, place)
        raise NamedPassFailed(f"pass {name} failed on {place}: {run.failure}")

    def dumps(self) -> str:
        debug_options, passes = self.state.debug_options, list(leaves(parse(self.group.text)))
        only = [f"-filter-print-funcs={name}" for name in debug_options.print_functions]
        wanted = {side: debug_options.printed(side) for side in ("before", "after")}
        chosen = [(side, leaf) for side in wanted for leaf in passes if leaf.name in wanted[side]]
        flags = [f"-print-{side}-all" for side in wanted if "all" in wanted[side]]
        chosen = list(dict.fromkeys(choice for choice in chosen if "all" not in wanted[choice[0]]))
        flags += [f"-print-{side}={leaf.name}" for side, leaf in chosen]
        printed = self.run(*flags, *only) if flags else ""
        if self.group.runner != "native" or not self.state.plugins:
            return printed
        # `opt` can pick out only the passes whose classes it has names for, which a plugin seldom gives it.
        catalogue = LlvmCatalogue(Traits(self.state.module.target["triple"]), self.state.plugins.native, Registry())
        for side, leaf in chosen:
            cxx_class = catalogue.printed_name(leaf.head) if catalogue.is_native(leaf) else None
            if cxx_class and Element(cxx_class).name != leaf.name:
                title = re.compile(rf".*IR Dump \w+ (.*::)?{re.escape(cxx_class.rpartition('::')[2])} on ")
                printed += "".join(filter(title.match, _DUMP.split(self.run(f"-print-{side}-all", *only))))
        return printed

    def size_remarks(self, imports: Collection[str]) -> Iterator[str]:
        sweep = [_SWEEP_EDGE, _COUNT_ALL, _SWEEP_EDGE]
        text = show([*sweep, *_counting(parse(self.group.text), "module")])
        only = self.state.debug_options.print_functions
        for name, function, before, after in _size_changes(self.run(traced=True, text=text)):
            # The inliner's stage plants one instruction in each function for `dce` to find.
            planted = self.group.inlines and name == "DCEPass" and after == before - 1
            if not planted and function not in imports and (not only or function in only):
                yield size_remark(name, function, before, after)


def _counting(elements: Sequence[Element], level: str) -> list[Element]:
    """The pipeline with a count of instructions after each pass. LLVM has no such pass for loops."""
    counts = {"module": [_SWEEP_EDGE, _COUNT_ALL, _SWEEP_EDGE], "cgscc": [_COUNT_ALL], "function": [_COUNT]}
    counted: list[Element] = []
    for element in elements:
        inner = ADAPTORS[element.name][1] if element.name in ADAPTORS else "loop"
        if element.children and inner != "loop":
            counted.append(Element(element.head, tuple(_counting(element.children, inner))))
            # The functions that the passes inside have deleted show only in a count of the whole module.
            counted += [_AFTER_CGSCC, *counts[level]] if inner == "cgscc" and level == "module" else []
        else:
            counted += [element, *counts[level]]
    return counted


def _size_changes(trace: str) -> Iterator[tuple[str, str, int, int]]:
    sizes: dict[str, int] = {}
    swept: set[str] | None = None
    ran: dict[str, None] = {}
    name = function = ""
    for line in trace.splitlines():
        if running := _RUNNING.match(line):
            if running[1] == "NoOpModulePass":
                gone = [] if swept is None else [other for other in sizes if other not in swept]
                yield from ((name, other, sizes.pop(other), 0) for other in gone)
                swept = set() if swept is None else None
            if running[1] not in ("NoOpModulePass", "FunctionPropertiesPrinterPass"):
                ran["cgscc" if running[1] == "NoOpCGSCCPass" else running[1]] = None
            elif ran:
                name, ran = "+".join(ran), {}
        elif size := _SIZE.match(line):
            function = size[1] or function
            if size[2]:
                if swept is not None:
                    swept.add(function)
                if name and int(size[2]) != sizes.get(function, 0):
                    yield name, function, sizes.get(function, 0), int(size[2])
                sizes[function] = int(size[2])
