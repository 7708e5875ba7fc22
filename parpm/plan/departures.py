"""Edits to the pipeline that LLVM prints, each with its reason.

`front.py`, `steps.py` and `rust.py` also move, add and leave out passes, as they cut a pipeline into steps.
"""

from collections.abc import Callable, Sequence
from enum import Enum
from typing import NamedTuple

from parpm.plan.nesting import EARLY_INLINER, SERIAL, SHARD
from parpm.plan.standard import (
    BEFORE_INLINER,
    INLINER_FLAGS,
    NAME_MODULE,
    POINT,
    THRESHOLDS,
    is_inliner,
    is_standard,
    suits_shards,
    whole_program_length,
)
from parpm.plan.syntax import Element, leaves, parse

Passes = list[Element]


class Scope(Enum):
    STANDARD = "in default<On>"
    LINK = "in lto<On>"
    PIPELINE = "in any pipeline"
    SEGMENT = "after a barrier"
    SHARD = "on a shard"


class Traits(NamedTuple):
    """What a plan depends on in its module."""

    triple: str = ""
    has_debug_info: bool = False
    tests_types: bool = False
    """Whether it tests types, as CFI does. A link's passes for that lose their settings when they are printed."""
    needs_whole_ipa: bool = False
    """It is small, has a profile or OpenMP, or globalopt would give a static the name of its alias."""


class Situation(NamedTuple):
    level: str = ""
    module: Traits = Traits()
    is_native: Callable[[Element], bool] = lambda _: False
    is_compilers: bool = False
    """The user's compiler printed the pipeline, so it has that compiler's own additions."""
    splits_plain_object: bool = False
    """An object is made from shards, and no native plugin is loaded."""
    step: str = ""
    had_globals_aa: bool = False


def _keep_early_passes_serial(passes: Passes, where: Situation) -> Passes:
    early = next((index for index, element in enumerate(passes) if element.name == "cgscc"), len(passes))
    while 0 < early < len(passes) and (
        passes[early - 1].name == "function" or passes[early - 1].head in BEFORE_INLINER
    ):
        early -= 1
    return [*(_kept_serial(element, where) for element in passes[:early]), *passes[early:]]


def _kept_serial(element: Element, where: Situation) -> Element:
    fans_out = element.name == "function" and not element.contains(POINT)
    return Element(SERIAL, (element,)) if fans_out and not all(map(where.is_native, leaves([element]))) else element


def _mend_profile_passes(passes: Passes, where: Situation) -> Passes:
    mended = []
    for element, following in zip(passes, [*passes[1:], None], strict=True):
        if element.name == "cgscc" and not is_inliner(element) and following == Element("globaldce"):
            element = Element(f"{EARLY_INLINER}<{'size' if where.level in 'sz' else 'speed'}>", (element,))
        # LLVM prints the name of another pass of the same class.
        mended.append(Element("pgo-instr-gen") if element.head == "ctx-instr-gen" else element)
        if element.name == "instrprof":
            mended.append(Element("strip-dead-prototypes"))
    return mended if where.is_compilers else passes


def _merge_once_for_sanitizers(passes: Passes, where: Situation) -> Passes:
    edited = []
    for element in passes:
        if element.name == "asan":
            edited.append(Element(NAME_MODULE))
        edited.append(Element(SERIAL, (element,)) if element.children == (Element("tsan"),) else element)
    return edited


def _add_slp_vectoriser(passes: Passes, where: Situation) -> Passes:
    for index in reversed(range(len(passes) if where.level == "z" and not where.is_compilers else 0)):
        head, children = passes[index].head, passes[index].children or ()
        if (after := Element("vector-combine")) in children:
            at = children.index(after)
            vectorised = Element(head, (*children[:at], Element("slp-vectorizer"), *children[at:]))
            return [*passes[:index], vectorised, *passes[index + 1 :]]
    return passes


def _track_assignments(passes: Passes, where: Situation) -> Passes:
    lacks_it = where.module.has_debug_info and where.level != "0" and not where.is_compilers
    return parse("function(declare-to-assign)") + passes if lacks_it else passes


def _state_thresholds(passes: Passes, where: Situation) -> Passes:
    return [Element(f"{THRESHOLDS}<O{where.level}>"), *passes] if f"O{where.level}" in INLINER_FLAGS else passes


def _fan_out_link(passes: Passes, where: Situation) -> Passes:
    def on_shards(element: Element) -> Element:
        # The printed pipeline loses this parameter.
        element = Element("cg-profile<in-lto-post-link>") if element.head == "cg-profile" else element
        return Element(SHARD, (element,)) if element.name != "function" and suits_shards(element) else element

    length = whole_program_length(passes)
    # Function passes only look up what the barrier's passes found out about a profile.
    rest = [Element("require<profile-summary>"), *passes[length:]] if passes[length:] else []
    return [*(_kept_serial(element, where) for element in passes[:length]), *map(on_shards, rest)]


def _combine_after_inliner(passes: Passes, where: Situation) -> Passes:
    combine = Element("aggressive-instcombine")
    kept = [
        e for e in passes if e.name != SERIAL or [leaf.name for leaf in leaves([e])] != ["instcombine", combine.name]
    ]
    at = whole_program_length(kept)
    if not where.splits_plain_object or kept == passes or not any(element.name == SHARD for element in kept[at:]):
        return passes
    first, *rest = kept[at].children or (combine,)
    return [*kept[:at], Element(kept[at].head, (first, combine, *rest)), *kept[at + 1 :]]


def _skip_called_values(passes: Passes, where: Situation) -> Passes:
    skips = where.splits_plain_object and any(map(is_standard, passes))
    return [element for element in passes if not (skips and element.name == "called-value-propagation")]


