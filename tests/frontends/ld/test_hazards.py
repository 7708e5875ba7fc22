"""The programs that break a careless splitter, with all their files merged by a link."""

import pytest

from tests.shards.test_hazards import CASES, HAZARDS, flags_in

pytestmark = [pytest.mark.usefixtures("warm_workers"), pytest.mark.thorough]

# lld crashes on these, or moves their assembly or their sections apart, with its own optimiser.
BEYOND_FULL_LTO = {"associated-metadata", "ifunc", "inline-asm-macro", "relative-table"}


@pytest.mark.parametrize("case", sorted(set(CASES) - BEYOND_FULL_LTO))
def test_hazard(links, work, case):
    folder, ldflags = HAZARDS / case, [flag for flag in flags_in(case, "ldflags") if flag != "-fuse-ld=lld"]
    driver, objects = "clang++" if any(folder.glob("*.cpp")) else "clang", {}
    for source in sorted(path for path in folder.iterdir() if path.stem in ("main", "second", "other")):
        objects[source.stem] = work.folder / f"{source.stem}.o"
        work.tool("clang", "-O2", "-fPIC", "-flto", *flags_in(case, "cflags"), "-c", source, "-o", objects[source.stem])
    for script in folder.glob("*.map"):
        work.write(script.name, script.read_text())
    user = objects.pop("other") if "-shared" in ldflags else None
    outcomes = []
    for link in (links.plain, links.parallel):
        link(*objects.values(), *ldflags, driver=driver)
        printed = work.output_of(user, "./out", "-fuse-ld=lld", driver=driver) if user else work.run("./out").stdout
        outcomes.append((printed, links.dynamic_symbols("out")))
    assert links.launcher.was_split()
    assert outcomes[1] == outcomes[0]
