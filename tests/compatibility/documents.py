"""Makes today's parpm write each of its documents, from a release's sample inputs."""

import json


def written_documents(work, release):
    module, plugin = release / "module.ll", release / "plugin.py"
    _, stats = work.compile(module, "-j1", "--shard-size=1", "--no-cache", "--trace", "trace.json")
    return {
        "stats": stats,
        "trace": json.loads((work.folder / "trace.json").read_text()),
        "plan": json.loads(work.parpm("plan", "--json", "--plugin", plugin, "--passes", "sroa,count,globaldce").stdout),
    }


def bench_report(work, release):
    report = work.parpm("bench", "-", "-j1", "--runs=1", "--json", input=(release / "module.ll").read_text())
    return json.loads(report.stdout)


def explanation(work):
    """Of a compile after an edit."""
    cache = {"PARPM_CACHE_DIR": "explained"}
    for factor in (2, 3):
        work.write("edited.c", f"int one(int x) {{ return x + 1; }}\nint two(int x) {{ return x * {factor}; }}")
        work.compile(work.bitcode("edited.c"), "-j1", "--shard-size=1", env=cache)
    return json.loads(work.parpm("explain", "--json", env=cache).stdout)
