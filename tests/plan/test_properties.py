"""For random pipelines and constraints, the plan meets every constraint or the refusal names a real conflict."""

import random
from itertools import permutations

from parpm.passes.python.kinds import FunctionPass, LoopPass, ModulePass
from parpm.plan.declarations import Capability, Needed, Point
from parpm.plan.registry import Registry
from parpm.plan.resolve import resolve
from parpm.plan.steps import cut
from parpm.plan.syntax import leaves, parse, show
from parpm.support.errors import ParpmError

LLVM = {"sroa": "function", "gvn": "function", "indvars": "loop", "globalopt": "module", "ipsccp": "module"}
POINTS = [Point.EARLIEST, Point.VECTORISER_START, Point.OPTIMISER_LAST]
STANDARD = "point<earliest>,ipsccp,function(sroa,point<vectoriser-start>,gvn),point<optimiser-last>"


class SmallCatalogue:
    """The planner takes what it knows of LLVM as data."""

    def names(self):
        return LLVM

    def levels_of(self, element):
        return [LLVM[element.name]] if element.name in LLVM else []

    def standard(self, pipeline):
        return parse(STANDARD)

    def names_inside(self, element):
        return [element.name]


def random_passes(pick):
    names = pick.sample(["p", "q", "r", "s", "t"], pick.randint(2, 5))
    capabilities = [Capability("x"), Capability("y")]

    def constraints():
        targets = pick.choices([*names, *names, *capabilities, "sroa", "absent"], k=pick.choice([0, 0, 1, 1, 2]))
        return tuple(Needed(target) if pick.random() < 0.1 else target for target in targets)

    def new_pass(name):
        base = pick.choice([FunctionPass, LoopPass, ModulePass])
        hooks = {hook: lambda *_: None for hook in ("initialise", "finalise") if pick.random() < 0.3}
        hooks = {} if base is ModulePass else hooks
        order = {"after": constraints(), "before": constraints(), "because": f"{name} says so"}
        provides = tuple(pick.sample(capabilities, pick.choice([0, 0, 1])))
        return type(name, (base,), {"at": pick.choice([*POINTS, POINTS[-1]]), "provides": provides, **order, **hooks})

    return {name: new_pass(name) for name in names}


def offenders(names, passes):
    """The passes whose constraints this order breaks, worked out without the planner."""
    found = set()
    for position, name in enumerate(names):
        for side, rest in (("after", names[:position]), ("before", names[position + 1 :])):
            for constraint in getattr(passes.get(name), side, ()):
                target = constraint.target if isinstance(constraint, Needed) else constraint
                meant = {n for n in names if n == target or target in getattr(passes.get(n), "provides", ())} - {name}
                if not meant <= set(rest) or (isinstance(constraint, Needed) and not meant):
                    found.add(name)
    return found


def legal_orders(written, passes):
    """Every way of filling the extension points."""
    for attached in permutations(name for name in passes if name not in written):
        first, middle, last = ([name for name in attached if passes[name].at is point] for point in POINTS)
        standard = [*first, "ipsccp", "sroa", *middle, "gvn", *last]
        yield [part for name in written for part in (standard if name == "default<O2>" else [name])]


def resolved(written, passes, load_order):
    registry = Registry()
    for name in load_order:
        registry.add_pass(passes[name], attach=True)
    return resolve(",".join(written), registry, SmallCatalogue()).elements


def check_cut(elements, passes):
    steps = cut(elements, generates_code=False, exact=False, python=passes, is_native=lambda _: False)
    assert steps[0].kind == steps[-1].kind == "barrier"
    assert [step.kind for step in steps] == [("barrier", "stage")[index % 2] for index in range(len(steps))]
    ran, places = [], {}
    for number, step in enumerate(steps):
        for group in step.groups:
            for slot in group.slots:
                places[slot, group.runner] = number
            if group.runner not in ("initialise", "finalise"):
                for leaf in leaves(parse(group.text)):
                    kind = passes[leaf.name].kind if leaf.name in passes else LLVM.get(leaf.name)
                    assert kind is None or (step.kind == "barrier") == (kind == "module")
                    ran += [leaf.name] if kind else []
    assert ran == [leaf.name for leaf in leaves(elements)]
    for (slot, runner), number in places.items():
        if runner == "function":
            for hook, offset in (("initialise", -1), ("finalise", 1)):
                expected = number + offset if hook in vars(passes[elements[int(slot)].name]) else None
                assert places.get((slot, hook)) == expected


def test_random_constraints_are_met_or_truly_conflict():
    outcomes = {"planned": 0, "cycle": 0, "other way round": 0, "needs it": 0}
    for seed in range(600):
        pick = random.Random(seed)
        passes = random_passes(pick)
        written = [*pick.choices([*passes, *LLVM], k=pick.randint(0, 3)), "default<O2>"]
        pick.shuffle(written)
        orders = list(legal_orders(written, passes))
        try:
            elements = resolved(written, passes, passes)
        except ParpmError as error:
            (kind,) = [kind for kind in outcomes if kind in str(error)]
            outcomes[kind] += 1
            blamed = {name for name in passes if f"(because {name} says so)" in str(error)}
            assert blamed and all(offenders(order, passes) for order in orders), seed
            assert kind != "cycle" or all(blamed & offenders(order, passes) for order in orders), seed
            continue
        outcomes["planned"] += 1
        names = [leaf.name for leaf in leaves(elements)]
        assert names in orders and not offenders(names, passes), seed
        assert resolved(written, passes, list(passes)[::-1]) == elements, seed
        assert resolved([show(elements)], passes, passes) == elements, seed
        check_cut(elements, passes)
    assert min(outcomes.values()) > 20, outcomes