def _restore_globals_aa(passes: Passes, where: Situation) -> Passes:
    heads = [element.head for element in passes]
    needed = where.had_globals_aa and "function<eager-inv>" in heads and not _refreshes_globals_aa(passes, where)
    return [Element("require<globals-aa>"), *passes] if needed else passes


def _compute_globals_aa(passes: Passes, where: Situation) -> Passes:
    return [Element("require<globals-aa>"), *passes] if _refreshes_globals_aa(passes, where) else passes


def _restore_profile_summary(passes: Passes, where: Situation) -> Passes:
    return [Element("require<profile-summary>"), *passes] if _refreshes_globals_aa(passes, where) else passes


def _refreshes_globals_aa(passes: Passes, where: Situation) -> bool:
    return where.step == "late" and Element("recompute-globalsaa") in passes


def _skip_imports(passes: Passes, where: Situation) -> Passes:
    # Marks every function as finished, then unmarks those in which `dce` finds a planted instruction.
    skip = parse("function(require<should-not-run-function-passes>,dce)")
    return [*passes[:-1], *skip, passes[-1]] if where.step == "inliner" and is_inliner(passes[-1]) else passes


def _drop_imports_late(passes: Passes, where: Situation) -> Passes:
    if where.step != "late":
        return passes
    drop = Element("elim-avail-extern")
    kept = (element for element in passes if element != drop)
    return [part for element in kept for part in ((drop, element) if element.head == "constmerge" else (element,))]


def _in_the_module(passes: Passes, where: Situation) -> Passes:
    """Change nothing. It is the edit of a departure that is carried out elsewhere."""
    return passes


class Departure(NamedTuple):
    scope: Scope
    edit: Callable[[Passes, Situation], Passes]
    change: str
    because: str


# fmt: off
DEPARTURES = (
    Departure(Scope.STANDARD, _mend_profile_passes, f"a compiler's first inliner goes into {EARLY_INLINER}(...)",
              "pipeline text loses its thresholds, and a profile fits only the code that it leaves"),
    Departure(Scope.STANDARD, _merge_once_for_sanitizers, f"tsan stays in a barrier, and {NAME_MODULE} precedes asan",
              "the shards merge for a sanitizer's tables anyway, and its reports name the module"),
    Departure(Scope.STANDARD, _keep_early_passes_serial, "the function passes before ipsccp get no stage of their own",
              "printing and parsing the module once more would cost more than they do"),
    Departure(Scope.STANDARD, _add_slp_vectoriser, "-Oz has slp-vectorizer",
              "clang runs it, and opt does not"),
    Departure(Scope.STANDARD, _track_assignments, "declare-to-assign comes first with debug information",
              "clang tracks assignments whenever it optimises"),
    Departure(Scope.STANDARD, _state_thresholds, f"{THRESHOLDS} sets the inliner's flags at -O3, -Os and -Oz",
              "pipeline text says only `inline`"),
    Departure(Scope.LINK, _fan_out_link, "what follows the inliner's clean-up runs on shards",
              "those passes need only a function and what is known of its callees"),
    Departure(Scope.LINK, _state_thresholds, f"{THRESHOLDS} sets the inliner's flags at -O3",
              "pipeline text says only `inline`"),
    Departure(Scope.PIPELINE, _skip_called_values, "called-value-propagation is left out of a split object",
              "it takes a tenth of the first barrier to attach !callees, which no pass needs for these targets"),
    Departure(Scope.PIPELINE, _combine_after_inliner, "a split link runs instcombine only after its inliner",
              "the run before it is a quarter of the barrier, on code that each file's compile has combined"),
    Departure(Scope.PIPELINE, _in_the_module, "in a split object, ipsccp and globalopt run on the shards",
              "no worker then needs every function, and the first passes run in parallel"),
    Departure(Scope.PIPELINE, _in_the_module, "a split link inlines on the shards, without norecurse-lto-inference",
              "that pass takes a module for the whole program"),
    Departure(Scope.PIPELINE, _in_the_module, "in a split link, the final crate's first round ends with its inliner",
              "the link's own passes vectorise and unroll it"),
    Departure(Scope.SEGMENT, _restore_globals_aa, "globals-aa is required again",
              "analyses end with a barrier, and the standard passes after it rely on this one"),
    Departure(Scope.SHARD, _skip_imports, "the inliner skips imported functions",
              "their owners have optimised them already"),
    Departure(Scope.SHARD, _drop_imports_late, "elim-avail-extern moves to just before constmerge",
              "imported constants should fold until then, and two shards must not each merge their own into one"),
    Departure(Scope.SHARD, _compute_globals_aa, "globals-aa is required before recompute-globalsaa",
              "that pass only refreshes a result, and the inliner's is in another job"),
    Departure(Scope.SHARD, _restore_profile_summary, "profile-summary is required again after the inliner",
              "function passes only look it up, to tell hot code from cold"),
    Departure(Scope.SHARD, _in_the_module, "globalopt sees llvm.global_ctors only if one shard has all that they use",
              "it would run one constructor at compile time ahead of those in other shards"),
    Departure(Scope.SHARD, _in_the_module, "elim-avail-extern and strip-dead-prototypes precede code generation",
              "a stand-in must leave nothing in the object"),
)
# fmt: on


def depart(scope: Scope, passes: Sequence[Element], where: Situation) -> Passes:
    """The passes after this scope's edits, in the order of the table."""
    edited = list(passes)
    for departure in DEPARTURES:
        if departure.scope is scope:
            edited = departure.edit(edited, where)
    return edited
