"""Works out why shards missed the cache, by comparing a compile with the one before it."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import msgspec
from msgspec.structs import astuple

from parpm.cache.jobs import NOT_STORED
from parpm.cache.store import Store
from parpm.driver.past_compiles import PastCompile, PastShard, PastStage
from parpm.shards.extract.ingredients import Named
from parpm.support.errors import readable

_LONGEST_VALUE = 60
_SURROUNDINGS = {
    b"settings": "the source's name or the target changed",
    b"assembly": "the module's assembly changed",
    b"metadata": "the compiler's version changed, or an option that it records in the module, such as -fPIC",
}
# The others are their fields' names with dashes.
_OPTIONS = {
    "level": "the option -O",
    "triple": "the option --target",
    "llvm_args": "the flags for LLVM",
    "plugins": "the plugins",
    "print_functions": "the functions to print",
    "verify_input": "whether to verify the input",
}


class Cause(NamedTuple):
    sentence: str
    """The cause in words, with `{}` for the symbol."""
    symbol: str = ""


class Miss(NamedTuple):
    shard: int
    functions: list[str]
    stages: list[str]
    cause: Cause


def misses(store: Store, now: PastCompile, before: PastCompile | None) -> Iterator[Miss]:
    general = _general_cause(now, before)
    earlier = {stages[0].name: stages[0] for stages in _on_the_same_shards(before.stages if before else [])}
    for stages in _on_the_same_shards([] if now.is_hit else now.stages):
        then = _Earlier(store, earlier[stages[0].name]) if stages[0].name in earlier and not general else None
        for index, shard in enumerate(stages[0].shards):
            if not (missed := [stage.name for stage in stages if not stage.shards[index].is_hit]):
                continue
            if general:
                cause = general
            elif any(stage.shards[index].ingredients == NOT_STORED for stage in stages):
                cause = Cause("it is never stored, since its assembly may read files or a pass opts out")
            elif not then:
                cause = Cause("the compile before it did not split the module")
            elif shard.is_hit:
                cause = Cause("other shards now use it differently, or more or less is known of their functions")
            else:
                cause = then.first_difference(_listed(store, shard))
            yield Miss(index, shard.functions, missed, cause)


def _on_the_same_shards(stages: Sequence[PastStage]) -> list[list[PastStage]]:
    groups: list[list[PastStage]] = []
    for stage in stages:
        if groups and not any(map(_has_list, stage.shards)) and _is_like(stage, groups[-1][0]):
            groups[-1].append(stage)
        else:
            groups.append([stage])
    return groups


def _has_list(shard: PastShard) -> bool:
    return shard.ingredients not in ("", NOT_STORED)


def _is_like(stage: PastStage, other: PastStage) -> bool:
    return [shard.functions for shard in stage.shards] == [shard.functions for shard in other.shards]


def _general_cause(now: PastCompile, before: PastCompile | None) -> Cause | None:
    if now.not_stored:
        return Cause("{}", now.not_stored)
    if before is None:
        return Cause("the cache knows of no earlier compile of it")
    new, old = now.environment, before.environment
    if new.llvm != old.llvm:
        return Cause("another toolchain: LLVM's library or its opt changed")
    if new.parpm != old.parpm:
        return Cause("another version of parpm")
    for name, value in now.options.items():
        if (previous := before.options.get(name)) != value:
            if name == "compiler_pipeline":
                return Cause("the compiler's options changed its pipeline")
            option = _OPTIONS.get(name, f"the option --{name.replace('_', '-')}")
            return Cause(f"{option} changed: {{}}", _change(previous, value))
    if new.plugins != old.plugins:
        return Cause("a plugin's code changed")
    for name, _ in sorted(new.named_files.items() ^ old.named_files.items()):
        return Cause("the file {} changed, which an option names", name)
    return None


def _change(old: object, new: object) -> str:
    if isinstance(old, list) and isinstance(new, list) and set(old) != set(new):
        added, removed = [each for each in new if each not in old], [each for each in old if each not in new]
        changes = (("added", added), ("removed", removed))
        return ", ".join(f"{verb} {' '.join(words)}" for verb, words in changes if words)
    if isinstance(old, list):
        return "their order"
    return " to ".join("unset" if each is None else f"{each!s:.{_LONGEST_VALUE}}" for each in (old, new))


def _listed(store: Store, shard: PastShard) -> list[Named] | None:
    data = store.get(shard.ingredients) if _has_list(shard) else None
    return None if data is None else msgspec.msgpack.decode(data, type=list[Named])


class _Earlier:
    """The shards of a stage in the compile before."""

    def __init__(self, store: Store, stage: PastStage) -> None:
        listed = [_listed(store, shard) for shard in stage.shards]
        self._is_whole = not any(named is None and _has_list(stage.shards[at]) for at, named in enumerate(listed))
        self._shards = [[each.ingredient for each in named or ()] for named in listed]
        self._digests: dict[tuple[str, bytes], dict[int, bytes]] = defaultdict(dict)
        for index, shard in enumerate(self._shards):
            for each in shard:
                self._digests[each.role, each.name][index] = each.digest

    def first_difference(self, named: list[Named] | None) -> Cause:
        if named is None or not self._is_whole:
            return Cause("the cache has since dropped entries, to stay within its size")
        members = [each.ingredient for each in named if each.ingredient.role == "member"]
        homes = Counter(index for each in members for index in self._digests["member", each.name])
        twin = max(homes, key=homes.__getitem__, default=-1)
        found = (
            (rank, not each.is_function, not each.shown, at, sentence)
            for at, each in enumerate(named)
            for rank, sentence in self._differences(each, twin)
        )
        if first := min(found, default=None):
            return Cause(first[-1], readable(named[first[-2]].shown))
        if twin < 0 or self._shards[twin] != [each.ingredient for each in named]:
            return Cause("symbols have left it, or other shards now use it differently")
        return Cause("its metadata changed, or its entry was damaged or never stored")

    def _differences(self, named: Named, twin: int) -> Iterator[tuple[int, str]]:
        """How an ingredient differs from the earlier compile's. Ranks put a cause before what follows from it."""
        role, name, digest = astuple(named.ingredient)
        earlier = self._digests[role, name]
        what = "the function {}" if named.is_function else "the variable {}"
        what = what if named.shown else "a literal or a source position"
        if earlier.get(twin) == digest:
            return
        if role == "module" and name in _SURROUNDINGS and twin >= 0:
            yield 0, _SURROUNDINGS[name]
        elif role == "member" and digest not in earlier.values():
            yield 1, f"{what} changed" if earlier else f"{what} is new"
        elif role == "member":
            yield 3, f"{what} moved here from another shard"
        elif role == "import" and earlier and digest not in earlier.values():
            yield 2, "the imported callee {} changed" if named.is_function else f"{what} changed, which it imports"
        elif role == "facts":
            yield 4, f"the rest of the module now implies more or less about {what}"
        elif role != "module":
            yield 5, f"more or less is now known of {what}, which it uses"
