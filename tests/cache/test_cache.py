"""The cache never changes the output, and an edit disturbs only the shards that it reaches."""

import hashlib
import json
import os
import random
import sqlite3
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

import parpm
from parpm.cache.store import Store
from parpm_workers import packing
from tests.programs import function_source, many_functions, program

SPLIT = ("--shard-size", "400")


@pytest.fixture
def module(work):
    return work.bitcode(work.write("many.c", many_functions(12)))


def compiled(work, module, *flags, **options):
    path, stats = work.compile(module, *SPLIT, *flags, **options)
    return path.read_bytes(), stats["cache"]


def edit(functions, pick, number):
    """Grow a function, give it a string, add a function or remove an added one."""
    name, kind = pick.choice([name for name in functions if name.startswith("f")]), number % 4
    if kind == 0:
        functions[name] = functions[name].replace("  return x", f"  x = x * {number + 3} ^ x >> 3;\n  return x")
    elif kind == 1:
        functions[name] = functions[name].replace("  return x", f'  if (x == 77) puts("edit {number}");\n  return x')
    elif kind == 2:
        added = f"struct {{ int a[{number}]; }} s{number};\n"
        added += f"unsigned added{number}(unsigned x, int d) {{ return {name}(x, d) * s{number}.a[x & 1]; }}\n"
        items = list(functions.items())
        items.insert(list(functions).index(name) + 1, (f"added{number}", added))
        functions.clear()
        functions.update(items)
    else:
        del functions[f"added{number - 1}"]


@pytest.mark.parametrize(("seed", "flags"), [(1, []), (2, ["-g"])])
@pytest.mark.thorough
def test_random_edits_give_the_bytes_of_a_cold_compile(work, on_warm_workers, seed, flags):
    pick, functions = random.Random(seed), {f"f{index}": function_source(index, seed) for index in range(24)}
    hits = 0
    for number in range(6):
        edit(functions, pick, number)
        module = work.bitcode(work.write("many.c", program(functions)), *flags)
        cached, use = compiled(work, module)
        assert cached == compiled(work, module, "--no-cache", env=on_warm_workers)[0]
        hits += use["hits"]
    assert hits > 0
    assert work.output_of("out.o") == work.output_of("-O2", "many.c")


def test_an_edit_leaves_most_shards_alone(work):
    pick, functions = random.Random(3), {f"f{index}": function_source(index, 3) for index in range(100)}
    compiled(work, work.bitcode(work.write("many.c", program(functions))))
    for number in range(4):
        edit(functions, pick, number)
        _, use = compiled(work, work.bitcode(work.write("many.c", program(functions))))
        assert use["result"] or use["jobs"] * 0.7 < use["hits"] < use["jobs"]


def test_unchanged_input_is_one_hit_and_replays_warnings(work):
    source = (
        'void bad(void) __attribute__((warning("think again")));\nvoid f(void) { bad(); }\nint g(void) { return %d; }\n'
    )
    said = []
    for value in (1, 1, 2):
        module = work.bitcode(work.write("m.c", source % value))
        done = work.parpm("compile", module, "--shard-size", "1", "--stats-json", "-")
        said.append((done.stderr.count("think again"), json.loads(done.stdout)["cache"]))
    assert said[1] == (1, {"result": True, "hits": 0, "jobs": 0})
    assert said[2] == (1, {"result": False, "hits": 2, "jobs": 4})


@pytest.mark.parametrize("flag", ["-O1", "--cpu=haswell", "--exact", "--emit=bc", "--llvm-arg=-function-sections"])
@pytest.mark.usefixtures("warm_workers")
@pytest.mark.thorough
def test_options_are_part_of_the_key(work, module, flag):
    plain, _ = compiled(work, module)
    assert plain != compiled(work, module, flag)[0] == compiled(work, module, flag, "--no-cache")[0]


@pytest.mark.parametrize("size", ["1", "100000"])
@pytest.mark.usefixtures("warm_workers")
def test_a_file_that_assembly_includes_is_read_every_time(work, size):
    source = r"""
        int puts(const char *);
        extern char text[];
        void f(void) { __asm__(".pushsection .rodata; .globl text; text: .incbin \"text\"; .byte 0; .popsection"); }
        int main(void) { puts(text); }
    """
    module = work.bitcode(work.write("m.c", source))
    for text in ("one", "two"):
        work.write("text", text)
        assert work.output_of(work.compile(module, "--shard-size", size)[0]) == f"{text}\n"


def entries(cache_folder):
    return list(cache_folder.glob("v2/*/*.parpm"))


@pytest.mark.parametrize(
    "damage", [lambda data: data[:-9], lambda data: data[:99] + b"\xff" + data[100:], lambda _: b""]
)
@pytest.mark.usefixtures("warm_workers")
def test_damaged_entries_are_recomputed(work, module, cache_folder, damage):
    cold, _ = compiled(work, module)
    for entry in entries(cache_folder):
        entry.write_bytes(damage(entry.read_bytes()))
    again, use = compiled(work, module)
    assert (again, use["hits"], use["result"]) == (cold, 0, False)
    assert compiled(work, module)[1]["result"]


@pytest.mark.usefixtures("warm_workers")
def test_an_entry_under_another_ones_name_is_a_miss(work, module, cache_folder):
    cold, _ = compiled(work, module)
    paths = entries(cache_folder)
    for path, contents in zip(paths[1:] + paths[:1], [path.read_bytes() for path in paths], strict=True):
        path.write_bytes(contents)
    again, use = compiled(work, module)
    assert (again, use["hits"], use["result"]) == (cold, 0, False)


