"""What the launcher keeps of a build, and what `parpm report` makes of that."""

import json

from parpm.llvm.toolchains.choice import find_toolchain

COSTLY_COMMAND = ["clang", "-O2", "-c", "sample.c"]


def logged_build(work):
    """The log of a file that is split, then served from the cache, and then passed through."""
    work.write("two.c", "int one(int x) { return x + 1; }\nint two(int x) { return x * 2; }")
    variables = {"PARPM_CACHE_DIR": "logged", "PARPM_MIN_SIZE": "0", "PARPM_SHARD_SIZE": "1", "PARPM_CONFIG": ""}
    for level in ("-O2", "-O2", "-O0"):
        work.parpm("cc", find_toolchain().tool("clang"), level, "-c", "two.c", "-o", "two.o", env=variables)
    return (work.folder / "logged/builds-v1/newer.log").read_text()


def reports_of(work, log):
    (work.folder / "reported/builds-v1").mkdir(parents=True)
    work.write("reported/builds-v1/newer.log", log)
    done = work.parpm("report", "--json", "--trace", "build.json", env={"PARPM_CACHE_DIR": "reported"})
    return {"report": json.loads(done.stdout), "report-trace": json.loads((work.folder / "build.json").read_text())}
