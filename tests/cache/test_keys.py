"""A shard's key is made without its text, and must still cover all of it."""

import random
import re
from contextlib import closing

import pytest
from msgspec.structs import replace

from parpm.cache.store import Store
from parpm.driver.compilation import compile_inputs
from parpm.driver.pools import open_pool
from parpm.driver.work import shard as shard_jobs
from parpm.options import Options
from parpm.support.errors import ParpmError
from parpm.support.inputs import Input
from parpm_workers import packing
from tests.cache.edited import SHARD_SIZE, changed, functions_of, module_of

# Most of the choices change what the shard of a callee or of its caller knows of the other.
PAIR = """
struct pair{n} {{ int first; {field} second; }} value{n};
{constness} unsigned limit{n} = {limit};
{attribute} static unsigned callee{n}(unsigned x, unsigned mode) {{
  while (x > limit{n}) x = x / 3 + mode + value{n}.second;
  {effect}
  return x;
}}
{declared} int {external}(void);
unsigned (*volatile pointer{n})(unsigned, unsigned);
unsigned caller{n}(unsigned x, int depth) {{
  if (x == 123456) puts("{text}"), x += {external}();
  {escape}
  return callee{n}(x, {mode});
}}
unsigned second_caller{n}(unsigned x, int depth) {{ return callee{n}(x + 1, {mode}) + f{n}(x, 0); }}
"""
CHOICES = {
    "field": ("int", "char"),
    "constness": ("static const", "static volatile"),
    "limit": ("100", "200"),
    "attribute": ("__attribute__((noinline))", "__attribute__((noinline, cold))"),
    "effect": ("", "counter++;"),
    "declared": ("", "__attribute__((weak))"),
    "text": ("one", "another"),
    "escape": ("", "pointer{n} = callee{n};"),
    "mode": ("1", "2"),
}
EXTERNALS = ("getpid", "getppid")
KINDS = (*CHOICES, "leaf", "statement")


def random_edits(seed, kinds):
    """The program's functions, first as they are and then after each edit. Each kind of edit comes once."""
    pick, functions = random.Random(seed), functions_of(seed, count=2)
    states = [dict.fromkeys(CHOICES, 0) for _ in EXTERNALS]
    for kind in (None, *pick.sample(kinds, len(kinds))):
        if kind == "leaf":
            functions = changed(functions, "leaf", "x * 5", f"x * {pick.randint(6, 99)}")
        elif kind == "statement":
            functions = changed(functions, f"f{pick.randrange(2)}", "  return", "  x ^= x >> 7;\n  return")
        elif kind:
            pick.choice(states)[kind] ^= 1
        yield functions | {f"caller{n}": pair(n, state) for n, state in enumerate(states)}


def pair(n, state):
    return PAIR.format(
        n=n, external=EXTERNALS[n], **{kind: CHOICES[kind][at].format(n=n) for kind, at in state.items()}
    )


@pytest.fixture
def in_this_process():
    """A pool whose jobs see what a test has patched."""
    with closing(open_pool("serial", 1)) as pool:
        yield pool


async def compiled(module, pool, size=SHARD_SIZE, *, cache=True, verify=False):
    inputs, store = [Input(str(module), module.read_bytes())], Store() if cache else None
    result = await compile_inputs(inputs, Options(shard_size=size), pool, store=store, verify_cache=verify)
    assert result.stats["shards"] > 1
    return result


async def verified_edits(work, pool, seed, size, kinds=KINDS):
    """Returns the hits. Verifying builds each shard's text, and compares it with the text that its entry came from."""
    hits = 0
    for functions in random_edits(seed, kinds):
        module = module_of(work, functions)
        warm = await compiled(module, pool, size)
        assert (await compiled(module, pool, size, verify=True)).output == warm.output
        hits += warm.stats["cache"]["hits"]
    assert work.output_of(work.write("out.o", warm.output)) == work.output_of("-O2", "many.c")
    return hits


@pytest.mark.parametrize(("seed", "size"), [(1, 1), (2, 60)])
@pytest.mark.thorough
async def test_equal_keys_mean_equal_text_across_random_edits(work, seed, size):
    with closing(open_pool("process", 1)) as pool:
        assert await verified_edits(work, pool, seed, size) > 50


@pytest.mark.parametrize(
    ("role", "kind"), [("member", "statement"), ("facts", "mode"), ("import", "leaf"), ("declaration", "declared")]
)
async def test_those_edits_expose_a_key_that_leaves_something_out(work, in_this_process, monkeypatch, role, kind):
    key_of = shard_jobs.key_of

    def careless_key(ingredients):
        return key_of([replace(each, digest=b"") if each.role == role else each for each in ingredients])

    monkeypatch.setattr(shard_jobs, "key_of", careless_key)
    with pytest.raises(ParpmError, match="another text, which is a fault in parpm's keys"):
        await verified_edits(work, in_this_process, seed=1, size=1, kinds=[kind])


async def test_only_a_shard_that_misses_has_its_text_built(work, in_this_process, monkeypatch):
    built, extract = [], shard_jobs.extract

    def watched(*arguments):
        built.append(extracted := extract(*arguments))
        return extracted

    monkeypatch.setattr(shard_jobs, "extract", watched)
    functions = functions_of(seed=1)
    cold = await compiled(module_of(work, functions), in_this_process)
    assert len(built) == cold.stats["shards"]
    built.clear()
    # Nothing calls the last function.
    await compiled(module_of(work, changed(functions, "f7", "x & 3", "x & 7")), in_this_process)
    (only,) = built
    assert re.search(rb"(?m)^define .*@f7\b", only.text)


def lose(paths):
    for path in paths:
        path.unlink()


def damage(paths):
    for path in paths:
        path.write_bytes(path.read_bytes()[:-1] + b"?")


def swap(paths):
    contents = [path.read_bytes() for path in paths]
    for path, other in zip(paths, contents[1:] + contents[:1], strict=True):
        path.write_bytes(other)


@pytest.mark.parametrize("harm", [lose, damage, swap])
async def test_a_bad_file_of_a_shard_that_hits_is_a_miss(work, in_this_process, cache_folder, harm):
    functions = functions_of(seed=1)
    await compiled(module_of(work, functions), in_this_process)
    entries = {path: packing.unpack(path.read_bytes()[32:]) for path in sorted(cache_folder.glob("v2/*/*.parpm"))}
    harm([path for path, value in entries.items() if isinstance(value, bytes)])

    uses = []
    for mask in (7, 15):
        module = module_of(work, changed(functions, "f7", "x & 3", f"x & {mask}"))
        warm = await compiled(module, in_this_process)
        assert warm.output == (await compiled(module, in_this_process, cache=False)).output
        assert not warm.diagnostics
        uses.append(warm.stats["cache"]["jobs"] - warm.stats["cache"]["hits"])
    # The first compile has mended the entries, so that the second redoes one shard's two stages.
    assert uses[0] > uses[1] == 2
