"""Cuts a pipeline into the barriers and stages that the coordinator walks."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import dropwhile, groupby, takewhile
from typing import Literal, NamedTuple

import msgspec
from msgspec.structs import replace

from parpm.plan import summary_passes
from parpm.plan.declarations import Pass, has_hook
from parpm.plan.departures import Scope, Situation, depart
from parpm.plan.front import EARLY_IPA, Expand, front_of_compile, front_of_link
from parpm.plan.nesting import EARLY_INLINER, SERIAL, SHARD
from parpm.plan.standard import (
    BARRIER,
    BEFORE_CODEGEN,
    EARLY_INLINER_FLAGS,
    HOLD,
    LATE_IPA,
    LIMIT_GROWTH,
    OWN_PASSES,
    WHOLE_MODULE,
    first_with,
    inliner_length,
    is_inliner,
    suits_shards,
)
from parpm.plan.syntax import Element, leaves, parse, show
from parpm.support.errors import ParpmError

Kind = Literal["parts", "barrier", "stage", "inliner", "late"]
RunnerKind = Literal["llvm", "own", "native", "module", "function", "initialise", "finalise", "machine"]

_CANONICAL_LOOPS = Element("function", (Element("loop-simplify"), Element("lcssa")))
_PROFILE_SUMMARY = Element("require<profile-summary>")
_REMARKS = Element("function", (Element("annotation-remarks"),))
EARLY_PASSES, SUMMARY_IPA = "early passes", "IPA on summaries"
_CODE_GENERATION = "code generation"
_AND_CODE = f" and {_CODE_GENERATION}"
_NAMES = {
    "parts": EARLY_PASSES,
    "barrier": "module passes",
    "stage": "function passes",
    "inliner": "inliner",
    "late": "late passes",
}


class PassGroup(msgspec.Struct, omit_defaults=True):
    """Passes that run in one call, so that they share analyses."""

    text: str
    shard_text: str | None = None
    """The passes to run on a shard, if they differ."""
    inlines: bool = False
    needs_bodies: bool = False
    """A part must first drop the functions that it has not read. Until then, they pass for definitions."""
    as_in_opt: bool = False
    """A shard's symbols have the user's names while the passes run."""
    renumbers: bool = False
    """A shard first numbers its blocks in order, as the bitcode reader does and the text parser does not."""
    may_be_idle: bool = False
    """It is a whole stage, and can tell that it has left a shard as it was. The merge then takes the original."""
    inliner_flags: list[str] = []
    """Flags that replace the compile's own for the inliner."""
    runner: RunnerKind = "llvm"
    """What runs the passes: LLVM, parpm itself, `opt` with the native plugins, or this part of some Python passes."""
    libraries: list[int] = []
    """The order in which `opt` loads the native plugins."""
    is_vouched_for: bool = False
    """Each of its native passes is declared to read only its IR and its options."""
    slots: list[str] = []
    """For each Python pass, the key under which its state and its reports travel."""


class Step(msgspec.Struct):
    """A barrier works on the whole module, and a first step of `parts` on any share of its functions.

    The other kinds work on shards. An `inliner` stage imports callees from the shards before it. A `late` stage
    follows it on the same shards, once the barrier between them has decided which symbols live.
    """

    kind: Kind
    name: str
    groups: list[PassGroup]
    summary_passes: list[str] = []
    """The passes that follow the step's own, and see every part's summary."""
    simplified: str = ""
    """Which functions a shard may import as they come: `all`, those that are `marked`, or none."""

    def has_pass(self, name: str) -> bool:
        return any(leaf.name == name for group in self.groups for leaf in leaves(parse(group.text)))


class _Entry(NamedTuple):
    element: Element
    runner: RunnerKind
    slot: str = ""
    inlines_for: str = ""


@dataclass
class _Draft:
    kind: Kind
    entries: list[_Entry] = field(default_factory=list)
    label: str = ""
    simplified: str = ""


