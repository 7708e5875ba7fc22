"""Commands that run together compute a shard once, and never hang on each other."""

import socket
from concurrent.futures import ThreadPoolExecutor

import parpm
from parpm.cache import claims
from tests.programs import many_functions

FINELY = parpm.Options(shard_size=1)


def test_two_compiles_at_once_share_their_shards(work):
    functions = many_functions(12)
    modules = [work.bitcode(work.write(f"{n}.c", f"{functions}\nint own(void) {{ return {n}; }}")) for n in (1, 2)]
    with parpm.Compiler(workers=1) as first, parpm.Compiler(workers=1) as second, ThreadPoolExecutor() as threads:
        results = list(threads.map(lambda compiler, module: compiler.compile(module, FINELY), (first, second), modules))
    with parpm.Compiler(workers=1, cache=False) as cold:
        assert [each.output for each in results] == [cold.compile(module, FINELY).output for module in modules]
    jobs = results[0].stats["cache"]["jobs"]
    # Both stages of the shard that differs, and of the one with the source's name.
    assert sum(each.stats["cache"]["hits"] for each in results) >= jobs - 4 > 16


def test_a_holder_that_never_ends_is_waited_for_once(work, monkeypatch):
    waits = []

    def stopped_holder(folder, key):
        (holder := socket.socket(socket.AF_UNIX)).bind(name := f"\0{work.folder}{len(waits)}"[-100:].rjust(101, "\0"))
        holder.listen()
        waits.append(holder)
        raise claims.Claimed(name)

    monkeypatch.setattr("parpm.cache.jobs.claim", stopped_holder)
    monkeypatch.setattr(claims, "PATIENCE_SECONDS", 0.05)
    result = parpm.compile(work.bitcode(work.write("a.c", many_functions(6))), FINELY, workers=1)
    for holder in waits:
        holder.close()
    assert 0 < len(waits) <= result.stats["shards"] < result.stats["cache"]["jobs"]
    assert work.output_of(work.write("a.o", result.output)) == work.output_of("a.c")