def test_an_unusable_cache_warns_once(work, module):
    done = work.parpm("compile", module, *SPLIT, "-o", "out.o", env={"PARPM_CACHE_DIR": str(module / "cache")})
    assert done.stderr.count("\n") == done.stderr.count("parpm: warning: cannot use the cache") == 1
    assert work.output_of("out.o") == work.output_of("-O2", "many.c")


def test_a_dollar_in_the_folder_never_sends_entries_elsewhere(work, module):
    environment = {"PARPM_CACHE_DIR": str(work.folder / "$ELSE"), "ELSE": "where"}
    assert work.parpm("compile", module, "-o", "out.o", env=environment).stderr == ""
    assert entries(work.folder / "$ELSE")
    assert not (work.folder / "where").exists()


def test_verify_finds_a_wrong_entry(work, module, monkeypatch):
    cold, _ = compiled(work, module)
    assert compiled(work, module, "--verify-cache")[0] == cold
    store = Store()
    store.clear()
    put = Store.put

    def put_wrong(store, key, value):
        put(store, key, value | {"output": b"wrong"} if isinstance(value, dict) else value)

    monkeypatch.setattr(Store, "put", put_wrong)
    parpm.compile(module, parpm.Options(shard_size=400))
    done = work.parpm("compile", module, *SPLIT, "--verify-cache", check=False)
    assert done.returncode == 1
    assert "the cache held another result" in done.stderr
    assert compiled(work, module)[0] == cold


def test_the_least_recently_used_entries_go_first(tmp_path):
    store = Store(tmp_path, "4M")
    for number in range(60):
        store.put(str(number), bytes(100_000))
        store.get("0")
    assert store.usage()["bytes"] <= 4 << 20
    assert [store.get(key) is not None for key in ("0", "1", "59")] == [True, False, True]


def test_many_processes_share_a_new_cache(work, tmp_path):
    script = """if True:
        import os
        from parpm.cache.store import Store
        store = Store()
        for number in range(100):
            store.put(f"{os.getpid()}.{number}", bytes(number * 1000))
            assert store.get(f"{os.getpid()}.{number}") == bytes(number * 1000)
    """
    environment = {"PARPM_CACHE_DIR": str(tmp_path / "new")}
    with ThreadPoolExecutor(12) as threads:
        list(threads.map(lambda _: work.run(sys.executable, "-c", script, env=environment), range(12)))
    assert Store(tmp_path / "new").usage()["entries"] == 1200


def test_stats_and_clear(work, module):
    def count():
        return json.loads(work.parpm("cache", "stats", "--json").stdout)["entries"]

    compiled(work, module, "--no-cache")
    assert count() == 0
    compiled(work, module)
    assert count() > 2
    work.parpm("cache", "clear")
    assert count() == 0


@pytest.mark.parametrize("tally", [b"", b"short", bytes(8)[:7] * 9, b"\xff" * 64, None])
def test_the_cap_holds_after_the_tally_is_damaged_or_lost(tmp_path, tally):
    store = Store(tmp_path, "1M")
    for number in range(30):
        store.put(str(number), bytes(100_000))
        if number % 4 == 0:
            path = tmp_path / "v2/tally.parpm"
            path.unlink() if tally is None else path.write_bytes(tally)
        assert store.usage()["bytes"] <= 1 << 20


def version_1_cache(folder, values):
    """As DiskCache kept it, with a large value in a file."""
    folder.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(folder / "cache.db")) as index, index:
        index.execute("CREATE TABLE Cache (key BLOB, access_time REAL, filename TEXT, value BLOB)")
        for number, (key, entry) in enumerate(values.items()):
            file = f"ab/cd/{number:028x}.val" if len(entry) > 32_768 else None
            if file:
                (folder / file).parent.mkdir(parents=True, exist_ok=True)
                (folder / file).write_bytes(entry)
            index.execute("INSERT INTO Cache VALUES (?, ?, ?, ?)", (key, 1e9 + number, file, None if file else entry))


def test_entries_of_version_1_open_and_count_towards_the_cap(tmp_path):
    payloads = {f"old{number}": packing.pack(bytes(number * 20_000)) for number in range(9)}
    version_1_cache(tmp_path / "v1", {k: hashlib.sha256(k.encode() + v).digest() + v for k, v in payloads.items()})
    store = Store(tmp_path, "1M")
    assert store.get("old8") == bytes(160_000) and store.usage()["entries"] == 9
    store.put("new", bytes(700_000))
    assert store.usage()["bytes"] <= 1 << 20
    assert [store.get(key) is not None for key in ("old3", "old8", "new")] == [False, True, True]
    assert not (tmp_path / "v1").exists()


def test_only_the_caches_own_files_are_ever_deleted(tmp_path):
    version_1_cache(tmp_path / "v1", {"0" * 64: b"another program's" * 9000})
    for name in ("v1/db/users.sql", "v2/notes.txt", "v2/ab/" + "ab" * 32, "v2/01/january.parpm", "v2/docs/a", "mine"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(bytes(300_000))
        os.utime(tmp_path / name, (0, 0))

    def files():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    before, store = files(), Store(tmp_path, "200K")
    for number in range(20):
        store.put(str(number), bytes(50_000))
    assert store.get("19") and store.clear() > 0
    assert files() == before


@pytest.mark.parametrize(
    ("flags", "env"), [(["--shard-size", "9" * 20], {}), ([], {"PARPM_CACHE_SIZE": "9" * 400 + "G"})]
)
def test_a_huge_number_is_one_error(work, module, flags, env):
    done = work.parpm("compile", module, *flags, env=env, check=False)
    assert (done.returncode, done.stderr[:14], done.stderr.count("\n")) == (1, "parpm: error: ", 1)
