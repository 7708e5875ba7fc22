"""A small program whose shards import from each other, and what tests of edits need to compile it."""

from tests.programs import function_source, program

SHARD_SIZE = 150


def functions_of(seed, count=8):
    """Every function calls `leaf`, which is small enough to be imported."""
    callers = {
        f"f{index}": function_source(index, seed).replace("return x", "return leaf(x, 0)") for index in range(count)
    }
    return {"leaf": "unsigned leaf(unsigned x, int depth) { return x * 5; }\n", **callers}


def module_of(work, functions, *flags):
    return work.bitcode(work.write("many.c", program(functions)).name, *flags)


def changed(functions, name, old, new):
    assert old in functions[name]
    return {**functions, name: functions[name].replace(old, new, 1)}