def cut(
    pipeline: Sequence[Element],
    *,
    generates_code: bool,
    exact: bool,
    in_parts: Expand | None = None,
    python: Mapping[str, type[Pass]],
    is_native: Callable[[Element], bool],
) -> list[Step]:
    """The steps, starting with a barrier or parts. The last is a stage if it generates code, else a barrier.

    With `in_parts`, a standard pipeline's first barrier goes.
    """
    on_ir = list(takewhile(lambda element: not is_on_machine_code(element, python), pipeline))
    on_code = pipeline[len(on_ir) :]
    if late := [element.head for element in on_code if not is_on_machine_code(element, python)]:
        raise ParpmError(f"{late[0]} cannot follow {on_code[0].name}, which runs on machine code")
    cutter = _Cutter(python, is_native)
    cutter.add(on_ir)
    if in_parts:
        cutter.do_without_first_barrier(in_parts)
    steps = _steps(cutter.drafts)
    if exact:
        steps = [Step(kind="barrier", name=_NAMES["barrier"], groups=[s for step in steps for s in step.groups])]
    if generates_code and steps[-1].kind == "barrier":
        steps.append(Step(kind="stage", name=_CODE_GENERATION, groups=[]))
    elif generates_code:
        steps[-1].name += _AND_CODE
    elif steps[-1].kind != "barrier":
        steps.append(Step(kind="barrier", name="merge", groups=[]))
    if generates_code and on_code:
        slots = [str(position) for position in range(len(on_ir), len(pipeline))]
        steps[-1].groups.append(PassGroup(text=show(on_code), runner="machine", slots=slots))
    return steps


def is_on_machine_code(element: Element, python: Mapping[str, type[Pass]]) -> bool:
    return element.name in python and python[element.name].kind == "machine"


def may_be_idle(groups: Sequence[PassGroup]) -> bool:
    return any(group.may_be_idle for group in groups)


def has_plugin_passes(step: Step) -> bool:
    return any(group.runner not in ("llvm", "own") for group in step.groups)


def has_users_passes(step: Step) -> bool:
    """Whether the step runs passes of the user's on IR. Those may read anything in it."""
    return any(each.runner not in ("llvm", "own", "machine") or each.as_in_opt for each in step.groups)


def with_separate_code_generation(steps: Sequence[Step]) -> list[Step]:
    """The last stage's passes then end in a merge, and new shards only generate code."""
    *before, last = steps
    on_code = [group] if (group := machine_group(last.groups)) else []
    on_ir = last.groups[: len(last.groups) - len(on_code)]
    if not on_ir:
        return list(steps)
    passes = replace(last, name=last.name.removesuffix(_AND_CODE), groups=on_ir)
    merge = Step(kind="barrier", name="merge", groups=[])
    return [*before, passes, merge, Step(kind="stage", name=_CODE_GENERATION, groups=on_code)]


def add_growth_limit(steps: Sequence[Step], limit: int) -> None:
    """Add the pass that limits growth: on the summaries, or else just before the standard inliner, or else first."""
    if steps[0].kind == "parts":
        steps[0].summary_passes.append(summary_passes.GROWTH.name)
        return
    group = PassGroup(text=f"{LIMIT_GROWTH}<{limit}>", runner="own")
    inliners = ((n, at) for n, step in enumerate(steps) for at, each in enumerate(step.groups) if each.inlines)
    number, position = next(inliners, (0, 0))
    if steps[number].kind == "inliner":
        steps[number - 1].groups.append(group)
    else:
        steps[number].groups.insert(position, group)


def machine_group(groups: Sequence[PassGroup]) -> PassGroup | None:
    """The group of machine passes, if any. It comes last, and runs after code generation."""
    return groups[-1] if groups and groups[-1].runner == "machine" else None


