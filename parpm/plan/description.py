"""A plan as plain data for tools, and as text for people."""

from collections.abc import Iterator, Sequence
from typing import Literal, NotRequired, TypedDict

from parpm.plan import summary_passes
from parpm.plan.departures import DEPARTURES
from parpm.plan.registry import Registry
from parpm.plan.requirements import freed_after, required_by, results_required_by
from parpm.plan.standard import LATE_IPA
from parpm.plan.steps import EARLY_PASSES, SUMMARY_IPA, PassGroup, Step
from parpm.plan.syntax import Element, parse

PLAN_VERSION = 1
_WIDTH = 110


class DescribedPass(TypedDict):
    text: str
    runner: str
    does: NotRequired[str]
    sound_if: NotRequired[str]
    """`does` and `sound_if` describe a pass on the summary. The fields below describe a Python pass."""
    kind: NotRequired[str]
    hook: NotRequired[str]
    requires: NotRequired[list[str]]
    preserves: NotRequired[list[str]]
    frees: NotRequired[list[str]]


class DescribedStep(TypedDict):
    kind: Literal["barrier", "stage"]
    name: str
    phases: list[str]
    passes: list[DescribedPass]


class DescribedPlan(TypedDict):
    """A plan as `parpm plan --json` prints it."""

    parpm_plan_version: int
    arguments: str
    steps: list[DescribedStep]
    departures: list[dict[str, str]]


def describe(steps: Sequence[Step], arguments: str, registry: Registry) -> DescribedPlan:
    described: list[DescribedStep] = []
    for number, step in enumerate(steps):
        if step.kind == "late":
            described.append(_on_summaries("late IPA", "late IPA", summary_passes.LATE))
        described.append(
            {
                "kind": "barrier" if step.kind == "barrier" else "stage",
                "name": step.name,
                "phases": _phases(step, steps[number + 1 :]),
                "passes": [entry for group in step.groups for entry in _passes(group, registry)],
            }
        )
        if step.kind == "parts":
            known = (*summary_passes.EARLY, summary_passes.GROWTH)
            chosen = [each for each in known if each.name in step.summary_passes]
            described.append(_on_summaries(SUMMARY_IPA, "early (small) IPA", chosen))
    departures = [{"where": row.scope.value, "change": row.change, "because": row.because} for row in DEPARTURES]
    return {"parpm_plan_version": PLAN_VERSION, "arguments": arguments, "steps": described, "departures": departures}


def as_text(description: DescribedPlan) -> str:
    lines = []
    for step in description["steps"]:
        where = "whole module, one core" if step["kind"] == "barrier" else "every shard, in parallel"
        if step["name"] == EARLY_PASSES and step["kind"] == "stage":
            where = "every part, in parallel"
        elif any(entry["runner"] == "summary" for entry in step["passes"]):
            where = "summaries, one core"
        lines.append(f"{step['kind']}: {step['name']} ({where})")
        lines += [f"  phases: {', '.join(step['phases'])}"] if step["phases"] else []
        for entry in step["passes"]:
            if entry["runner"] in ("llvm", "own", "native"):
                through = "  [through opt, with the native plugins]" if entry["runner"] == "native" else ""
                first, *rest = _outline(parse(entry["text"])[0], "  ")
                lines += [first + through, *rest]
                continue
            if entry["runner"] == "summary":
                lines += [f"  {entry['text']}: {entry['does']}", f"    sound if {entry['sound_if']}"]
                continue
            hook = f", {entry['hook']}" if entry["hook"] != "run" else ""
            lines.append(f"  {entry['text']}  [Python {entry['kind']} pass{hook}]")
            labelled = {"requires": entry["requires"], "preserves": entry["preserves"], "then frees": entry["frees"]}
            lines += [f"    {label}: {', '.join(names)}" for label, names in labelled.items() if names]
    return "\n".join(lines) + "\n"


def departures_as_text() -> str:
    rows = (f"  {row.scope.value}: {row.change}\n    because {row.because}\n" for row in DEPARTURES)
    return "departures from LLVM's pipeline, where they apply:\n" + "".join(rows)


def _on_summaries(name: str, phase: str, passes: Sequence[summary_passes.SummaryPass]) -> DescribedStep:
    entries: list[DescribedPass] = [
        {"text": each.name, "runner": "summary", "does": each.does, "sound_if": each.sound_if} for each in passes
    ]
    return {"kind": "barrier", "name": name, "phases": [phase], "passes": entries}


def _phases(step: Step, following: Sequence[Step]) -> list[str]:
    """The step's part in the standard pipeline."""
    heads = [element.head for group in step.groups for element in parse(group.text)]
    holds = {
        "early (small) IPA": step.kind == "barrier" and "ipsccp" in heads and _leads_to_inliner(following),
        "regular IPA": step.kind == "inliner",
        "late IPA": step.kind == "late" and bool(heads) and heads[0] in LATE_IPA,
        "per-function": step.kind != "barrier" and any(head not in LATE_IPA for head in heads),
        "code generation": step.kind != "barrier" and not following,
    }
    return [phase for phase, held in holds.items() if held]


def _leads_to_inliner(steps: Sequence[Step]) -> bool:
    return any(step.kind == "inliner" for step in steps)


def _passes(group: PassGroup, registry: Registry) -> list[DescribedPass]:
    elements, runner = parse(group.text), group.runner
    if not group.slots:
        return [{"text": str(element), "runner": runner} for element in elements]
    classes = [registry.passes[element.name] for element in elements]
    return [
        {
            "text": str(element),
            "runner": "python",
            "kind": pass_class.kind,
            "hook": runner if runner in ("initialise", "finalise") else "run",
            "requires": [each.name for each in results_required_by(pass_class)]
            + [each.name for each in required_by(pass_class)],
            "preserves": [analysis.name for analysis in pass_class.preserves],
            "frees": [analysis.name for analysis in freed],
        }
        for element, pass_class, freed in zip(elements, classes, freed_after(classes), strict=True)
    ]


def _outline(element: Element, indent: str) -> Iterator[str]:
    """One pass a line, without parameters that are too long to read."""
    if len(indent + str(element)) <= _WIDTH:
        yield indent + str(element)
    elif element.children is None:
        yield f"{indent}{element.name}<...>"
    else:
        yield indent + element.head
        for child in element.children:
            yield from _outline(child, indent + "  ")
