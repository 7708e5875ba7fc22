"""Programs that break a careless splitter behave as they do after clang. hazards/README.md lists the rules."""

import json
from pathlib import Path

import pytest

import parpm

HAZARDS = Path(__file__).with_name("hazards")
CASES = sorted(path.parent.name for path in HAZARDS.glob("*/expected.txt"))
WITHOUT_FUNCTIONS = {"empty-module", "data-only"}
# Their assembly or their machine code is x86-64's, or they need its glibc's symbol versions.
ONLY_X86 = {
    *("always-inline", "asm-names-static", "inline-asm-macro", "internal-abi", "module-asm-local-symbol"),
    *("module-asm-macro", "prefix-data", "returns-twice", "symver"),
}
# These test what the optimiser does, and clang fails them at -O0 too.
NEED_OPTIMISATION = {"always-inline", "object-size"}
# These fit into one shard of size 30.
SMALL = {
    *("associated-metadata", "available-externally", "local-binding", "merged-into-import", "object-size"),
    *("prefix-data", "raised-alignment", "relative-table", "unnamed-globals"),
}


def flags_in(case, name):
    path = HAZARDS / case / name
    return path.read_text().split() if path.exists() else []


class Case:
    """A case's modules, and all that clang makes of it."""

    def __init__(self, work, made_once, name, target=()):
        self.work, self.folder, self.target = work, HAZARDS / name, target
        self.cflags, self.ldflags = [*flags_in(name, "cflags"), *target], flags_in(name, "ldflags")
        made = made_once("".join(["hazard-", name, *target]), self._build_with_clang)
        modules, strong_symbols, self.others = json.loads((made / "made.json").read_text())
        self.modules, self.strong_symbols = modules, [list(map(tuple, each)) for each in strong_symbols]

    def _build_with_clang(self, work):
        modules, strong_symbols, others = [], [], []
        for source in [*self.folder.glob("main.*"), *self.folder.glob("second.*")]:
            modules.append(source if source.suffix == ".ll" else work.bitcode(source, *self.cflags))
            work.tool("clang", "-O2", "-fPIC", *self.target, "-c", modules[-1], "-o", "reference.o")
            strong_symbols.append(work.strong_symbols("reference.o"))
        for source in self.folder.glob("other.*"):
            others.append(work.folder / f"{source.stem}.o")
            work.tool("clang", "-O2", "-fPIC", *self.cflags, "-c", source, "-o", others[-1])
        work.write("made.json", json.dumps([modules, strong_symbols, others], default=str))

    def check(self, objects, linker=(), runner=()):
        """Compare the symbols of one object for each module, and link and run them."""
        work, folder, target, others, ldflags = self.work, self.folder, self.target, self.others, self.ldflags
        assert [work.strong_symbols(path) for path in objects] == self.strong_symbols
        driver = "clang++" if any(folder.glob("*.cpp")) else "clang"
        if "-shared" in ldflags:
            work.tool(driver, *target, *objects, *ldflags, "-o", work.folder / "libcase.so", cwd=folder)
            orders = [[*others, work.folder / "libcase.so", "-ldl"]]
        else:
            # The second order makes the linker discard parpm's copy of each comdat group.
            orders = [[*objects, *others, *ldflags], *([[*others, *objects, *ldflags]] if others else [])]
        for inputs in orders:
            program = work.link(*target, *linker, *inputs, driver=driver, cwd=folder)
            assert work.run(*runner, program).stdout == (folder / "expected.txt").read_text()


@pytest.fixture
def check(work, made_once, compiler):
    def check_case(name, *, target=(), linker=(), runner=(), **options):
        """Build the case with these options, and run it. Returns the fewest shards that any of its modules had."""
        case = Case(work, made_once, name, target)
        triple = target[0].removeprefix("--target=") if target else None
        results = [compiler.compile(module, parpm.Options(triple=triple, **options)) for module in case.modules]
        objects = [work.write(f"split{index}.o", result.output) for index, result in enumerate(results)]
        case.check(objects, linker, runner)
        return min(result.stats["shards"] for result in results)

    return check_case


@pytest.mark.parametrize("case", CASES)
def test_finest_split(check, case):
    shards = check(case, shard_size=1)
    assert shards > 1 or case in WITHOUT_FUNCTIONS


@pytest.mark.parametrize("case", sorted(set(CASES) - NEED_OPTIMISATION))
@pytest.mark.thorough
def test_finest_split_without_optimisation(check, case):
    shards = check(case, level="0", shard_size=1)
    assert shards > 1 or case in WITHOUT_FUNCTIONS


@pytest.mark.parametrize("name", sorted(set(CASES) - WITHOUT_FUNCTIONS))
@pytest.mark.thorough
def test_middle_sizes(work, made_once, compiler, name):
    """Shards then hold several functions, which inline each other and import from other shards."""
    case = Case(work, made_once, name)
    for size in (4, 8, 14) if name in SMALL else (8, 20, 30):
        results = [compiler.compile(module, parpm.Options(shard_size=size)) for module in case.modules]
        assert all(result.stats["shards"] > 1 for result in results), f"not split at size {size}"
        case.check([work.write(f"size{size}-{index}.o", result.output) for index, result in enumerate(results)])


@pytest.mark.parametrize("case", CASES)
@pytest.mark.thorough
def test_clustered_split_then_merge(check, case):
    """A module pass after the standard pipeline makes the shards merge and split again."""
    shards = check(case, passes="default<O3>,verify", shard_size=8)
    assert shards > 1 or case in WITHOUT_FUNCTIONS


@pytest.mark.system_tools
@pytest.mark.parametrize("case", sorted(set(CASES) - ONLY_X86))
def test_aarch64(check, case):
    runner = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"]
    # Older GNU linkers lack the relocation that clang, too, uses for a relative table.
    linker = ["-fuse-ld=lld"] if case == "relative-table" else []
    target = ["--target=aarch64-linux-gnu"]
    shards = check(case, shard_size=1, target=target, linker=linker, runner=runner)
    assert shards > 1 or case in WITHOUT_FUNCTIONS
