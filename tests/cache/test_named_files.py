"""A key covers the files that LLVM's flags and passes' parameters name."""

import pytest

import parpm
from tests.programs import many_functions

TWO = "define void @f() {\n ret void\n}\ndefine void @g() {\n ret void\n}\n"
FORCED = ("--passes=forceattrs,function(instcombine)", "--llvm-arg=-forceattrs-csv-path=list", "--emit=ll")


def use_of_cache(work, *flags):
    return work.compile(work.write("m.ll", TWO), "-j1", *flags)[1]["cache"]


def test_an_edit_to_a_named_file_shows_in_the_output(work):
    work.write("m.ll", TWO)
    for attribute, hit in (("cold", False), ("cold", True), ("noinline", False), ("cold", True)):
        work.write("list", f"f,{attribute}\n")
        output, stats = work.compile("m.ll", "-j1", *FORCED)
        assert (attribute in output.read_text(), stats["cache"]["result"]) == (True, hit)


def test_single_jobs_miss_when_a_named_file_is_created_changed_or_deleted(work):
    module = work.bitcode(work.write("m.c", many_functions(4)))
    flags = ("-j1", "--shard-size=100", "--llvm-arg=-internalize-public-api-list=other,list")

    def misses():
        use = work.compile(module, *flags)[1]["cache"]
        return use["jobs"] > 0 and use["hits"] == 0

    assert [misses(), misses()] == [True, False]
    for text in ("one", "two"):
        work.write("list", text)
        assert [misses(), misses()] == [True, False]
    work.parpm("cache", "clear")
    assert misses()
    (work.folder / "list").unlink()
    assert misses()


READER = """
import pathlib
from dataclasses import dataclass
from parpm.plugin import ModulePass

@dataclass(frozen=True)
class Read(ModulePass):
    path: str = ""

    def run(self, module, context):
        context.print(pathlib.Path(self.path).read_text())
"""


def test_a_file_in_the_parameters_of_a_pass_is_covered(work):
    work.write("m.ll", TWO)
    work.write("reader.py", READER)
    for text in ("first text", "second text"):
        work.write("data", text)
        assert text in work.parpm("compile", "m.ll", "-j1", "--plugin=reader.py", "--passes=read<path=data>").stderr


@pytest.mark.parametrize("name", [".", "/dev/stdin", "-"])
def test_what_is_no_plain_file_is_not_cached(work, name):
    flag = f"--llvm-arg=-internalize-public-api-file={name}"
    assert [use_of_cache(work, flag)["result"] for _ in range(2)] == [False, False]


def test_a_file_that_a_flag_writes_is_written_every_time(work):
    flags = ("--passes=lowertypetests", "--llvm-arg=-lowertypetests-write-summary=summary")
    for _ in range(2):
        use_of_cache(work, *flags)
        (work.folder / "summary").unlink()


def test_nothing_is_stored_if_a_named_file_changes_during_the_compile(work):
    path = work.write("list", "f,cold\n")
    options = parpm.Options(passes="forceattrs", emit="ll", llvm_args=(f"-forceattrs-csv-path={path}",))
    with parpm.Compiler(workers=1) as compiler:
        edited = compiler.compile(TWO.encode(), options, progress=lambda *_: path.write_text("f,noinline\n"))
        path.write_text("f,cold\n")
        assert b"noinline" in edited.output
        assert b"noinline" not in compiler.compile(TWO.encode(), options).output
