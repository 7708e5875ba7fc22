"""Programs that break a careless splitter behave as they do after clang. hazards/README.md lists the rules."""

from pathlib import Path

import pytest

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


def flags_in(case, name):
    path = HAZARDS / case / name
    return path.read_text().split() if path.exists() else []


def check(work, case, flags, *, target=(), linker=(), runner=()):
    """Build and run the case. Returns the fewest shards that any of its modules had."""
    folder, cflags, ldflags = HAZARDS / case, [*flags_in(case, "cflags"), *target], flags_in(case, "ldflags")
    objects, counts = [], []
    for source in [*folder.glob("main.*"), *folder.glob("second.*")]:
        module = source if source.suffix == ".ll" else work.bitcode(source, *cflags)
        compiled, stats = work.compile(module, "--no-cache", *flags, *target, output=f"{source.stem}.o")
        work.tool("clang", "-O2", "-fPIC", *target, "-c", module, "-o", "reference.o")
        assert work.strong_symbols(compiled) == work.strong_symbols("reference.o")
        objects.append(compiled)
        counts.append(stats["shards"])
    others = [work.folder / f"{source.stem}.o" for source in folder.glob("other.*")]
    for source, other in zip(folder.glob("other.*"), others, strict=True):
        work.tool("clang", "-O2", "-fPIC", *cflags, "-c", source, "-o", other)

    driver, program = "clang++" if any(folder.glob("*.cpp")) else "clang", work.folder / "program"
    if "-shared" in ldflags:
        work.tool(driver, *target, *objects, *ldflags, "-o", work.folder / "libcase.so", cwd=folder)
        orders = [[*others, work.folder / "libcase.so"]]
    else:
        # The second order makes the linker discard parpm's copy of each comdat group.
        orders = [[*objects, *others, *ldflags], *([[*others, *objects, *ldflags]] if others else [])]
    for inputs in orders:
        work.tool(driver, *target, *linker, *inputs, "-o", program, cwd=folder)
        assert work.run(*runner, program).stdout == (folder / "expected.txt").read_text()
    return min(counts)


@pytest.mark.parametrize("case", CASES)
def test_finest_split(work, case):
    shards = check(work, case, ["-O2", "--shard-size", "1"])
    assert shards > 1 or case in WITHOUT_FUNCTIONS


@pytest.mark.parametrize("case", sorted(set(CASES) - NEED_OPTIMISATION))
def test_finest_split_without_optimisation(work, case):
    shards = check(work, case, ["-O0", "--shard-size", "1"])
    assert shards > 1 or case in WITHOUT_FUNCTIONS


@pytest.mark.parametrize("case", CASES)
def test_clustered_split_then_merge(work, case):
    """A module pass after the standard pipeline makes the shards merge and split again."""
    check(work, case, ["--passes", "default<O3>,verify", "--shard-size", "8"])


@pytest.mark.system_tools
@pytest.mark.parametrize("case", sorted(set(CASES) - ONLY_X86))
def test_aarch64(work, case):
    runner = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"]
    # Older GNU linkers lack the relocation that clang, too, uses for a relative table.
    linker = ["-fuse-ld=lld"] if case == "relative-table" else []
    target = ["--target=aarch64-linux-gnu"]
    shards = check(work, case, ["--shard-size", "1"], target=target, linker=linker, runner=runner)
    assert shards > 1 or case in WITHOUT_FUNCTIONS
