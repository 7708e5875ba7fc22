"""The cache never changes the output, and an edit disturbs only the shards that it reaches."""

import json
import pickle
import random
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import diskcache
import psutil
import pytest

import parpm
from parpm.cache.store import CacheUnusable, Store
from parpm_workers import packing
from tests.programs import function_source, many_functions, program

SPLIT = ("--shard-size", "400")


@pytest.fixture
def module(work):
    return work.bitcode(work.write("many.c", many_functions(20)))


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
def test_random_edits_give_the_bytes_of_a_cold_compile(work, seed, flags):
    pick, functions = random.Random(seed), {f"f{index}": function_source(index, seed) for index in range(24)}
    hits = 0
    for number in range(6):
        edit(functions, pick, number)
        module = work.bitcode(work.write("many.c", program(functions)), *flags)
        cached, use = compiled(work, module)
        assert cached == compiled(work, module, "--no-cache")[0]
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
def test_options_are_part_of_the_key(work, module, flag):
    plain, _ = compiled(work, module)
    assert plain != compiled(work, module, flag)[0] == compiled(work, module, flag, "--no-cache")[0]


@pytest.mark.parametrize("size", ["1", "100000"])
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
    return diskcache.Cache(cache_folder / "v1")


@pytest.mark.parametrize(
    "damage", [lambda data: data[:-9], lambda data: data[:99] + b"\xff" + data[100:], lambda _: b""]
)
def test_damaged_entries_are_recomputed(work, module, cache_folder, damage):
    cold, _ = compiled(work, module)
    with entries(cache_folder) as cache:
        for key in list(cache):
            cache[key] = damage(cache[key])
    again, use = compiled(work, module)
    assert (again, use["hits"], use["result"]) == (cold, 0, False)
    assert compiled(work, module)[1]["result"]


def test_a_damaged_index_is_rebuilt(work, module, cache_folder):
    cold, _ = compiled(work, module)
    for path in (cache_folder / "v1").glob("cache.db*"):
        path.write_bytes(b"not a database" * 1000)
    assert "warning" in work.parpm("compile", module, *SPLIT).stderr
    assert compiled(work, module)[0] == cold
    assert compiled(work, module)[1]["result"]


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return (open, (str(self.path), "w"))


def test_nothing_is_unpickled(work, module, cache_folder):
    cold, _ = compiled(work, module)
    with sqlite3.connect(cache_folder / "v1" / "cache.db") as database:
        trap = pickle.dumps(Trap(work.folder / "sprung"))
        database.execute("UPDATE Cache SET mode = ?, filename = NULL, value = ?", (diskcache.core.MODE_PICKLE, trap))
    assert compiled(work, module)[0] == cold
    assert not (work.folder / "sprung").exists()


def test_an_unusable_cache_warns_once(work, module):
    done = work.parpm("compile", module, *SPLIT, "-o", "out.o", env={"PARPM_CACHE_DIR": str(module / "cache")})
    assert done.stderr.count("\n") == done.stderr.count("parpm: warning: cannot use the cache") == 1
    assert work.output_of("out.o") == work.output_of("-O2", "many.c")


def test_a_dollar_in_the_folder_never_sends_entries_elsewhere(work, module):
    environment = {"PARPM_CACHE_DIR": str(work.folder / "$ELSE"), "ELSE": "where"}
    assert "cannot use the cache" in work.parpm("compile", module, "-o", "out.o", env=environment).stderr
    assert not (work.folder / "where").exists()


def test_verify_finds_a_wrong_entry(work, module, cache_folder):
    cold, _ = compiled(work, module)
    assert compiled(work, module, "--verify-cache")[0] == cold
    with entries(cache_folder) as cache:
        key = next(key for key in cache if "output" in packing.unpack(cache[key][32:]))
    store = Store()
    store.put(key, {**store.get(key), "output": b"wrong"})
    done = work.parpm("compile", module, *SPLIT, "--verify-cache", check=False)
    assert done.returncode == 1
    assert "the cache held another result" in done.stderr
    assert compiled(work, module)[0] == cold


def test_the_least_recently_used_entries_go_first(tmp_path):
    store = Store(tmp_path, "4M")
    for number in range(60):
        store.put(str(number), bytes(100_000))
        store.get("0")
    store.trim()
    assert store.usage()["bytes"] <= 4 << 20
    assert [store.get(key) is not None for key in ("0", "1", "59")] == [True, False, True]


def open_files_in(folder):
    return [file.path for file in psutil.Process().open_files() if file.path.startswith(str(folder.resolve()))]


@pytest.mark.parametrize("closed", [True, False], ids=["closed", "dropped"])
def test_a_store_leaves_nothing_open_whichever_threads_used_it(tmp_path, closed):
    store = Store(tmp_path)
    keys = [str(number) for number in range(40)]
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(store.put, keys, keys))
        assert list(threads.map(store.get, keys)) == keys
        assert open_files_in(tmp_path)
        if closed:
            store.close()
            assert open_files_in(tmp_path) == []
            assert store.get("0") == "0"
    del store
    assert open_files_in(tmp_path) == []


def test_a_closed_compiler_has_closed_the_cache(cache_folder):
    with parpm.Compiler(workers=1) as compiler:
        compiler.compile(b"@x = global i8 0")
        assert open_files_in(cache_folder)
    assert open_files_in(cache_folder) == []


def test_stats_and_clear(work, module):
    def count():
        return json.loads(work.parpm("cache", "stats", "--json").stdout)["entries"]

    compiled(work, module, "--no-cache")
    assert count() == 0
    compiled(work, module)
    assert count() > 2
    work.parpm("cache", "clear")
    assert count() == 0


@pytest.mark.parametrize("seed", range(4))
def test_no_changed_byte_of_the_index_fails_a_use_or_a_clearing(tmp_path, seed):
    store, chance = Store(tmp_path / "cache"), random.Random(seed)
    index = tmp_path / "cache/v1/cache.db"
    for _ in range(15):
        store.put("key", b"value" * 20_000)
        store.close()
        data = bytearray(index.read_bytes())
        data[chance.choice([at for at, byte in enumerate(data) if byte])] ^= 1 << chance.randrange(8)
        index.write_bytes(data)
        with suppress(CacheUnusable):
            assert store.get("key") in (None, b"value" * 20_000)
        store.clear()
        assert (store.usage()["entries"], list(index.parent.rglob("*.val"))) == (0, [])
        store.put("other", 1)
        assert store.get("other") == 1
    store.close()


@pytest.mark.parametrize("lose", [lambda index: index.write_bytes(b""), lambda index: index.unlink()])
def test_entries_go_with_their_index(tmp_path, lose):
    store = Store(tmp_path)
    store.put("key", bytes(100_000))
    store.close()
    lose(tmp_path / "v1/cache.db")
    assert (store.get("key"), list(tmp_path.rglob("*.val"))) == (None, [])
    store.close()


@pytest.mark.parametrize(
    ("flags", "env"), [(["--shard-size", "9" * 20], {}), ([], {"PARPM_CACHE_SIZE": "9" * 400 + "G"})]
)
def test_a_huge_number_is_one_error(work, module, flags, env):
    done = work.parpm("compile", module, *flags, env=env, check=False)
    assert (done.returncode, done.stderr[:14], done.stderr.count("\n")) == (1, "parpm: error: ", 1)