class _Cutter:
    def __init__(self, python: Mapping[str, type[Pass]], is_native: Callable[[Element], bool]) -> None:
        self.python, self.is_native = python, is_native
        self.drafts = [_Draft("barrier")]

    def add(self, pipeline: Sequence[Element]) -> None:
        position = 0
        while position < len(pipeline):
            element, rest = pipeline[position], pipeline[position:]
            if length := inliner_length(rest):
                late_ipa = list(takewhile(lambda following: following.head in LATE_IPA, rest[length:]))
                self._barrier()
                self.drafts += [_Draft("inliner", [*map(self._entry, rest[:length])])]
                self.drafts += [_Draft("late", [*map(self._entry, late_ipa)])]
                position += length + len(late_ipa)
                continue
            if pass_class := self.python.get(element.name):
                self._add_python(element, pass_class, str(position))
            else:
                self._add_llvm(element)
            position += 1

    def do_without_first_barrier(self, expand: Expand) -> None:
        """Share the first barrier's passes out among parts, summaries and shards, if it is the only barrier."""
        first, *stages = self.drafts
        if first.label or any(entry.runner not in ("llvm", "own") or entry.inlines_for for entry in first.entries):
            return
        barrier, kinds, front = [entry.element for entry in first.entries], [stage.kind for stage in stages], None
        if kinds == ["inliner", "late"]:
            front, inliner, late = front_of_compile(barrier), stages[0].entries, stages[1].entries
        elif kinds == ["stage"]:
            plain = [entry.element for entry in takewhile(lambda entry: entry.runner == "llvm", stages[0].entries)]
            clean_up = plain[: (first_with("function-attrs", plain) or -1) + 1]
            front, inliner = front_of_link(barrier, clean_up, expand), []
            late = [self._entry(_PROFILE_SUMMARY), *stages[0].entries[len(clean_up) :]]
        if front:
            self.drafts = [
                _Draft("parts", [*map(self._entry, front.parts)], simplified=front.simplified),
                _Draft("inliner", [*map(self._entry, front.inliner), *inliner]),
                _Draft("late", [*map(self._entry, front.late), *late]),
            ]

    def _add_llvm(self, element: Element) -> None:
        current = self.drafts[-1]
        if element.name == BARRIER:
            self._barrier().label = element.parameters or BARRIER
        elif element.name == SHARD:
            self._add_to_shards(element.children or ())
        elif element.name == EARLY_INLINER:
            if element.parameters not in EARLY_INLINER_FLAGS:
                raise ParpmError(f"{EARLY_INLINER} takes {' or '.join(EARLY_INLINER_FLAGS)}")
            entries = map(self._entry, element.children or ())
            self._barrier().entries.extend(entry._replace(inlines_for=element.parameters) for entry in entries)
        elif element == _REMARKS or (current.kind == "late" and element.head in BEFORE_CODEGEN):
            current.entries.append(self._entry(element))
        elif _fans_out(element):
            self._stage().entries.append(self._entry(element))
        else:
            inside = element.children or () if element.name == SERIAL else [element]
            self._barrier().entries.extend(map(self._entry, inside))

    def _add_to_shards(self, elements: Sequence[Element]) -> None:
        for element in elements:
            if not suits_shards(element):
                raise ParpmError(f"{element.head} cannot stand in {SHARD}(...): it is not known to be sound on a shard")
        self._stage().entries.extend(map(self._entry, elements))

    def _add_python(self, element: Element, pass_class: type[Pass], slot: str) -> None:
        if pass_class.kind == "module":
            self._barrier().entries.append(_Entry(element, "module", slot))
            return
        if has_hook(pass_class, "initialise"):
            if pass_class.kind == "loop":
                self._barrier().entries.append(self._entry(_CANONICAL_LOOPS))
            self._barrier().entries.append(_Entry(element, "initialise", slot))
        entries = self._stage().entries
        previous = self.python.get(entries[-1].element.name) if entries else None
        if pass_class.kind == "loop" and not (previous and previous.kind == "loop"):
            entries.append(self._entry(_CANONICAL_LOOPS))
        entries.append(_Entry(element, "function", slot))
        if has_hook(pass_class, "finalise"):
            self._barrier().entries.append(_Entry(element, "finalise", slot))

    def _barrier(self) -> _Draft:
        if self.drafts[-1].kind != "barrier":
            self.drafts.append(_Draft("barrier"))
        return self.drafts[-1]

    def _stage(self) -> _Draft:
        if self.drafts[-1].kind == "barrier":
            self.drafts.append(_Draft("stage"))
        return self.drafts[-1]

    def _entry(self, element: Element) -> _Entry:
        if element.name in OWN_PASSES:
            return _Entry(element, "own")
        return _Entry(element, "native" if any(map(self.is_native, leaves([element]))) else "llvm")


