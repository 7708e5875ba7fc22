"""The cache never gives an object with the old contents of a file that assembly reads."""

import pytest

DIRECTIVES = {
    "incbin": r".incbin \"motto.txt\"",
    "upper-case": r".INCBIN \"motto.txt\"",
    "mixed-case-include": r".inClude \"motto.s\"",
    "built-by-a-macro": r".macro embed kind\n .inc\\kind \"motto.txt\"\n .endm\n embed bin",
    "built-by-a-repeat": r".rept 1\n .inc\\()bin \"motto.txt\"\n .endr",
    "built-by-a-loop": r".irp verb, include\n .\\verb \"motto.s\"\n .endr",
}


@pytest.mark.parametrize(
    ("place", "spelling"), [*(("module", spelling) for spelling in DIRECTIVES), ("function", "upper-case")]
)
def test_a_changed_file_reaches_the_next_object(build, work, place, spelling):
    lines = [".pushsection .rodata", ".globl motto", "motto:", DIRECTIVES[spelling], ".byte 0", ".popsection"]
    statement = '__asm__("{}");'.format(r"\n".join(lines))
    program = f"""
    #include <stdio.h>
    {statement if place == "module" else f"void holder(void) {{ {statement} }}"}
    extern const char motto[];
    int main(void) {{ fputs(motto, stdout); }}
    """
    # Of one length, so that a file's size does not tell them apart.
    for motto in ("make haste", "go gently!"):
        work.write("motto.txt", motto)
        work.write("motto.s", f'.ascii "{motto}"\n')
        module = build.module("main.c", program)
        work.tool("clang", "-O2", "-fPIC", "-c", "main.c", "-o", "clang.o")
        split, stats = work.compile(module, "--shard-size", "1", env=build.on_warm_workers)
        assert stats["shards"] > 1
        build.assert_prints(motto, [work.folder / "clang.o", split])