def _fans_out(element: Element) -> bool:
    return element.name == "function" and not any(map(element.contains, WHOLE_MODULE))


def _steps(drafts: Sequence[_Draft]) -> list[Step]:
    steps = []
    has_globals_aa = False
    for number, draft in enumerate(drafts):
        groups = []
        for entries in _runs(draft):
            heads = [entry.element.head for entry in entries]
            group = _group(entries, Situation(step=draft.kind, had_globals_aa=has_globals_aa))
            has_globals_aa = "cg-profile" not in heads and (has_globals_aa or "recompute-globalsaa" in heads)
            groups.append(group)
        steps.append(Step(kind=draft.kind, name=_name(drafts, number), groups=groups))
        if draft.kind == "parts":
            steps[-1].summary_passes = _summary_passes(drafts[number + 1])
            steps[-1].simplified = draft.simplified
            for group in dropwhile(lambda each: parse(each.text)[0].name not in (HOLD, "function"), groups):
                group.needs_bodies = True
    return steps


def _summary_passes(inliner: _Draft) -> list[str]:
    present = {"", *(entry.element.name for entry in inliner.entries)}
    return [each.name for each in summary_passes.EARLY if each.in_place_of in present]


def _name(drafts: Sequence[_Draft], number: int) -> str:
    draft, *following = drafts[number : number + 2]
    if draft.label or (draft.kind == "barrier" and number and not draft.entries):
        return draft.label or "merge"
    is_ipa = draft.kind == "barrier" and following and following[0].kind == "inliner"
    return "early IPA" if is_ipa else _NAMES[draft.kind]


def _runs(draft: _Draft) -> list[list[_Entry]]:
    """The entries of each pass group."""
    runs = []
    for _, group in groupby(draft.entries, lambda entry: (entry.runner, entry.inlines_for)):
        run, first = list(group), 0
        if draft.kind == "inliner" and is_inliner(run[-1].element):
            first = len(list(takewhile(lambda entry: entry.element.name in ("function", *EARLY_IPA), run)))
        elif draft.kind == "parts" and run[0].runner == "llvm":
            first = len(list(takewhile(lambda entry: entry.element.name != "function", run)))
        runs += [run[:first], run[first:]]
    return [each for run in runs if run for each in ([[entry] for entry in run] if run[0].runner == "own" else [run])]


def _group(entries: Sequence[_Entry], where: Situation) -> PassGroup:
    elements = depart(Scope.SEGMENT, [entry.element for entry in entries], where)
    group = PassGroup(text=show(elements))
    if runner := next((entry.runner for entry in entries if entry.runner != "llvm"), None):
        group.runner = runner
    if entries[0].inlines_for:
        group.inliner_flags = EARLY_INLINER_FLAGS[entries[0].inlines_for]
    if entries[0].slot:
        group.slots = [entry.slot for entry in entries]
    elif (on_shard := depart(Scope.SHARD, elements, where)) != elements:
        group.shard_text = show(on_shard)
    if where.step == "inliner" and is_inliner(elements[-1]):
        group.inlines = True
    return group
